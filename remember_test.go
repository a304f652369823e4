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

func TestALoaderThatGivesUpOnASlowLoadLeavesItToOtherCallers(t *testing.T) {
	forEachLoadCall(t, func(p *pair, call loadCall) {
		p.begin(call, p.a, "slow", taking(10*time.Second, "shared"))
		wantEqual(p, p.load(call, p.a, "outer", func(ctx context.Context) (string, error) {
			return call(ctx, p.a, "slow", time.Hour, instant("own"))
		}), "own")
		p.wantElapsed(2 * time.Second)
		wantEqual(p, p.load(call, p.a, "slow", instant("a load too many")), "shared")
	})
}
