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
	if crowd.Wait(); m.trips.Load() > callers/10 {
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
