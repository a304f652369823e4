package storetest

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/larder/larder"
)

func interval[V any](r *rig, c *larder.Cache, key string, every time.Duration, load func(context.Context) (V, error), opts ...larder.Option) func() {
	r.Helper()
	stop, err := larder.Interval(c, key, every, load, opts...)
	r.must(err)
	return stop
}

// failingAfter gives a value once, and then only errors.
func failingAfter(calls *atomic.Int64, value string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) {
		if calls.Add(1) > 1 {
			return "", errOrigin
		}
		return value, nil
	}
}

var intervalTests = map[string]func(*rig){
	"OneWorkerRunsAnIntervalEachPeriod": func(r *rig) {
		const every, periods = 100 * time.Millisecond, 6
		var runs, running atomic.Int64
		start := time.Now()
		for range 4 {
			interval(r, r.patient(), "k", every, func(context.Context) (int64, error) {
				defer running.Add(-1)
				equal(r, running.Add(1), 1)
				time.Sleep(every / 10)
				return runs.Add(1), nil
			})
		}
		r.eventually("it has run enough", func() bool {
			n, _, err := larder.Get[int64](r.ctx, r.cache, "k")
			r.must(err)
			return n > periods
		})
		if took := time.Since(start); took < periods*every*9/10 {
			r.Errorf("%d periods passed in %v", periods, took)
		}
	},

	"GetLoadsAnIntervalThatHasNoValue": func(r *rig) {
		var loads atomic.Int64
		c := r.patient()
		interval(r, c, "k", time.Hour, counted(&loads, "v"))
		together(8, func(int) { holds(r, c, "k", "v") })
		equal(r, loads.Load(), 1)
		r.must(r.cache.Flush(r.ctx))
		r.lacks(r.cache, "k")
		raw, _, err := c.GetBytes(r.ctx, "k", nil)
		equal(r, result{string(raw), err}, result{value: "v"})
		holds(r, r.cache, "k", "v")
		equal(r, loads.Load(), 2)
	},

	"AFailingIntervalKeepsItsValueAndRetriesSooner": func(r *rig) {
		var calls atomic.Int64
		interval(r, r.cache, "k", 300*time.Millisecond, failingAfter(&calls, "good"))
		r.eventually("it outlives its first term", func() bool { return calls.Load() > 10 })
		if age := r.inspect(r.cache, "k").Age; age > 9*300*time.Millisecond {
			r.Errorf("ten tries took %v", age)
		}
		holds(r, r.patient(), "k", "good")
		equal(r, r.heard(errOrigin), true)
		equal(r, r.stats(r.cache).Intervals[0].LastError, errOrigin.Error())
	},

	"AnIntervalSurvivesPanicsAndTimeouts": func(r *rig) {
		var calls atomic.Int64
		c := r.worker(larder.Options{LoadTimeout: 300 * time.Millisecond})
		interval(r, c, "k", 50*time.Millisecond, func(context.Context) (string, error) {
			switch calls.Add(1) {
			case 1:
				panic("boom")
			case 2:
				<-r.ctx.Done() // it ignores its own context
			}
			return "v", nil
		})
		r.eventually("a run succeeds", func() bool { return r.has(r.cache, "k") })
		equal(r, r.heard(context.DeadlineExceeded), true)
	},

	"ASlowIntervalDelaysNoOther": func(r *rig) {
		s := newStall()
		interval(r, r.cache, "slow", time.Hour, s.load("v"))
		receive(r, s.begun)
		var runs atomic.Int64
		interval(r, r.cache, "quick", 10*time.Millisecond, counted(&runs, "v"))
		r.eventually("the other runs", func() bool { return runs.Load() > 3 })
	},

	"MaxAgeDropsAnOldValue": func(r *rig) {
		var calls atomic.Int64
		interval(r, r.cache, "k", 50*time.Millisecond, failingAfter(&calls, "good"), larder.MaxAge(time.Second))
		holds(r, r.cache, "k", "good")
		r.awaitExpiry(r.patient(), "k")
		_, _, err := larder.Get[string](r.ctx, r.cache, "k")
		r.is(err, errOrigin)
	},

	"AnIntervalGoesOnUntilItsLastWorkerStops": func(r *rig) {
		var first, second atomic.Int64
		stopFirst := interval(r, r.patient(), "k", 50*time.Millisecond, counted(&first, "v"))
		r.eventually("the first runs", func() bool { return first.Load() > 0 })
		stopSecond := interval(r, r.patient(), "k", 50*time.Millisecond, counted(&second, "v"))
		stopFirst()
		firstRuns := first.Load()
		r.eventually("the second goes on", func() bool { return second.Load() > 2 })
		stopSecond()
		r.eventually("the value expires", func() bool { return !r.has(r.cache, "k") })
		equal(r, first.Load(), firstRuns)
	},
}
