package fleet

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-redis/cache/v9"

	"github.com/larder/larder"
	"github.com/larder/larder/bench/internal/measure"
)

// requestContext can be cancelled, as a request's can. Larder then sends a write
// from another goroutine, so that the caller is free to leave.
func requestContext() (context.Context, context.CancelFunc) { return context.WithCancel(ctx) }

func (r *rig) set(callers int, target float64) {
	ctx, cancel := requestContext()
	defer cancel()
	c, peer := r.onRedis(), cache.New(&cache.Options{Redis: r.client()})
	times := measure.Compare(callers,
		measure.Each(func(i int) { measure.Check(larder.Set(ctx, c, r.uniform.at(i), value, ttl)) }),
		measure.Each(func(i int) {
			measure.Check(peer.Set(&cache.Item{Ctx: ctx, Key: r.uniform.at(i), Value: value, TTL: ttl}))
		}))
	measure.SpeedRow(fmt.Sprintf("`Set`, %d at a time", callers), times[0], "go-redis/cache `Set`", times[1], target)
}

func (r *rig) miss() {
	ctx, cancel := requestContext()
	defer cancel()
	var count atomic.Int64
	newKey := func() string { return "miss:" + strconv.FormatInt(count.Add(1), 10) }
	c, peer := r.onRedis(), cache.New(&cache.Options{Redis: r.client()})
	load := func(context.Context) (plan, error) { return value, nil }
	peerLoad := func(*cache.Item) (any, error) { return value, nil }
	times := measure.Compare(64,
		measure.Each(func(int) { measure.Must(larder.Remember(ctx, c, newKey(), ttl, load)) }),
		measure.Each(func(int) {
			measure.Check(peer.Once(&cache.Item{Ctx: ctx, Key: newKey(), Value: new(plan), TTL: ttl, Do: peerLoad}))
		}))
	measure.SpeedRow("`Remember` miss, 64 at a time", times[0], "go-redis/cache `Once`, which takes no lease", times[1], 1)
}

func (r *rig) increment() {
	ctx, cancel := requestContext()
	defer cancel()
	c, client := r.onRedis().Scope("counters"), r.client()
	counters := make([]string, len(r.keys))
	for i := range counters {
		counters[i] = "counter:" + strconv.Itoa(i)
	}
	for _, n := range []int{1, len(counters)} {
		times := measure.Compare(64,
			measure.Each(func(i int) { measure.Must(c.Increment(ctx, counters[i%n], 1, ttl)) }),
			measure.Each(func(i int) { measure.Check(client.Incr(ctx, counters[i%n]).Err()) }))
		measure.SpeedRow(fmt.Sprintf("`Increment`, 64 at a time, among %d keys", n), times[0], "a plain `INCR`", times[1], 1)
	}
}

// largeSet adds up the times that Redis logs for the commands of one Set.
func (r *rig) largeSet() {
	c, client, large := r.onRedis(), r.client(), make([]byte, 4<<20)
	measure.Must(rand.Read(large))
	measure.Check(client.ConfigSet(ctx, "slowlog-log-slower-than", "0").Err())
	var samples []measure.Nanos
	for range 21 {
		measure.Check(client.Do(ctx, "slowlog", "reset").Err())
		measure.Check(larder.Set(ctx, c, "large", large, ttl))
		var blocked time.Duration
		for _, command := range measure.Must(client.SlowLogGet(ctx, 100).Result()) {
			blocked += command.Duration
		}
		samples = append(samples, measure.Nanos(blocked))
	}
	median := measure.Quantile(samples, 0.5)
	measure.Table("Redis: the time that it spends in the commands of a 4 MiB `Set`", "Median", "Target")
	measure.Row(median, measure.Verdict("≤ 5 ms", median <= measure.Nanos(5*time.Millisecond)))
}
