package storetest

import (
	"context"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/larder/larder"
)

var loadTests = map[string]func(*rig){
	"ManyCallersShareOneLoad": func(r *rig) {
		workers := []*larder.Cache{r.patient(), r.patient(), r.patient(), r.patient()}
		var loads atomic.Int64
		together(200, func(i int) {
			got, err := larder.Remember(r.ctx, workers[i%4], "k", time.Hour, func(context.Context) (int64, error) {
				time.Sleep(100 * time.Millisecond)
				return loads.Add(1), nil
			})
			r.is(err, nil)
			equal(r, got, 1)
		})
	},

	"AnInstantLoaderRunsOncePerKey": func(r *rig) {
		const keys = 500
		workers := []*larder.Cache{r.patient(), r.patient()}
		var loads atomic.Int64
		together(8, func(i int) {
			for k := range keys {
				got, err := larder.Remember(r.ctx, workers[i%2], strconv.Itoa(k), time.Hour, counted(&loads, k))
				r.is(err, nil)
				equal(r, got, k)
			}
		})
		equal(r, loads.Load(), keys)
	},

	"AWaiterTakesOverFromACancelledCaller": func(r *rig) {
		for key, waiter := range map[string]*larder.Cache{"same worker": r.cache, "other worker": r.patient()} {
			ctx, cancel := context.WithCancel(r.ctx)
			s, waits := newStall(), r.stats(waiter).Waits
			first := remember(ctx, r.cache, key, s.load("a"))
			receive(r, s.begun)
			second := remember(r.ctx, waiter, key, constant("b"))
			r.awaitWaiters(waiter, waits+1)
			cancel()
			r.is(receive(r, first).err, context.Canceled)
			equal(r, receive(r, second), result{value: "b"})
		}
	},

	"AWaiterLeavesWhenItsContextEnds": func(r *rig) {
		s := newStall()
		first := remember(r.ctx, r.cache, "k", s.load("a"))
		receive(r, s.begun)
		for _, waiter := range []*larder.Cache{r.cache, r.patient()} {
			ctx, cancel := context.WithTimeout(r.ctx, 20*time.Millisecond)
			r.is(receive(r, remember(ctx, waiter, "k", constant("b"))).err, context.DeadlineExceeded)
			cancel()
		}
		close(s.resume)
		equal(r, receive(r, first), result{value: "a"})
	},

	"WaitersSurviveAPanicOrGoexit": func(r *rig) {
		for key, die := range map[string]func(){"panic": func() { panic("boom") }, "goexit": runtime.Goexit} {
			s, waits := newStall(), r.stats(r.cache).Waits
			recovered := make(chan any, 1)
			go func() {
				defer func() { recovered <- recover() }()
				_, _ = larder.Remember(r.ctx, r.cache, key, time.Hour, func(ctx context.Context) (string, error) {
					defer die()
					return s.load("")(ctx)
				})
			}()
			receive(r, s.begun)
			var loads atomic.Int64
			var waiters []<-chan result
			for range 10 {
				waiters = append(waiters, remember(r.ctx, r.cache, key, counted(&loads, "b")))
			}
			r.awaitWaiters(r.cache, waits+10)
			close(s.resume)
			for _, waiter := range waiters {
				equal(r, receive(r, waiter), result{value: "b"})
			}
			equal(r, loads.Load(), 1)
			equal(r, receive(r, recovered) == "boom", key == "panic")
		}
	},

	"ALoadersErrorIsSharedButNotCached": func(r *rig) {
		s := newStall()
		first := remember(r.ctx, r.cache, "k", func(ctx context.Context) (string, error) {
			_, _ = s.load("")(ctx)
			return "", errOrigin
		})
		receive(r, s.begun)
		second := remember(r.ctx, r.cache, "k", constant("unused"))
		r.awaitWaiters(r.cache, 1)
		close(s.resume)
		r.is(receive(r, first).err, errOrigin)
		r.is(receive(r, second).err, errOrigin)
		equal(r, receive(r, remember(r.ctx, r.patient(), "k", constant("v"))), result{value: "v"})
	},

	"AfterLockWaitOneCallerLoadsWithoutStoring": func(r *rig) {
		s, hasty := newStall(), r.worker(larder.Options{LockWait: 50 * time.Millisecond})
		first := remember(r.ctx, r.cache, "k", s.load("holder's"))
		receive(r, s.begun)
		own := newStall() // it panics if it is begun twice
		var waiters []<-chan result
		for range 10 {
			waiters = append(waiters, remember(r.ctx, hasty, "k", own.load("own")))
		}
		r.awaitWaiters(hasty, 10)
		close(own.resume)
		for _, waiter := range waiters {
			equal(r, receive(r, waiter), result{value: "own"})
		}
		r.lacks(hasty, "k")
		close(s.resume)
		receive(r, first)
		holds(r, hasty, "k", "holder's")
	},

	"ABlockedLoadHoldsUpNoOtherKey": func(r *rig) {
		s := newStall()
		blocked := remember(r.ctx, r.cache, "blocked", s.load("v"))
		receive(r, s.begun)
		for k := range 1000 {
			_, err := larder.Remember(r.ctx, r.cache, strconv.Itoa(k), time.Hour, constant(k))
			r.must(err)
		}
		equal(r, r.stats(r.cache).Waits, 0)
		close(s.resume)
		equal(r, receive(r, blocked), result{value: "v"})
	},

	"ASlowLoadKeepsItsLease": func(r *rig) {
		probe := r.open()
		defer probe.Close()
		term := probe.Traits().LeaseTerm
		equal(r, receive(r, remember(r.ctx, r.cache, "k", func(context.Context) (string, error) {
			time.Sleep(term + term/4)
			return "v", nil
		}, larder.Tags("t"))), result{value: "v"})
		holds(r, r.cache, "k", "v")
	},

	"CyclesOfLoadsEnd": func(r *rig) {
		c := r.worker(larder.Options{LockWait: 50 * time.Millisecond})
		a, b := newStall(), newStall()
		needs := func(own, other stall, key string) func(context.Context) (string, error) {
			return func(ctx context.Context) (string, error) {
				close(own.begun)
				<-other.begun
				return larder.Remember(ctx, c, key, time.Hour, constant("inner"))
			}
		}
		first, second := remember(r.ctx, c, "a", needs(a, b, "b")), remember(r.ctx, c, "b", needs(b, a, "a"))
		equal(r, receive(r, first), result{value: "inner"})
		equal(r, receive(r, second), result{value: "inner"})

		if receive(r, remember(r.ctx, c, "self", func(ctx context.Context) (string, error) {
			return larder.Remember(ctx, c, "self", time.Hour, constant("inner"))
		})).err == nil {
			r.Error("a load that asked for its own key got no error")
		}
	},

	"TheValuePicksItsTTL": func(r *rig) {
		pick := larder.TTLFrom(func(seconds int) time.Duration { return time.Duration(seconds) * time.Second })
		for _, seconds := range []int{-1, 0, 60} {
			got, err := larder.Remember(r.ctx, r.cache, "k", time.Hour, constant(seconds), pick)
			r.must(err)
			equal(r, got, seconds)
		}
		if ttl := r.inspect(r.cache, "k").TTL; ttl > time.Minute || ttl < 40*time.Second {
			r.Errorf("the ttl is %v, want a minute", ttl)
		}
		_, err := larder.Remember(r.ctx, r.cache, "other", time.Hour, constant("text"), pick)
		r.is(err, larder.ErrWrongType)
	},
}
