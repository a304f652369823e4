package storetest

import (
	"context"
	"time"

	"github.com/larder/larder"
)

func (r *rig) lock(c *larder.Cache, ttl time.Duration) *larder.Lock {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.ctx, patience)
	defer cancel()
	l, err := c.Lock(ctx, "l", ttl)
	r.must(err)
	return l
}

func (r *rig) isLocked(c *larder.Cache) {
	r.Helper()
	_, err := c.TryLock(r.ctx, "l", time.Hour)
	r.is(err, larder.ErrLocked)
}

var lockTests = map[string]func(*rig){
	"ALockHasOneHolderAndAGrowingFence": func(r *rig) {
		workers := []*larder.Cache{r.cache, r.patient()}
		var fences []uint64 // guarded by the lock alone
		together(4, func(i int) {
			for range 25 {
				l := r.lock(workers[i%2], time.Minute)
				fences = append(fences, l.Fence())
				r.is(l.Release(r.ctx), nil)
			}
		})
		equal(r, len(fences), 100)
		for i := 1; i < len(fences); i++ {
			if fences[i] <= fences[i-1] {
				r.Fatalf("fence %d follows %d", fences[i], fences[i-1])
			}
		}
	},

	"AnOverrunHolderCannotReleaseTheNext": func(r *rig) {
		a := r.lock(r.cache, 20*time.Millisecond)
		b := r.lock(r.patient(), time.Hour)
		r.is(a.Release(r.ctx), larder.ErrLockLost)
		r.is(a.Extend(r.ctx, time.Hour), larder.ErrLockLost)
		r.isLocked(r.cache)
		r.must(b.Release(r.ctx))
		r.is(b.Release(r.ctx), larder.ErrLockLost)
	},

	"ExtendMovesTheEndEitherWay": func(r *rig) {
		l := r.lock(r.cache, time.Minute)
		r.must(l.Extend(r.ctx, time.Hour))
		held, err := r.cache.Locks(r.ctx)
		if r.must(err); len(held) != 1 || held[0].TTL <= time.Minute || held[0].Fence != l.Fence() || held[0].Name != "l" {
			r.Errorf("the locks are %+v", held)
		}
		time.AfterFunc(20*time.Millisecond, func() { r.is(l.Extend(r.ctx, 10*time.Millisecond), nil) })
		r.lock(r.patient(), time.Hour)
	},

	"LockWaitsUntilItsContextEnds": func(r *rig) {
		r.lock(r.cache, time.Hour)
		ctx, cancel := context.WithTimeout(r.ctx, 30*time.Millisecond)
		defer cancel()
		_, err := r.patient().Lock(ctx, "l", time.Hour)
		r.is(err, context.DeadlineExceeded)
		_, err = r.cache.Lock(r.ctx, "other", larder.Forever)
		r.is(err, larder.ErrInvalidTTL)
	},

	"CloseEndsAWaitForALock": func(r *rig) {
		r.lock(r.cache, time.Hour)
		c := r.patient()
		time.AfterFunc(20*time.Millisecond, func() { _ = c.Close() })
		_, err := c.Lock(r.ctx, "l", time.Hour)
		r.is(err, larder.ErrClosed)
	},

	"ALockOutlivesItsWorker": func(r *rig) {
		if r.backend.Private {
			r.Skip("the workers share one store")
		}
		holder := r.patient()
		r.lock(holder, time.Hour)
		r.must(holder.Close())
		r.isLocked(r.cache)
	},

	"ALockIsApartFromEntries": func(r *rig) {
		r.lock(r.cache, time.Hour)
		r.lacks(r.cache, "l")
		r.set(r.cache, "l", "v")
		r.must(r.cache.Delete(r.ctx, "l"))
		r.must(r.cache.Flush(r.ctx))
		r.isLocked(r.cache)
		r.lock(r.cache.Scope("other"), time.Hour)
	},
}
