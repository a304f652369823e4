package storetest

import (
	"sync"
	"time"

	"github.com/larder/larder"
)

// allow asks for one of limit calls, of which one more is earned each hour.
func (t cacheTests) allow(c *larder.Cache, key string, limit int) larder.Quota {
	t.Helper()
	quota, err := c.Allow(t.ctx, key, limit, time.Duration(limit)*time.Hour)
	t.wantError(err, nil)
	return quota
}

func (t cacheTests) TestAllowAdmitsABurstAndRefusalsCostNothing() {
	workers := []*larder.Cache{t.cache, t.newWorker()}
	for i := range 3 {
		quota := t.allow(workers[i%2], "k", 3)
		t.wantAbout(quota.ResetAfter, time.Duration(i+1)*time.Hour)
		wantEqual(t, quota, larder.Quota{Allowed: true, Remaining: 2 - i, ResetAfter: quota.ResetAfter})
	}
	for i := range 3 {
		quota := t.allow(workers[i%2], "k", 3)
		t.wantAbout(quota.RetryAfter, time.Hour)
		t.wantAbout(quota.ResetAfter, 3*time.Hour)
		wantEqual(t, quota, larder.Quota{RetryAfter: quota.RetryAfter, ResetAfter: quota.ResetAfter})
	}
	wantEqual(t, t.stats(t.cache).Errors, 0)
}

func (t cacheTests) TestRacingWorkersShareOneQuotaExactly() {
	workers := []*larder.Cache{t.cache, t.newWorker()}
	var mu sync.Mutex
	timesRemaining := map[int]int{}
	concurrently(8, func(i int) {
		for range 25 {
			if quota := t.allow(workers[i%2], "k", 100); quota.Allowed {
				mu.Lock()
				timesRemaining[quota.Remaining]++
				mu.Unlock()
			}
		}
	})
	for remaining := range 100 {
		wantEqual(t, timesRemaining[remaining], 1)
	}
}

func (t cacheTests) TestACallIsAdmittedOnceRetryAfterHasPassed() {
	const per = 50 * time.Millisecond
	var quota larder.Quota
	ask := func() bool {
		var err error
		quota, err = t.cache.Allow(t.ctx, "k", 1, per)
		t.must(err)
		return quota.Allowed
	}
	t.eventually("a call is refused", func() bool { return !ask() })
	time.Sleep(quota.RetryAfter)
	wantEqual(t, ask(), true)
}

func (t cacheTests) TestLimitsHaveNamesOfTheirOwn() {
	t.set(t.cache, "l", "v")
	t.lock(t.cache, time.Hour)
	wantEqual(t, t.allow(t.cache, "l", 1).Allowed, true)
	wantValue(t, t.cache, "l", "v")
	t.must(t.cache.Delete(t.ctx, "l"))
	t.must(t.cache.Invalidate(t.ctx, "l"))
	wantEqual(t, t.keys(t.cache, ""), nil)
	wantEqual(t, t.allow(t.cache, "l", 1).Allowed, false)
	wantEqual(t, t.allow(t.cache.Scope("other"), "l", 1).Allowed, true)
}

func (t cacheTests) TestFlushResetsTheLimitsOfItsScope() {
	flushed := t.cache.Scope("flushed")
	t.allow(flushed, "k", 1)
	t.allow(t.cache, "k", 1)
	t.must(flushed.Flush(t.ctx))
	wantEqual(t, t.allow(flushed, "k", 1).Allowed, true)
	wantEqual(t, t.allow(t.cache, "k", 1).Allowed, false)
}
