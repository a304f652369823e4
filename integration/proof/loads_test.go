//go:build linux

package proof

import (
	"context"
	"os"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/store/shm"
)

// workersOn returns a default table, and n other processes that have it open.
func workersOn(t *testing.T, n int) (cache, []*worker) {
	o := inTempDir(t, shm.Options{})
	return open(t, o), spawn(t, n, o)
}

// slowLoad counts itself and returns the count.
func slowLoad(context.Context) (int64, error) {
	defer time.Sleep(100 * time.Millisecond)
	return own.add("loads", 1), nil
}

var missTogether = define("miss together", func(callers int) []int64 {
	got := make([]int64, callers)
	own.meet("ready", 4)
	together(callers, func(i int) { got[i] = must(larder.Remember(ctx, own.Cache, "cold", time.Hour, slowLoad)) })
	return got
})

func TestAThousandCallersInFourProcessesLoadOnce(t *testing.T) {
	c, workers := workersOn(t, 4)
	start := time.Now()
	got := slices.Concat(missTogether.each(workers, 250)...)
	equal(t, "all got the first load's value", slices.Equal(got, slices.Repeat([]int64{1}, 1000)), true)
	equal(t, "loads", c.number("loads"), 1)
	equal(t, "none sat out its LockWait", time.Since(start) < hang, true)
}

var loadFreshKeys = define("load fresh keys", func(keys int) int64 {
	var loads atomic.Int64
	together(2, func(int) {
		for i := range keys {
			if i%2000 == 0 {
				own.meet("ready for "+key(i), 8) // or one runs ahead and the rest only hit
			}
			got := must(larder.Remember(ctx, own.Cache, key(i), time.Hour, func(context.Context) (int, error) {
				loads.Add(1)
				return i, nil
			}))
			if got != i {
				panic("another key's value")
			}
		}
	})
	return loads.Load()
})

func TestEightRacingCallersLoadEachFreshKeyOnce(t *testing.T) {
	keys := 100_000
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		keys = 10_000
	}
	_, workers := workersOn(t, 4)
	var loads int64
	for _, n := range loadFreshKeys.each(workers, keys) {
		loads += n
	}
	equal(t, "loads", loads, int64(keys))
}

func (c cache) rememberInScope(load func(context.Context) (string, error)) string {
	return must(larder.Remember(ctx, c.Scope("data"), "key", time.Hour, load, larder.Tags("tag")))
}

// stall loads a value, but not before someone adds to the counter "go on".
var stall = define("stall", func(value string) string {
	return own.rememberInScope(func(context.Context) (string, error) {
		own.meet("stalled", 2)
		eventually(func() bool { return own.number("go on") > 0 })
		return value, nil
	})
})

var rememberNow = define("remember", func(value string) string { return own.rememberInScope(constant(value)) })

func TestAWriteVoidsALoadInAnotherProcess(t *testing.T) {
	for name, void := range map[string]func(*larder.Cache) error{
		"Delete":     func(c *larder.Cache) error { return c.Delete(ctx, "key") },
		"Set":        func(c *larder.Cache) error { return larder.Set(ctx, c, "key", "v2", time.Hour) },
		"Flush":      func(c *larder.Cache) error { return c.Flush(ctx) },
		"Invalidate": func(c *larder.Cache) error { return c.Invalidate(ctx, "tag") },
	} {
		t.Run(name, func(t *testing.T) {
			c, workers := workersOn(t, 2)
			stall.start(workers[0], "v1")
			c.meet("stalled", 2)
			check(void(c.Scope("data")))
			equal(t, "a new caller", rememberNow.call(workers[1], "v2"), "v2")
			c.add("go on", 1)
			must(stall.await(workers[0]))
			for _, later := range rememberNow.each(workers, "v3") {
				equal(t, "a later caller", later, "v2")
			}
		})
	}
}

func TestAWaiterTakesOverFromAKilledLoader(t *testing.T) {
	c, workers := workersOn(t, 2)
	stall.start(workers[0], "lost")
	c.meet("stalled", 2)
	rememberNow.start(workers[1], "taken over")
	eventually(func() bool { return c.stats().Waits > 0 })
	start := time.Now()
	workers[0].kill(t)
	equal(t, "the waiter", must(rememberNow.await(workers[1])), "taken over")
	equal(t, "long before the lease or LockWait lapses", time.Since(start) < hang/4, true)
	equal(t, "what is stored", c.rememberInScope(constant("not stored")), "taken over")
}

// readHotKey reads until the value has had so many generations. Two loads in
// one cycle would both follow the same generation.
var readHotKey = define("read hot key", func(generations int64) bool {
	for got := int64(0); got < generations; time.Sleep(2 * time.Millisecond) {
		got = must(larder.Remember(ctx, own.Cache, "hot", 2*time.Second, func(ctx context.Context) (int64, error) {
			next := own.number("hot") + 1
			_, err := slowLoad(ctx)
			return next, err
		}))
	}
	return true
})

func TestAHotKeyIsLoadedOncePerExpiryAndNeverMissed(t *testing.T) {
	t.Parallel()
	c, workers := workersOn(t, 4)
	readHotKey.call(workers[0], 1)
	misses := c.stats().Misses
	readHotKey.each(workers, 11)
	equal(t, "misses", c.stats().Misses, misses)
	equal(t, "loads", c.number("loads"), c.number("hot"))
}

var registerInterval = define("interval", func(every time.Duration) bool {
	must(larder.Interval(own.Cache, "rates", every, func(context.Context) (int64, error) {
		if own.add("running", 1) > 1 {
			own.add("overlaps", 1)
		}
		defer own.add("running", -1)
		check(larder.Set(ctx, own.Cache, "runner", os.Getpid(), time.Hour))
		run := own.add("runs", 1)
		time.Sleep(3 * every)
		return run, nil
	}))
	return true
})

func TestAnIntervalGoesOnWhenItsRunnerIsKilled(t *testing.T) {
	t.Parallel()
	c, workers := workersOn(t, 4)
	registerInterval.each(workers, time.Second)
	eventually(func() bool { return c.number("runs") == 2 })
	runner := slices.IndexFunc(workers, func(w *worker) bool { return int64(w.cmd.Process.Pid) == c.number("runner") })
	c.add("running", -1)
	workers[runner].kill(t)
	var value int64
	eventually(func() bool {
		value = c.number("rates")
		return value != 1
	})
	equal(t, "the value after the first", value, 3)
	equal(t, "overlaps", c.number("overlaps"), 0)
}
