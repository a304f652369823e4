package larder_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/store"
)

func TestEarlyRefreshHidesEveryExpiry(t *testing.T) {
	forBothRemembers(t, func(p *pair, call loadCall) {
		p.readForTenTTLs(call, p.a)
		wantEqual(p, p.stats().Misses, 1)
		wantBetween(p, "loads", p.stats().Loads, 10, 16)
	})
}

func TestANegativeBetaTurnsEarlyRefreshOff(t *testing.T) {
	forBothRemembers(t, func(p *pair, call loadCall) {
		p.readForTenTTLs(call, openOn(p.T, p.store, larder.Options{Beta: -1}))
		wantBetween(p, "misses", p.stats().Misses, 10, 40)
		wantEqual(p, p.stats().Loads, 10)
	})
}

// readForTenTTLs keeps four readers busy on one key, whose loads must not overlap.
func (p *pair) readForTenTTLs(call loadCall, c *larder.Cache) {
	const ttl = 2 * time.Second
	var running atomic.Int64
	read := func() {
		_, err := call(p.ctx, c, "k", ttl, func(ctx context.Context) (string, error) {
			defer running.Add(-1)
			wantEqual(p, running.Add(1), 1)
			return taking(100*time.Millisecond, "v")(ctx)
		})
		wantError(p, err, nil)
	}
	read()
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for time.Since(p.start) < 10*ttl {
				read()
				time.Sleep(2 * time.Millisecond)
			}
		})
	}
	readers.Wait()
}

// loadUntilNearlyExpired stores "old", and waits until any reader will refresh it early.
func (p *pair) loadUntilNearlyExpired(call loadCall, key string) {
	p.load(call, p.a, key, taking(time.Second, "old"))
	time.Sleep(time.Hour - time.Nanosecond)
}

func TestAnEarlyRefreshThatFailsAfterTheExpiryIsTheCallsOneLoad(t *testing.T) {
	forBothRemembers(t, func(p *pair, call loadCall) {
		p.loadUntilNearlyExpired(call, "k")
		var loads atomic.Int64
		_, err := call(p.ctx, p.a, "k", time.Hour, counting(&loads, failingAfter(time.Second, errOrigin)))
		wantError(p, err, errOrigin)
		wantEqual(p, loads.Load(), 1)
	})
}

func TestAnEarlyRefreshThatFailsBeforeTheExpiryIsReportedOnce(t *testing.T) {
	forBothRemembers(t, func(p *pair, call loadCall) {
		p.loadUntilNearlyExpired(call, "k")
		wantEqual(p, p.load(call, p.a, "k", failingAfter(0, errOrigin)), "old")
		wantEqual(p, len(p.reports()), 1)
		wantEqual(p, p.stats().Errors, 1)
	})
}

func TestAnEarlyRefreshThatIsNotToBeStoredRemovesTheOldValue(t *testing.T) {
	forBothRemembers(t, func(p *pair, call loadCall) {
		p.loadUntilNearlyExpired(call, "k")
		never := larder.TTLFrom(func(string) time.Duration { return 0 })
		wantEqual(p, p.load(call, p.a, "k", instant("revoked"), never), "revoked")
		wantEqual(p, p.get(p.b, "k"), "")
	})
}

func TestWaitersLoadSideBySideAfterAResultThatIsNotToBeStored(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		never := larder.TTLFrom(func(string) time.Duration { return 0 })
		pages := map[string]<-chan string{}
		for i, user := range numbered(10) {
			c := []*larder.Cache{p.a, p.a, p.b}[i%3]
			if i > 5 {
				c = openOn(p.T, p.store, larder.Options{}) // a process with no other waiter
			}
			pages[user] = p.begin(call, c, "k", taking(100*time.Millisecond, user), never)
		}
		for user, page := range pages {
			wantEqual(p, <-page, user)
		}
		p.wantElapsed(200 * time.Millisecond)
	})
}

func TestWaitersLeaveALoadThatOutlivesItsLease(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		stuck := p.begin(call, p.a, "k", taking(30*time.Minute, "stuck"))
		wantEqual(p, p.load(call, p.a, "k", instant("second")), "second")
		p.wantElapsed(time.Minute)
		wantEqual(p, <-stuck, "stuck")
		wantEqual(p, p.get(p.a, "k"), "second")
		wantEqual(p, len(p.reports()), 1)
	})
}

func TestAProcessWaitsOnceForALeaseWhoseHolderIsStopped(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		p.begin(call, p.a, "k", taking(time.Hour, "stopped"))
		for _, own := range numbered(5) {
			wantEqual(p, p.load(call, p.b, "k", instant(own)), own)
		}
		p.wantElapsed(2 * time.Second)

		// The next lease gets a wait of its own.
		must(p, p.a.Delete(p.ctx, "k"))
		p.begin(call, p.a, "k", taking(time.Second, "holder's"))
		wantEqual(p, p.load(call, p.b, "k", instant("own")), "holder's")
	})
}

func TestShortWaitsForAStoppedHolderAddUp(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		p.begin(call, p.a, "k", taking(time.Hour, "stopped"))
		failures := 0
		for range 10 {
			ctx, cancel := context.WithTimeout(p.ctx, 900*time.Millisecond)
			if _, err := call(ctx, p.b, "k", time.Hour, instant("own")); err != nil {
				failures++
			}
			cancel()
		}
		wantEqual(p, failures, 2)
		p.wantElapsed(2 * time.Second)
	})
}

func TestALoadWithoutALeaseIsNotSharedAfterAnotherProcessWrites(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		p.faults.fail(store.ErrFull, "Acquire")
		p.begin(call, p.b, "k", taking(time.Second, "v1"))
		must(p, p.a.Delete(p.ctx, "k"))
		wantEqual(p, p.load(call, p.b, "k", instant("v2")), "v2")
	})
}

// While there is no room for a lease, a caller cannot tell whether the key was
// written since a load began. It can tell for one that began after it came.
func TestCallersWhoOutwaitALoadWithoutALeaseShareTheNext(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		p.faults.fail(store.ErrFull, "Acquire")
		var loads atomic.Int64
		var calls []<-chan string
		for range 10 {
			calls = append(calls, p.begin(call, p.b, "k", counting(&loads, taking(100*time.Millisecond, "v"))))
		}
		for _, done := range calls {
			wantEqual(p, <-done, "v")
		}
		wantEqual(p, loads.Load(), 2)
		p.wantElapsed(200 * time.Millisecond)
	})
}

func TestEveryWriteVoidsALoadThatHasNoLease(t *testing.T) {
	for name, write := range map[string]func(context.Context, *larder.Cache) error{
		"Delete":      func(ctx context.Context, c *larder.Cache) error { return c.Scope("s").Delete(ctx, "k") },
		"Invalidate":  func(ctx context.Context, c *larder.Cache) error { return c.Scope("s").Invalidate(ctx, "other", "t") },
		"Flush":       func(ctx context.Context, c *larder.Cache) error { return c.Scope("s").Flush(ctx) },
		"outer Flush": func(ctx context.Context, c *larder.Cache) error { return c.Flush(ctx) },
		"Set": func(ctx context.Context, c *larder.Cache) error {
			return larder.Set(ctx, c.Scope("s"), "k", "brief", time.Millisecond)
		},
		"Increment": func(ctx context.Context, c *larder.Cache) error {
			_, err := c.Scope("s").Increment(ctx, "k", 1, time.Millisecond)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			forEachLoadCall(t, func(p *pair, call loadCall) {
				c, tag := p.b.Scope("s"), larder.Tags("t")
				p.faults.fail(store.ErrUnavailable, "Acquire")
				p.begin(call, c, "k", taking(time.Second, "v1"), tag)
				must(p, write(p.ctx, p.b))
				time.Sleep(time.Millisecond)
				p.begin(call, c, "k", taking(time.Second, "v2"), tag)
				wantEqual(p, p.load(call, c, "k", instant("a load too many"), tag), "v2")
			})
		})
	}
}

func TestWritesElsewhereSpareALoadThatHasNoLease(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		p.faults.fail(store.ErrUnavailable, "Acquire")
		p.begin(call, p.b, "k", taking(time.Second, "v"), larder.Tags("t"))
		other := p.b.Scope("other")
		must(p, errors.Join(p.b.Delete(p.ctx, "t"), p.b.Invalidate(p.ctx, "k"), other.Invalidate(p.ctx, "t"), other.Flush(p.ctx)))
		wantEqual(p, p.load(call, p.b, "k", instant("a load too many"), larder.Tags("t")), "v")
	})
}

func TestCallersShareALoadWhileTheStoreIsDown(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		p.faults.fail(store.ErrUnavailable, commonMethods...)
		p.begin(call, p.b, "k", taking(time.Second, "v"))
		wantEqual(p, p.load(call, p.b, "k", instant("a load too many")), "v")
		wantError(p, errors.Join(p.reports()...), larder.ErrUnavailable)
	})
}

// elusiveStore always claims to have an entry that reads do not find, as when
// each is evicted as soon as it is written.
type elusiveStore struct {
	store.Store
	claims int
}

func (s *elusiveStore) Acquire(context.Context, store.Key, store.Claim) (store.Lease, store.Outcome, error) {
	s.claims++
	if s.claims > 1000 {
		return store.Lease{}, 0, store.ErrClosed // this ends the test
	}
	return store.Lease{}, store.Present, nil
}

func TestAnEntryThatKeepsVanishingIsNotChasedForEver(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		s := &elusiveStore{Store: p.store}
		wantEqual(p, p.load(call, openOn(p.T, s, larder.Options{OnError: p.report}), "k", instant("v")), "v")
		wantBetween(p, "claims", s.claims, 2, 20)
	})
}

func TestALeaseThatCannotBeBrokenIsNotSpunOn(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		p.faults.fail(store.ErrUnavailable, "Release")
		p.begin(call, p.a, "k", taking(time.Hour, "v1"), larder.Tags("t"))
		must(p, p.a.Invalidate(p.ctx, "t"))
		wantEqual(p, p.load(call, p.b, "k", instant("v2")), "v2")
		p.wantElapsed(0)
		wantEqual(p, len(p.reports()), 1)
	})
}

// restoredStore says that every entry up to some version is from before a restart.
type restoredStore struct {
	store.Store
	upTo uint64
}

func (s restoredStore) Get(ctx context.Context, key store.Key, dst []byte) (store.Entry, bool, error) {
	e, found, err := s.Store.Get(ctx, key, dst)
	e.Restored = e.Version <= s.upTo
	return e, found, err
}

func (s restoredStore) GetMany(ctx context.Context, keys []store.Key, found func(int, store.Entry)) error {
	return s.Store.GetMany(ctx, keys, func(i int, e store.Entry) {
		e.Restored = e.Version <= s.upTo
		found(i, e)
	})
}

func TestALoadDoesNotTrustAnEntryFromBeforeARestart(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		must(p, larder.Set(p.ctx, p.a, "k", "perhaps deleted since", time.Hour))
		e, _, err := p.store.Peek(p.ctx, store.Key{Name: "k"})
		must(p, err)
		c := openOn(p.T, restoredStore{Store: p.store, upTo: e.Version}, larder.Options{})
		p.get(c, "k") // what Get leaves in the memo must not serve a load either
		wantEqual(p, p.load(call, c, "k", instant("loaded")), "loaded")
		wantEqual(p, p.load(call, c, "k", instant("a load too many")), "loaded")
	})
}

func TestABareNumberFromTTLFromIsReported(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		seconds := larder.TTLFrom(func(string) time.Duration { return 300 })
		wantEqual(p, p.load(call, p.a, "k", instant("v"), seconds), "v")
		wantError(p, errors.Join(p.reports()...), larder.ErrInvalidTTL)
	})
}

func TestAFailedEarlyRefreshDoesNotFailABatchThatWaitsForItsOtherKeys(t *testing.T) {
	inPair(t, func(p *pair) {
		p.loadUntilNearlyExpired(viaRememberMany, "expiring")
		p.begin(viaRemember, p.b, "missing", taking(time.Second, "v"))
		got, err := larder.RememberMany(p.ctx, p.a, []string{"expiring", "missing"}, time.Hour,
			func(context.Context, []string) (map[string]string, error) { return nil, errOrigin })
		must(p, err)
		wantEqual(p, got, map[string]string{"expiring": "old", "missing": "v"})
	})
}

func TestALoadIsNotSharedOnceTheStoreCannotSayWhetherItWasVoided(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		p.begin(call, p.b, "k", taking(time.Second, "v1"))
		must(p, p.a.Delete(p.ctx, "k"))
		p.faults.fail(store.ErrUnavailable, commonMethods...)
		wantEqual(p, p.load(call, p.b, "k", instant("v2")), "v2")
	})
}

func TestALoadFromAnOutageIsNotSharedAfterIt(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		p.faults.fail(store.ErrUnavailable, commonMethods...)
		p.begin(call, p.b, "k", taking(time.Second, "v1"))
		must(p, p.a.Delete(p.ctx, "k"))
		p.faults.fail(nil, commonMethods...)
		wantEqual(p, p.load(call, p.b, "k", instant("v2")), "v2")
		wantEqual(p, p.get(p.a, "k"), "v2")
	})
}

func TestAResultIsStoredThoughItsCallersContextEndedMeanwhile(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		p.faults.before(context.Context.Err, commonMethods...)
		ctx, cancel := context.WithTimeout(p.ctx, time.Second)
		defer cancel()
		_, _ = call(ctx, p.b, "k", time.Hour, taking(2*time.Second, "v"), larder.Tags("t"))
		wantEqual(p, p.get(p.a, "k"), "v")
	})
}

func TestAWriteThatFailsStillVoidsALoadThatHasNoLease(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		p.faults.fail(store.ErrUnavailable, commonMethods...)
		p.begin(call, p.b, "k", taking(time.Second, "v1"))
		wantError(p, larder.Set(p.ctx, p.b, "k", "v2", time.Hour), larder.ErrUnavailable)
		wantEqual(p, p.load(call, p.b, "k", instant("v2")), "v2")
	})
}

func TestAWaiterOfAnotherTypeLoadsItsOwn(t *testing.T) {
	inPair(t, func(p *pair) {
		p.begin(viaRemember, p.a, "k", taking(time.Second, "text"))
		got, err := larder.Remember(p.ctx, p.a, "k", time.Hour, func(context.Context) (plan, error) { return plan{Seats: 5}, nil })
		must(p, err)
		wantEqual(p, got, plan{Seats: 5})
	})
}

func TestAnEarlyRefreshThatCouldNotBeStoredDoesNotRun(t *testing.T) {
	forBothRemembers(t, func(p *pair, call loadCall) {
		p.loadUntilNearlyExpired(call, "k")
		p.faults.fail(store.ErrFull, "Acquire")
		wantEqual(p, p.load(call, p.b, "k", instant("a load too many")), "old")
	})
}

func TestALeaseEndsAtLoadTimeoutThoughItIsRenewed(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		c := openOn(p.T, remoteStore{p.store}, larder.Options{OnError: p.report})
		p.begin(call, c, "k", taking(time.Hour, "stuck"))
		time.Sleep(time.Minute)
		p.load(call, p.b, "k", instant("v"))
		p.wantElapsed(time.Minute)
		wantEqual(p, p.get(p.a, "k"), "v")
	})
}
