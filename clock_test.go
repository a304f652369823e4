//go:build linux || darwin

package larder_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/store/shm"
)

// acrossASetBack runs before on a kept table while the clock is an hour fast, and
// then after, once it has been set back. Every synctest bubble starts at the same time.
func acrossASetBack(t *testing.T, before, after func(*pair)) {
	options := shm.Options{Dir: t.TempDir(), Size: 1 << 20, Keep: true}
	run := func(fast time.Duration, test func(*pair)) {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(fast)
			s, err := shm.Open("test", options)
			must(t, err)
			p := &pair{T: t, ctx: t.Context(), start: time.Now()}
			p.a, p.b = openOn(t, s, larder.Options{OnError: p.report}), openOn(t, s, larder.Options{OnError: p.report})
			test(p)
		})
	}
	run(time.Hour, before)
	run(0, after)
}

// writeEveryShard leaves the fast clock's time in all parts of the table.
func writeEveryShard(p *pair) {
	for _, key := range numbered(500) {
		must(p, larder.Set(p.ctx, p.a, key, "v", time.Hour))
	}
}

func runAnInterval(p *pair) {
	p.interval(p.a, time.Second, instant("old"))
	time.Sleep(1500 * time.Millisecond)
}

func TestAnIntervalGoesOnAfterTheClockIsSetBack(t *testing.T) {
	for name, before := range map[string]func(*pair){"a new key": writeEveryShard, "an old key": runAnInterval} {
		t.Run(name, func(t *testing.T) {
			acrossASetBack(t, before, func(p *pair) {
				var loads atomic.Int64
				p.interval(p.a, time.Second, func(ctx context.Context) (string, error) {
					loads.Add(1)
					return taking(time.Millisecond, "new")(ctx) // so that time passes even if it spins
				})
				time.Sleep(10 * time.Second)
				wantBetween(p, "loads", loads.Load(), 9, 11)
				wantEqual(p, p.get(p.b, "k"), "new")
			})
		})
	}
}

func TestMaxAgeHoldsAfterTheClockIsSetBack(t *testing.T) {
	t.Run("a new key", func(t *testing.T) {
		acrossASetBack(t, writeEveryShard, func(p *pair) {
			var loads atomic.Int64
			p.interval(p.a, time.Second, func(context.Context) (string, error) {
				if loads.Add(1) > 1 {
					return "", errOrigin
				}
				return "good", nil
			}, larder.MaxAge(10*time.Second))
			time.Sleep(9 * time.Second)
			wantEqual(p, p.get(p.b, "k"), "good")
			time.Sleep(2 * time.Second)
			wantEqual(p, p.get(p.b, "k"), "")
		})
	})
	t.Run("an old key", func(t *testing.T) {
		acrossASetBack(t, runAnInterval, func(p *pair) {
			p.interval(p.a, time.Second, failingAfter(0, errOrigin), larder.MaxAge(10*time.Second))
			time.Sleep(15 * time.Second)
			wantEqual(p, p.get(p.b, "k"), "")
		})
	})
}

func TestFlexibleGoesOnAfterTheClockIsSetBack(t *testing.T) {
	read := func(p *pair, load loader) {
		_, err := viaFlexible(p.ctx, p.a, "k", time.Second, load)
		must(p, err)
	}
	loadTheKey := func(p *pair) { read(p, instant("old")) }
	for name, before := range map[string]func(*pair){"a new key": writeEveryShard, "an old key": loadTheKey} {
		t.Run(name, func(t *testing.T) {
			acrossASetBack(t, before, func(p *pair) {
				var loads atomic.Int64
				for range 100 {
					read(p, counting(&loads, instant("new")))
					time.Sleep(100 * time.Millisecond)
				}
				wantBetween(p, "loads", loads.Load(), 8, 11)
			})
		})
	}
}

func TestRememberReloadsAValueFromBeforeTheClockWasSetBack(t *testing.T) {
	acrossASetBack(t, func(p *pair) { p.load(viaRemember, p.a, "k", instant("old")) }, func(p *pair) {
		p.get(p.a, "k") // what Get leaves in the memo must not hide the value's date
		wantEqual(p, p.load(viaRemember, p.a, "k", instant("new")), "new")
	})
}
