package storetest

import (
	"math"
	"strconv"
	"time"

	"github.com/larder/larder"
)

func (t cacheTests) wantSum(c *larder.Cache, key string, by, want int64) {
	t.Helper()
	got, err := c.Increment(t.ctx, key, by, time.Hour)
	t.must(err)
	wantEqual(t, got, want)
}

func (t cacheTests) TestRacingIncrementsAllCountAndKeepTheTTL() {
	workers := []*larder.Cache{t.cache, t.newWorker()}
	t.wantSum(t.cache, "n", 0, 0)
	concurrently(8, func(i int) {
		for range 250 {
			_, err := workers[i%2].Increment(t.ctx, "n", 1, larder.Forever)
			t.wantError(err, nil)
		}
	})
	wantValue(t, t.cache, "n", int64(2000))
	if e := t.inspect(t.cache, "n"); e.TTL > time.Hour || !e.Pinned {
		t.Errorf("the counter is %+v", e.Info)
	}
}

func (t cacheTests) TestIncrementWorksOnAnyStoredInteger() {
	t.must(larder.Set(t.ctx, t.cache, "set", int64(1<<53), time.Hour))
	t.wantSum(t.cache, "set", 1, 1<<53+1)
	_, err := larder.Remember(t.ctx, t.cache, "loaded", time.Hour, constant(5))
	t.must(err)
	t.wantSum(t.cache, "loaded", -7, -2)

	t.must(larder.Set(t.ctx, t.cache, "tagged", 5, time.Hour, larder.Tags("t")))
	t.wantSum(t.cache, "tagged", 1, 6)
	t.must(t.cache.Invalidate(t.ctx, "t"))
	t.wantSum(t.cache, "tagged", 1, 1)
}

func (t cacheTests) TestIncrementRefusesWhatItCannotCount() {
	for _, v := range []any{"5", 1.5, true, nil, []int{1}} {
		t.must(larder.Set(t.ctx, t.cache, "k", v, time.Hour))
		_, err := t.cache.Increment(t.ctx, "k", 1, time.Hour)
		t.wantError(err, larder.ErrWrongType)
	}
	for step, limit := range map[int64]int64{1: math.MaxInt64, -1: math.MinInt64} {
		key := strconv.FormatInt(limit, 10)
		t.wantSum(t.cache, key, limit, limit)
		_, err := t.cache.Increment(t.ctx, key, step, time.Hour)
		t.wantError(err, larder.ErrOverflow)
		wantValue(t, t.cache, key, limit)
	}
}

func (t cacheTests) TestAnExpiredCounterStartsAgain() {
	_, err := t.cache.Increment(t.ctx, "n", 5, 20*time.Millisecond)
	t.must(err)
	t.awaitExpiry(t.cache, "n")
	t.wantSum(t.cache, "n", 1, 1)
}
