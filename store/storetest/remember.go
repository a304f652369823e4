package storetest

import (
	"context"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/larder/larder"
)

func (t cacheTests) TestManyCallersShareOneLoad() {
	workers := []*larder.Cache{t.newWorker(), t.newWorker(), t.newWorker(), t.newWorker()}
	var loads atomic.Int64
	concurrently(200, func(i int) {
		got, err := larder.Remember(t.ctx, workers[i%4], "k", time.Hour, func(context.Context) (int64, error) {
			time.Sleep(100 * time.Millisecond)
			return loads.Add(1), nil
		})
		t.wantError(err, nil)
		wantEqual(t, got, 1)
	})
}

func (t cacheTests) TestAnInstantLoaderRunsOncePerKey() {
	const keys = 150
	workers := []*larder.Cache{t.newWorker(), t.newWorker()}
	var loads atomic.Int64
	concurrently(8, func(i int) {
		for k := range keys {
			got, err := larder.Remember(t.ctx, workers[i%2], strconv.Itoa(k), time.Hour, counted(&loads, k))
			t.wantError(err, nil)
			wantEqual(t, got, k)
		}
	})
	wantEqual(t, loads.Load(), keys)
}

func (t cacheTests) TestAWaiterTakesOverFromACancelledCaller() {
	for key, waiter := range map[string]*larder.Cache{"same worker": t.cache, "other worker": t.newWorker()} {
		ctx, cancel := context.WithCancel(t.ctx)
		paused, waits := newPausedLoader(), t.stats(waiter).Waits
		first := goRemember(ctx, t.cache, key, paused.load("a"))
		receive(t, paused.started)
		second := goRemember(t.ctx, waiter, key, constant("b"))
		t.awaitWaiters(waiter, waits+1)
		cancel()
		t.wantError(receive(t, first).err, context.Canceled)
		wantEqual(t, receive(t, second), result{value: "b"})
	}
}

func (t cacheTests) TestAWaiterLeavesWhenItsContextEnds() {
	paused := newPausedLoader()
	first := goRemember(t.ctx, t.cache, "k", paused.load("a"))
	receive(t, paused.started)
	for _, waiter := range []*larder.Cache{t.cache, t.newWorker()} {
		ctx, cancel := context.WithTimeout(t.ctx, 20*time.Millisecond)
		t.wantError(receive(t, goRemember(ctx, waiter, "k", constant("b"))).err, context.DeadlineExceeded)
		cancel()
	}
	close(paused.resume)
	wantEqual(t, receive(t, first), result{value: "a"})
}

func (t cacheTests) TestWaitersSurviveAPanicOrGoexit() {
	for key, die := range map[string]func(){"panic": func() { panic("boom") }, "goexit": runtime.Goexit} {
		paused, waits := newPausedLoader(), t.stats(t.cache).Waits
		recovered := make(chan any, 1)
		go func() {
			defer func() { recovered <- recover() }()
			_, _ = larder.Remember(t.ctx, t.cache, key, time.Hour, func(ctx context.Context) (string, error) {
				defer die()
				return paused.load("")(ctx)
			})
		}()
		receive(t, paused.started)
		var loads atomic.Int64
		var waiters []<-chan result
		for range 10 {
			waiters = append(waiters, goRemember(t.ctx, t.cache, key, counted(&loads, "b")))
		}
		t.awaitWaiters(t.cache, waits+10)
		close(paused.resume)
		for _, waiter := range waiters {
			wantEqual(t, receive(t, waiter), result{value: "b"})
		}
		wantEqual(t, loads.Load(), 1)
		wantEqual(t, receive(t, recovered) == "boom", key == "panic")
	}
}

func (t cacheTests) TestALoadersErrorIsSharedButNotCached() {
	paused := newPausedLoader()
	first := goRemember(t.ctx, t.cache, "k", func(ctx context.Context) (string, error) {
		_, _ = paused.load("")(ctx)
		return "", errOrigin
	})
	receive(t, paused.started)
	second := goRemember(t.ctx, t.cache, "k", constant("unused"))
	t.awaitWaiters(t.cache, 1)
	close(paused.resume)
	t.wantError(receive(t, first).err, errOrigin)
	t.wantError(receive(t, second).err, errOrigin)
	wantEqual(t, receive(t, goRemember(t.ctx, t.newWorker(), "k", constant("v"))), result{value: "v"})
}

func (t cacheTests) TestAfterLockWaitOneCallerLoadsWithoutStoring() {
	paused, hasty := newPausedLoader(), t.newWorkerWith(larder.Options{LockWait: 50 * time.Millisecond})
	first := goRemember(t.ctx, t.cache, "k", paused.load("holder's"))
	receive(t, paused.started)
	own := newPausedLoader() // it panics if it runs twice
	var waiters []<-chan result
	for range 10 {
		waiters = append(waiters, goRemember(t.ctx, hasty, "k", own.load("own")))
	}
	t.awaitWaiters(hasty, 10)
	close(own.resume)
	for _, waiter := range waiters {
		wantEqual(t, receive(t, waiter), result{value: "own"})
	}
	t.wantMiss(hasty, "k")
	close(paused.resume)
	receive(t, first)
	wantValue(t, hasty, "k", "holder's")
}

func (t cacheTests) TestABlockedLoadHoldsUpNoOtherKey() {
	paused := newPausedLoader()
	blocked := goRemember(t.ctx, t.cache, "blocked", paused.load("v"))
	receive(t, paused.started)
	for k := range 200 {
		_, err := larder.Remember(t.ctx, t.cache, strconv.Itoa(k), time.Hour, constant(k))
		t.must(err)
	}
	wantEqual(t, t.stats(t.cache).Waits, 0)
	close(paused.resume)
	wantEqual(t, receive(t, blocked), result{value: "v"})
}

func (t cacheTests) TestASlowLoadKeepsItsLease() {
	probe := t.open()
	defer probe.Close()
	term := probe.Traits().LeaseTerm
	wantEqual(t, receive(t, goRemember(t.ctx, t.cache, "k", func(context.Context) (string, error) {
		time.Sleep(term + term/4)
		return "v", nil
	}, larder.Tags("t"))), result{value: "v"})
	wantValue(t, t.cache, "k", "v")
}

func (t cacheTests) TestCyclesOfLoadsEnd() {
	c := t.newWorkerWith(larder.Options{LockWait: 50 * time.Millisecond})
	a, b := newPausedLoader(), newPausedLoader()
	needs := func(own, other pausedLoader, key string) func(context.Context) (string, error) {
		return func(ctx context.Context) (string, error) {
			close(own.started)
			<-other.started
			return larder.Remember(ctx, c, key, time.Hour, constant("inner"))
		}
	}
	first, second := goRemember(t.ctx, c, "a", needs(a, b, "b")), goRemember(t.ctx, c, "b", needs(b, a, "a"))
	wantEqual(t, receive(t, first), result{value: "inner"})
	wantEqual(t, receive(t, second), result{value: "inner"})

	if receive(t, goRemember(t.ctx, c, "self", func(ctx context.Context) (string, error) {
		return larder.Remember(ctx, c, "self", time.Hour, constant("inner"))
	})).err == nil {
		t.Error("a load that asked for its own key got no error")
	}
}

func (t cacheTests) TestTheValuePicksItsTTL() {
	pick := larder.TTLFrom(func(seconds int) time.Duration { return time.Duration(seconds) * time.Second })
	for _, seconds := range []int{-1, 0, 60} {
		got, err := larder.Remember(t.ctx, t.cache, "k", time.Hour, constant(seconds), pick)
		t.must(err)
		wantEqual(t, got, seconds)
	}
	if ttl := t.inspect(t.cache, "k").TTL; ttl > time.Minute || ttl < 40*time.Second {
		t.Errorf("the ttl is %v, want a minute", ttl)
	}
	_, err := larder.Remember(t.ctx, t.cache, "other", time.Hour, constant("text"), pick)
	t.wantError(err, larder.ErrWrongType)
}

var neverStore = larder.TTLFrom(func(string) time.Duration { return 0 })

func (t cacheTests) TestAResultThatIsNotToBeStoredGoesToItsOwnCallerOnly() {
	forEachLoadCall(t, func(t cacheTests, call loadCall[string]) {
		for _, waiter := range []*larder.Cache{t.cache, t.newWorker()} {
			paused, waits := newPausedLoader(), t.stats(waiter).Waits
			first := call.start(t.ctx, t.cache, "k", paused.load("Ann's page"), neverStore)
			receive(t, paused.started)
			second := call.start(t.ctx, waiter, "k", constant("Bob's page"), neverStore)
			t.awaitWaiters(waiter, waits+1)
			close(paused.resume)
			wantEqual(t, receive(t, first), result{value: "Ann's page"})
			wantEqual(t, receive(t, second), result{value: "Bob's page"})
		}
		t.wantMiss(t.cache, "k")
	})
}

func (t cacheTests) TestWithTimeoutALoadOutlivesItsCaller() {
	forEachLoadCall(t, func(t cacheTests, call loadCall[string]) {
		ctx, leave := context.WithCancel(context.WithValue(t.ctx, requestKey{}, "v"))
		paused := newPausedLoader()
		caller := call.start(ctx, t.cache, "k", pauseBefore(paused, func(ctx context.Context) (string, error) {
			return ctx.Value(requestKey{}).(string), ctx.Err()
		}), larder.Timeout(time.Hour))
		receive(t, paused.started)
		leave()
		t.wantError(receive(t, caller).err, context.Canceled)

		other := t.newWorker()
		waiter := call.start(t.ctx, other, "k", constant("a load too many"))
		t.awaitWaiters(other, 1)
		close(paused.resume)
		wantEqual(t, receive(t, waiter), result{value: "v"})
		wantValue(t, t.cache, "k", "v")
	})
}
