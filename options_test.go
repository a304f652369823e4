package larder_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/larder/larder"
)

func TestWithTimeoutASlowKeyWarmsUnderShortDeadlines(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		var loads atomic.Int64
		request := func() (string, error) {
			ctx, cancel := context.WithTimeout(p.ctx, time.Second)
			defer cancel()
			return call(ctx, p.a, "k", time.Hour, counting(&loads, takingUnlessCancelled(1200*time.Millisecond, "v")), larder.Timeout(5*time.Second))
		}
		_, err := request()
		wantError(p, err, context.DeadlineExceeded)
		p.wantElapsed(time.Second)
		got, err := request()
		must(p, err)
		wantEqual(p, got, "v")
		p.wantElapsed(1200 * time.Millisecond)
		wantEqual(p, loads.Load(), 1)
		wantEqual(p, p.get(p.b, "k"), "v")
	})
}

func TestTimeoutEndsALoad(t *testing.T) {
	for name, load := range map[string]loader{"that heeds it": takingUnlessCancelled(time.Hour, "late"), "that ignores it": taking(time.Hour, "late")} {
		t.Run(name, func(t *testing.T) {
			forEachLoadCall(t, func(p *pair, call loadCall) {
				_, err := call(p.ctx, p.a, "k", larder.Forever, load, larder.Timeout(time.Second))
				wantError(p, err, context.DeadlineExceeded)
				p.wantElapsed(time.Second)
				time.Sleep(time.Hour)
				wantEqual(p, p.get(p.b, "k"), "")
			})
		})
	}
}

func TestTimeoutMayBeLongerThanLoadTimeout(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		opts := []larder.Option{larder.Timeout(10 * time.Minute), larder.Tags("t")}
		p.begin(call, p.a, "k", takingUnlessCancelled(5*time.Minute, "v"), opts...)
		wantEqual(p, p.load(call, p.a, "k", instant("a load too many"), opts...), "v")
		wantEqual(p, p.get(p.b, "k"), "v")
		wantEqual(p, p.reports(), nil)
	})
}

func TestTimeoutAppliesToBackgroundLoads(t *testing.T) {
	for name, start := range map[string]func(*pair, loader, larder.Option){
		"Interval": func(p *pair, load loader, timeout larder.Option) { p.interval(p.a, 24*time.Hour, load, timeout) },
		"Flexible": func(p *pair, load loader, timeout larder.Option) {
			p.readStale(p.a, "k", instant("old"))
			time.Sleep(time.Hour)
			p.readStale(p.a, "k", load, timeout)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inPair(t, func(p *pair) {
				start(p, takingUnlessCancelled(5*time.Minute, "new"), larder.Timeout(10*time.Minute))
				time.Sleep(6 * time.Minute)
				wantEqual(p, p.get(p.b, "k"), "new")
				wantEqual(p, p.reports(), nil)
			})
			inPair(t, func(p *pair) {
				start(p, takingUnlessCancelled(5*time.Second, "new"), larder.Timeout(time.Second))
				time.Sleep(time.Second)
				wantError(p, errors.Join(p.reports()...), context.DeadlineExceeded)
			})
		})
	}
}

func TestAFailureAfterTheCallerHasLeftIsReported(t *testing.T) {
	panics := func(context.Context) (string, error) {
		time.Sleep(2 * time.Second)
		panic("boom")
	}
	for text, load := range map[string]loader{errOrigin.Error(): failingAfter(2*time.Second, errOrigin), "boom": panics} {
		forEachLoadCall(t, func(p *pair, call loadCall) {
			ctx, cancel := context.WithTimeout(p.ctx, time.Second)
			defer cancel()
			_, err := call(ctx, p.a, "k", time.Hour, load, larder.Timeout(time.Minute))
			wantError(p, err, context.DeadlineExceeded)
			time.Sleep(time.Second)
			if reports := p.reports(); len(reports) != 1 || !strings.Contains(reports[0].Error(), text) {
				p.Errorf("OnError got %v, want one error with %q", reports, text)
			}
			wantEqual(p, p.load(call, p.b, "k", instant("v")), "v")
			p.wantElapsed(2 * time.Second)
		})
	}
}

func TestCloseEndsALoadThatHasATimeout(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		var ended atomic.Bool
		caller := p.begin(call, p.a, "k", func(ctx context.Context) (string, error) {
			defer ended.Store(true)
			return takingUnlessCancelled(time.Hour, "v")(ctx)
		}, larder.Timeout(time.Hour))
		must(p, p.a.Close())
		wantEqual(p, ended.Load(), true)
		wantEqual(p, <-caller, "")
		p.wantElapsed(0)
	})
}

func TestACallerWhoLeavesMayReuseItsArguments(t *testing.T) {
	inPair(t, func(p *pair) {
		ctx, cancel := context.WithTimeout(p.ctx, time.Second)
		defer cancel()
		keys, tags := []string{"a", "b"}, []string{"t"}
		_, err := larder.RememberMany(ctx, p.a, keys, time.Hour, func(ctx context.Context, missing []string) (map[string]string, error) {
			time.Sleep(2 * time.Second)
			return echoKeys(ctx, missing)
		}, larder.Timeout(time.Minute), larder.Tags(tags...))
		wantError(p, err, context.DeadlineExceeded)
		keys[0], tags[0] = "reused", "reused"
		time.Sleep(2 * time.Second)
		wantEqual(p, p.get(p.b, "a"), "a")
		must(p, p.b.Invalidate(p.ctx, "t"))
		wantEqual(p, p.get(p.b, "a"), "")
	})
}

func TestALoadWithATimeoutMayNotAskForItsOwnKey(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		_, err := call(p.ctx, p.a, "k", time.Hour, func(ctx context.Context) (string, error) {
			return call(ctx, p.a, "k", time.Hour, instant("inner"), larder.Timeout(time.Minute))
		}, larder.Timeout(time.Minute))
		wantEqual(p, err != nil, true)
		p.wantElapsed(0)
	})
}

func TestTheDurationsOfOptionsAreChecked(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		for _, option := range []larder.Option{larder.Timeout(5), larder.Timeout(0), larder.MissTTL(30), larder.MissTTL(-time.Second)} {
			_, err := call(p.ctx, p.a, "k", time.Hour, instant("v"), option)
			wantError(p, err, larder.ErrInvalidTTL)
		}
	})
}

func TestAMissIsRememberedForMissTTL(t *testing.T) {
	for name, call := range map[string]loadCall{"Remember": viaRemember, "Flexible": viaFlexible} {
		t.Run(name, func(t *testing.T) {
			inPair(t, func(p *pair) {
				opts := []larder.Option{larder.MissTTL(3 * time.Hour), larder.Tags("t")}
				_, err := call(p.ctx, p.a, "k", time.Minute, failingAfter(0, larder.ErrNotFound), opts...)
				wantError(p, err, larder.ErrNotFound)
				for range 2 {
					time.Sleep(90*time.Minute - time.Nanosecond)
					_, err = call(p.ctx, p.a, "k", time.Minute, instant("too early"), opts...)
					wantError(p, err, larder.ErrNotFound)
				}
				time.Sleep(2 * time.Nanosecond)
				wantEqual(p, p.load(call, p.a, "k", instant("v"), opts...), "v")
			})
		})
	}
}

func TestOnlySoManyLoadsOutliveTheirCallers(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		for range 2 { // the second round shows that the first gave its places back
			for _, key := range numbered(2 * maxRefreshes) {
				ctx, cancel := context.WithTimeout(p.ctx, time.Millisecond)
				_, err := call(ctx, p.a, key, time.Hour, takingUnlessCancelled(5*time.Second, "v"), larder.Timeout(time.Minute))
				cancel()
				wantError(p, err, context.DeadlineExceeded)
			}
			time.Sleep(time.Minute)
			stored, err := larder.GetMany[string](p.ctx, p.b, numbered(2*maxRefreshes))
			must(p, err)
			wantEqual(p, len(stored), maxRefreshes)
			must(p, p.a.Flush(p.ctx))
		}
	})
}
