package storetest

import (
	"math"
	"time"

	"github.com/larder/larder"
)

func (r *rig) increment(c *larder.Cache, key string, by, want int64) {
	r.Helper()
	got, err := c.Increment(r.ctx, key, by, time.Hour)
	r.must(err)
	equal(r, got, want)
}

var counterTests = map[string]func(*rig){
	"RacingIncrementsAllCountAndKeepTheTTL": func(r *rig) {
		workers := []*larder.Cache{r.cache, r.patient()}
		r.increment(r.cache, "n", 0, 0)
		together(8, func(i int) {
			for range 250 {
				_, err := workers[i%2].Increment(r.ctx, "n", 1, larder.Forever)
				r.is(err, nil)
			}
		})
		holds(r, r.cache, "n", int64(2000))
		if e := r.inspect(r.cache, "n"); e.TTL > time.Hour || !e.Pinned {
			r.Errorf("the counter is %+v", e.Info)
		}
	},

	"IncrementWorksOnAnyStoredInteger": func(r *rig) {
		r.must(larder.Set(r.ctx, r.cache, "set", int64(1<<53), time.Hour))
		r.increment(r.cache, "set", 1, 1<<53+1)
		_, err := larder.Remember(r.ctx, r.cache, "loaded", time.Hour, constant(5))
		r.must(err)
		r.increment(r.cache, "loaded", -7, -2)

		r.must(larder.Set(r.ctx, r.cache, "tagged", 5, time.Hour, larder.Tags("t")))
		r.increment(r.cache, "tagged", 1, 6)
		r.must(r.cache.Invalidate(r.ctx, "t"))
		r.increment(r.cache, "tagged", 1, 1)
	},

	"IncrementRefusesWhatItCannotCount": func(r *rig) {
		for _, v := range []any{"5", 1.5, true, nil, []int{1}} {
			r.must(larder.Set(r.ctx, r.cache, "k", v, time.Hour))
			_, err := r.cache.Increment(r.ctx, "k", 1, time.Hour)
			r.is(err, larder.ErrWrongType)
		}
		for key, limit := range map[string]int64{"high": math.MaxInt64, "low": math.MinInt64} {
			r.increment(r.cache, key, limit, limit)
			_, err := r.cache.Increment(r.ctx, key, limit>>63|1, time.Hour)
			r.is(err, larder.ErrOverflow)
			holds(r, r.cache, key, limit)
		}
	},

	"AnExpiredCounterStartsAgain": func(r *rig) {
		_, err := r.cache.Increment(r.ctx, "n", 5, 20*time.Millisecond)
		r.must(err)
		r.awaitExpiry(r.cache, "n")
		r.increment(r.cache, "n", 1, 1)
	},
}
