package larder_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/internal/testredis"
	"github.com/larder/larder/store"
)

// interval registers an interval for "k", and lets its first run begin.
func (p *pair) interval(c *larder.Cache, every time.Duration, load loader, opts ...larder.Option) (stop func()) {
	p.Helper()
	stop, err := larder.Interval(c, "k", every, load, opts...)
	must(p, err)
	synctest.Wait()
	return stop
}

func TestAnIntervalRunsOnceEachPeriodAmongItsWorkers(t *testing.T) {
	for _, every := range []time.Duration{time.Second, time.Hour} {
		inPair(t, func(p *pair) {
			var loads atomic.Int64
			load := counting(&loads, taking(200*time.Millisecond, "v"))
			p.interval(p.a, every, load)
			p.interval(p.b, every, load)
			time.Sleep(10*every - time.Millisecond)
			wantEqual(p, loads.Load(), 10)
		})
	}
}

func TestAnIntervalThatCannotStoreBacksOff(t *testing.T) {
	inPair(t, func(p *pair) {
		var loads atomic.Int64
		p.interval(p.a, time.Hour, counting(&loads, instant(strings.Repeat("v", 3<<20))))
		time.Sleep(10 * time.Minute)
		wantEqual(p, loads.Load(), 10)
	})
}

func TestAnIntervalThatFailsWithNoValueBacksOff(t *testing.T) {
	inPair(t, func(p *pair) {
		var loads atomic.Int64
		p.interval(p.a, time.Hour, counting(&loads, failingAfter(0, errOrigin)))
		time.Sleep(10 * time.Minute)
		wantEqual(p, loads.Load(), 10)
	})
}

func TestAValueThatMaxAgeDropsIsNotReloadedInALoop(t *testing.T) {
	inPair(t, func(p *pair) {
		var loads atomic.Int64
		p.interval(p.a, time.Hour, counting(&loads, instant("v")), larder.MaxAge(20*time.Minute))
		time.Sleep(time.Hour - time.Second)
		wantBetween(p, "loads", loads.Load(), 1, 3)
	})
}

func TestAnIntervalWhoseValueVanishesIsReloadedSoon(t *testing.T) {
	for name, remove := range map[string]func(context.Context, *larder.Cache) error{
		"Flush":      func(ctx context.Context, c *larder.Cache) error { return c.Flush(ctx) },
		"Delete":     func(ctx context.Context, c *larder.Cache) error { return c.Delete(ctx, "k") },
		"Invalidate": func(ctx context.Context, c *larder.Cache) error { return c.Invalidate(ctx, "t") },
	} {
		t.Run(name, func(t *testing.T) {
			inPair(t, func(p *pair) {
				var loads atomic.Int64
				p.interval(p.a, time.Hour, counting(&loads, instant("v")), larder.Tags("t"))
				for range 3 {
					time.Sleep(5 * time.Minute)
					must(p, remove(p.ctx, p.b))
					time.Sleep(4 * time.Second)
					wantEqual(p, p.get(p.b, "k"), "v")
				}
				wantEqual(p, loads.Load(), 4)
			})
		})
	}
}

func TestAnIntervalIsReloadedSoonAfterRedisRestarts(t *testing.T) {
	t.Parallel()
	server := testredis.Start(t)
	runner, reader := openOnRedis(t, server.Client(t)), openOnRedis(t, server.Client(t))
	_, err := larder.Interval(runner, "k", time.Hour, instant("v"))
	must(t, err)
	hasValue := func() bool {
		_, found, _ := larder.Get[string](t.Context(), reader, "k")
		return found
	}
	testredis.Eventually(t, "it has run", hasValue)
	server.Restart(t)
	testredis.Eventually(t, "it has run again", hasValue)
}

func TestAnIntervalGoesOnAfterAnOutage(t *testing.T) {
	inPair(t, func(p *pair) {
		var loads atomic.Int64
		p.interval(p.b, time.Second, counting(&loads, instant("v")))
		p.faults.fail(store.ErrUnavailable, commonMethods...)
		time.Sleep(time.Minute)
		p.faults.fail(nil, commonMethods...)
		loads.Store(0)
		time.Sleep(10 * time.Second)
		wantBetween(p, "loads", loads.Load(), 9, 11)
		wantEqual(p, p.get(p.a, "k"), "v")
	})
}

func TestAnIntervalsTagsLastAsLongAsItsValue(t *testing.T) {
	inPair(t, func(p *pair) {
		var loads atomic.Int64
		p.interval(p.a, time.Second, func(context.Context) (string, error) {
			if loads.Add(1) > 1 {
				return "", errOrigin
			}
			return "good", nil
		}, larder.Tags("t"))
		time.Sleep(time.Minute)
		wantEqual(p, p.get(p.b, "k"), "good")
	})
}

func TestAnIntervalsValueExpiresFourPeriodsAfterItStops(t *testing.T) {
	inPair(t, func(p *pair) {
		stop := p.interval(p.a, time.Minute, instant("v"))
		time.Sleep(90 * time.Second)
		stop()
		time.Sleep(3 * time.Minute)
		wantEqual(p, p.get(p.b, "k"), "v")
		time.Sleep(time.Minute)
		wantEqual(p, p.get(p.a, "k"), "")
	})
}

func TestNotFoundRemovesAnIntervalsValueUntilItsNextRun(t *testing.T) {
	for name, option := range map[string]larder.Option{"plain": {}, "MissTTL": larder.MissTTL(time.Hour)} {
		t.Run(name, func(t *testing.T) {
			inPair(t, func(p *pair) {
				var loads atomic.Int64
				p.interval(p.a, time.Hour, func(context.Context) (string, error) {
					if loads.Add(1) == 2 {
						return "", larder.ErrNotFound
					}
					return "v", nil
				}, option)
				time.Sleep(2*time.Hour - time.Second)
				wantEqual(p, p.get(p.b, "k"), "")
				wantEqual(p, loads.Load(), 2)
				time.Sleep(2 * time.Second)
				wantEqual(p, p.get(p.b, "k"), "v")
				wantEqual(p, p.reports(), nil)
				wantEqual(p, p.stats().Errors, 0)
			})
		})
	}
}

func TestGetMissesAnIntervalWhoseLoaderFindsNothing(t *testing.T) {
	inPair(t, func(p *pair) {
		var loads atomic.Int64
		p.interval(p.a, time.Hour, counting(&loads, failingAfter(0, larder.ErrNotFound)), larder.MissTTL(time.Hour))
		for range 10 {
			wantEqual(p, p.get(p.a, "k"), "")
		}
		wantEqual(p, loads.Load(), 1)
	})
}

func TestAnIntervalWhoseRunMeetsAnOutageRunsAgainSoonAfterIt(t *testing.T) {
	inPair(t, func(p *pair) {
		p.interval(p.b, time.Hour, taking(time.Second, "v"))
		p.faults.fail(store.ErrUnavailable, commonMethods...)
		time.Sleep(2 * time.Second)
		p.faults.fail(nil, commonMethods...)
		time.Sleep(time.Minute + 5*time.Second) // its lease may have to lapse first
		wantEqual(p, p.get(p.a, "k"), "v")
	})
}

func TestAWorkerThatIsSlowToTakeTheLeaseDoesNotRepeatARun(t *testing.T) {
	inPair(t, func(p *pair) {
		p.faults.before(func(context.Context) error {
			time.Sleep(100 * time.Millisecond)
			return nil
		}, "Acquire")
		var loads atomic.Int64
		load := counting(&loads, failingAfter(0, errOrigin)) // a failed run leaves no entry to show for it
		p.interval(p.b, time.Hour, load)
		p.interval(p.a, time.Hour, load)
		time.Sleep(500 * time.Millisecond)
		wantEqual(p, loads.Load(), 1)
	})
}

func TestAFailingIntervalRetriesWithinHalfAPeriod(t *testing.T) {
	inPair(t, func(p *pair) {
		var loads atomic.Int64
		p.interval(p.a, time.Minute, counting(&loads, failingAfter(0, errOrigin)))
		time.Sleep(5 * time.Minute)
		loads.Store(0)
		time.Sleep(5 * time.Minute)
		wantEqual(p, loads.Load(), 10)
	})
}
