package larder_test

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/store"
	"github.com/larder/larder/store/memory"
)

// faulty is a store whose leases fail on demand.
type faulty struct {
	store.Store
	acquireErr, releaseErr error
}

func (f *faulty) Acquire(ctx context.Context, key store.Key, c store.Claim) (store.Lease, store.Outcome, error) {
	if f.acquireErr != nil {
		return store.Lease{}, 0, f.acquireErr
	}
	return f.Store.Acquire(ctx, key, c)
}

func (f *faulty) Release(ctx context.Context, key store.Key, token uint64) (bool, error) {
	if f.releaseErr != nil {
		return false, f.releaseErr
	}
	return f.Store.Release(ctx, key, token)
}

// pair is two workers on one store, in a synctest bubble. Only b's is faulty.
type pair struct {
	*testing.T
	ctx      context.Context
	a, b     *larder.Cache
	fault    *faulty
	reported atomic.Int64
	start    time.Time
}

func inPair(t *testing.T, test func(*pair)) {
	synctest.Test(t, func(t *testing.T) {
		s, err := memory.New(memory.Options{MaxItems: 1000})
		if err != nil {
			t.Fatal(err)
		}
		p := &pair{T: t, ctx: t.Context(), fault: &faulty{Store: s}, start: time.Now()}
		o := larder.Options{OnError: func(error) { p.reported.Add(1) }}
		p.a, _ = larder.New(s, o)
		p.b, _ = larder.New(p.fault, o)
		test(p)
		_, _ = p.a.Close(), p.b.Close()
		time.Sleep(2 * time.Hour) // for the loaders that were left running
	})
}

func (p *pair) remember(c *larder.Cache, key, value string, takes time.Duration, opts ...larder.Option) string {
	got, _ := larder.Remember(p.ctx, c, key, larder.Forever, func(context.Context) (string, error) {
		time.Sleep(takes)
		return value, nil
	}, opts...)
	return got
}

// begin leaves a load under way.
func (p *pair) begin(c *larder.Cache, key, value string, takes time.Duration, opts ...larder.Option) {
	go p.remember(c, key, value, takes, opts...)
	synctest.Wait()
}

func (p *pair) expect(got, want any, after time.Duration) {
	p.Helper()
	if took := time.Since(p.start); got != want || took != after {
		p.Errorf("got %v after %v, want %v after %v", got, took, want, after)
	}
}

// batch returns how many keys its loader was asked for.
func (p *pair) batch(c *larder.Cache, takes time.Duration, keys ...string) (asked int) {
	_, _ = larder.RememberMany(p.ctx, c, keys, time.Hour, func(_ context.Context, missing []string) (map[string]string, error) {
		asked += len(missing)
		time.Sleep(takes)
		return nil, nil
	})
	return asked
}

func TestWaitersLeaveALoadThatOutlivesItsLease(t *testing.T) {
	inPair(t, func(p *pair) {
		p.begin(p.a, "k", "stuck", time.Hour)
		p.expect(p.remember(p.a, "k", "second", 0), "second", time.Minute)
		time.Sleep(time.Hour)
		p.expect(p.remember(p.a, "k", "third", 0), "second", time.Hour+time.Minute)
		p.expect(p.reported.Load(), int64(1), time.Hour+time.Minute)
	})
}

func TestABatchWaitsOnceForAllItsKeys(t *testing.T) {
	inPair(t, func(p *pair) {
		go p.batch(p.a, time.Hour, "x", "y", "z")
		synctest.Wait()
		p.expect(p.batch(p.a, 0, "x", "y", "z"), 3, time.Minute)
	})
}

func TestASlowKeyInABatchHoldsUpNoOther(t *testing.T) {
	inPair(t, func(p *pair) {
		p.begin(p.a, "slow", "v", time.Hour)
		p.begin(p.a, "fast", "v", time.Second)
		asked := make(chan int)
		go func() { asked <- p.batch(p.b, 0, "slow", "fast") }()
		synctest.Wait()
		p.expect(p.remember(p.b, "fast", "own", 0), "v", time.Second)
		p.expect(<-asked, 1, 2*time.Second)
	})
}

func TestALoadWithoutALeaseIsNotServedAfterADelete(t *testing.T) {
	inPair(t, func(p *pair) {
		p.fault.acquireErr = store.ErrFull
		p.begin(p.b, "k", "v1", time.Second)
		p.expect(p.a.Delete(p.ctx, "k"), nil, 0)
		p.expect(p.remember(p.b, "k", "v2", 0), "v2", time.Second)
	})
	inPair(t, func(p *pair) {
		p.fault.acquireErr = store.ErrUnavailable
		p.begin(p.b, "k", "v1", time.Second)
		p.expect(p.b.Delete(p.ctx, "k"), nil, 0)
		p.begin(p.b, "k", "v2", time.Second)
		p.expect(p.remember(p.b, "k", "a load too many", 0), "v2", time.Second)
	})
}

func TestInvalidateVoidsALoadThatRunsUnderAnothersLease(t *testing.T) {
	inPair(t, func(p *pair) {
		p.begin(p.a, "k", "untagged", time.Hour)
		p.begin(p.b, "k", "v1", 10*time.Second, larder.Tags("t"))
		time.Sleep(3 * time.Second)
		p.expect(p.a.Invalidate(p.ctx, "t"), nil, 3*time.Second)
		p.expect(p.remember(p.b, "k", "v2", 0, larder.Tags("t")), "v2", 5*time.Second)
	})
}

func TestALeaseThatCannotBeBrokenIsNotSpunOn(t *testing.T) {
	inPair(t, func(p *pair) {
		p.fault.releaseErr = store.ErrUnavailable
		p.begin(p.a, "k", "v1", time.Hour, larder.Tags("t"))
		p.expect(p.a.Invalidate(p.ctx, "t"), nil, 0)
		p.expect(p.remember(p.b, "k", "v2", 0), "v2", 0)
		p.expect(p.reported.Load(), int64(1), 0)
	})
}

func TestAVoidedLoadBlocksNoRefresh(t *testing.T) {
	inPair(t, func(p *pair) {
		p.begin(p.a, "k", "stuck", time.Hour)
		p.expect(larder.Set(p.ctx, p.a, "k", "set", time.Hour), nil, 0)
		time.Sleep(time.Second)
		for _, want := range []string{"set", "refreshed"} {
			got, _ := larder.Flexible(p.ctx, p.a, "k", time.Second, time.Hour, func(context.Context) (string, error) { return "refreshed", nil })
			p.expect(got, want, time.Second)
			synctest.Wait()
		}
	})
}

func TestAVolunteerDoesNotReturnAnExpiredValue(t *testing.T) {
	inPair(t, func(p *pair) {
		var failure error
		load := func(context.Context) (string, error) {
			time.Sleep(time.Second)
			return "v", failure
		}
		_, _ = larder.Remember(p.ctx, p.a, "k", time.Second, load)
		time.Sleep(time.Second - 1) // any reader volunteers now
		failure = errors.New("the origin is down")
		_, err := larder.Remember(p.ctx, p.a, "k", time.Second, load)
		p.expect(err, failure, 3*time.Second-1)
	})
}

func TestAnIntervalThatCannotStoreBacksOff(t *testing.T) {
	inPair(t, func(p *pair) {
		var loads atomic.Int64
		_, _ = larder.Interval(p.a, "k", time.Hour, func(context.Context) ([]byte, error) {
			loads.Add(1)
			return make([]byte, 3<<20), nil
		})
		time.Sleep(10 * time.Minute)
		p.expect(loads.Load(), int64(10), 10*time.Minute)
	})
}

func TestTagsOfShortLivedEntriesCrowdOutNothing(t *testing.T) {
	inPair(t, func(p *pair) {
		for i := range 20_000 {
			key := strconv.Itoa(i)
			_, _ = larder.Remember(p.ctx, p.a, key, 500*time.Millisecond, func(context.Context) (int, error) { return i, nil }, larder.Tags(key))
			time.Sleep(time.Millisecond)
		}
		s, _ := p.a.Stats(p.ctx)
		p.expect(s.Evictions, uint64(0), 20*time.Second)
	})
}
