package redisstore_test

import (
	"context"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder"
	"github.com/larder/larder/internal/testredis"
	"github.com/larder/larder/store/redisstore"
)

// The first two tests here keep the proportions of the default Timeout to a slow
// link, at four times the size, so that a busy machine does not decide them.
var slowLink = redisstore.Options{Timeout: time.Second}

func worksFromTheFirstCall(t *testing.T, client redis.UniversalClient) {
	c := cacheOn(t, open(t, client, "app", slowLink))
	var crowd sync.WaitGroup
	for i := range 8 {
		crowd.Go(func() {
			is(t, larder.Set(t.Context(), c, strconv.Itoa(i), "v", time.Hour), nil)
			holds(t, c, strconv.Itoa(i), "v")
		})
	}
	crowd.Wait()
}

func TestAHandshakeMayTakeLongerThanTheTimeout(t *testing.T) {
	t.Parallel()
	proxy := testredis.Start(t).Proxy(t)
	proxy.Delay(360 * time.Millisecond)
	worksFromTheFirstCall(t, proxy.Client(t))
}

func TestATLSHandshakeMayTakeLongerThanTheTimeout(t *testing.T) {
	t.Parallel()
	proxy, trust := testredis.Start(t).TLSProxy(t)
	proxy.Delay(220 * time.Millisecond)
	client := redis.NewClient(&redis.Options{Addr: proxy.Addr, TLSConfig: trust})
	defer client.Close()
	worksFromTheFirstCall(t, client)
}

func TestABusyProcessSeesNoOutage(t *testing.T) {
	client := testredis.Start(t).Client(t)
	c := cacheOn(t, open(t, client, "app", redisstore.Options{}))
	awaitRecovery(t, c)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var loads, work atomic.Int64
	var requests sync.WaitGroup
	for range 64 {
		requests.Go(func() {
			for range 8 {
				_, err := larder.Remember(t.Context(), c, "k", time.Hour, func(context.Context) (string, error) {
					loads.Add(1)
					return "loaded", nil
				})
				is(t, err, nil)
				for start := time.Now(); time.Since(start) < 5*time.Millisecond; {
					work.Add(1)
				}
			}
		})
	}
	requests.Wait()
	if loads.Load() != 0 {
		t.Errorf("%d reads went to the origin", loads.Load())
	}
}

func TestAReadOfManyLargeValuesIsSplitAndOthersGoOn(t *testing.T) {
	server := testredis.Start(t)
	ctx, writer, value := t.Context(), newCache(t, server.Client(t)), strings.Repeat("v", 512<<10)
	keys := make([]string, 256)
	for i := range keys {
		keys[i] = "page:" + strconv.Itoa(i)
		set(t, writer, keys[i], value)
	}
	client, m := server.Client(t), new(meter)
	client.AddHook(m)
	c := cacheOn(t, open(t, client, "app", slowLink))
	awaitRecovery(t, c)
	var read atomic.Bool
	var others sync.WaitGroup
	others.Go(func() {
		for !read.Load() {
			holds(t, c, "k", "again")
		}
	})
	values, err := larder.GetMany[string](ctx, c, keys)
	read.Store(true)
	others.Wait()
	if err != nil || len(values) != len(keys) || m.mostKeys.Load() > 17 {
		t.Errorf("got %d values, up to %d at a time, with error %v", len(values), m.mostKeys.Load(), err)
	}
}

func TestADeadConnectionIsReplacedWithoutAnOutage(t *testing.T) {
	t.Parallel()
	proxy := testredis.Start(t).Proxy(t)
	c := cacheOn(t, open(t, proxy.Client(t), "app", slowLink))
	awaitRecovery(t, c)
	silent := make(chan struct{})
	defer close(silent)
	for _, call := range []string{"mget", "evalsha"} {
		proxy.LoseReply(call, func() { <-silent })
		set(t, c, "k", call)
		holds(t, c, "k", call)
	}
}
