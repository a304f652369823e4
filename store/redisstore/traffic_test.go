package redisstore_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder/internal/testredis"
	"github.com/larder/larder/store"
)

// meter is a hook that counts round trips and the keys they read, and slows each.
type meter struct {
	delay                     time.Duration
	trips, keysRead, mostKeys atomic.Int64
}

func (*meter) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (*meter) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (m *meter) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		m.trips.Add(1)
		for _, c := range commands {
			if c.Name() == "mget" {
				keys := int64(len(c.Args()) - 1)
				m.keysRead.Add(keys)
				m.mostKeys.Store(max(m.mostKeys.Load(), keys))
			}
		}
		time.Sleep(m.delay)
		return next(ctx, commands)
	}
}

func TestConcurrentCallsSharePipelinesAndGetTheirOwnAnswers(t *testing.T) {
	t.Parallel()
	const callers = 1000
	client, m := testredis.Start(t).Client(t), &meter{delay: 20 * time.Millisecond}
	client.AddHook(m)
	c := newCache(t, client)
	var crowd sync.WaitGroup
	for i := range callers {
		crowd.Go(func() {
			set(t, c, strconv.Itoa(i), strconv.Itoa(-i))
			holds(t, c, strconv.Itoa(i), strconv.Itoa(-i))
		})
	}
	crowd.Wait()
	if m.trips.Load() > callers/10 {
		t.Errorf("%d round trips", m.trips.Load())
	}
}

func TestWaitersShareOnePollThatStopsWithTheLast(t *testing.T) {
	t.Parallel()
	const waiters, wait = 200, 400 * time.Millisecond
	client, m := testredis.Start(t).Client(t), &meter{delay: 20 * time.Millisecond}
	client.AddHook(m)
	s, key := open(t, client, "app", patient), store.Key{Name: "k"}
	lease, _, err := s.Acquire(t.Context(), key, store.Claim{TTL: time.Hour})
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), wait)
	defer cancel()
	var crowd sync.WaitGroup
	for range waiters {
		crowd.Go(func() { is(t, s.Await(ctx, key, lease.Token), context.DeadlineExceeded) })
	}
	crowd.Wait()
	polls := m.keysRead.Load()
	time.Sleep(wait)
	if later := m.keysRead.Load() - polls; polls >= waiters || later > 1 {
		t.Errorf("%d polls while they waited, and %d after", polls, later)
	}
}

func TestADeleteEndsALeaseForTheRestOfItsBatch(t *testing.T) {
	t.Parallel()
	proxy := testredis.Start(t).Proxy(t)
	ctx, s, key := t.Context(), open(t, proxy.Client(t), "app", patient), store.Key{Name: "k"}
	lease, _, err := s.Acquire(ctx, key, store.Claim{TTL: time.Hour})
	must(t, err)
	var calls sync.WaitGroup
	proxy.HoldRequests("first")
	calls.Go(func() { is(t, s.Delete(ctx, store.Key{Name: "first"}), nil) })
	proxy.AwaitHeld(t)
	calls.Go(func() { is(t, s.Delete(ctx, key), nil) })
	time.Sleep(50 * time.Millisecond) // so that they queue in this order
	calls.Go(func() {
		_, err := s.Set(ctx, key, store.Write{TTL: time.Hour, If: store.IfLeased, Match: lease.Token})
		is(t, err, nil)
	})
	time.Sleep(50 * time.Millisecond)
	proxy.Mend()
	calls.Wait()
	if _, found, err := s.Get(ctx, key, nil); found || err != nil {
		t.Errorf("found is %v, with error %v", found, err)
	}
}

func TestEachWriteOfABatchSendsItsNotice(t *testing.T) {
	eachKindOfReader(t, func(t *testing.T, client redis.UniversalClient) {
		s := open(t, client, "app", patient)
		var notices atomic.Int64
		s.Watch(func(store.Key, uint64) { notices.Add(1) }, func() {})
		keys := make([]store.Key, 300)
		for i := range keys {
			keys[i].Name = strconv.Itoa(i % 30)
		}
		must(t, s.Delete(t.Context(), keys...))
		testredis.Eventually(t, "every notice has come", func() bool { return notices.Load() == int64(len(keys)) })
	})
}
