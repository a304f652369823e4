// Package interfaces measures every call that users make: the library on each
// store, the command, and the shop's endpoints.
package interfaces

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder"
	"github.com/larder/larder/bench/internal/measure"
	"github.com/larder/larder/internal/testredis"
	"github.com/larder/larder/store"
	"github.com/larder/larder/store/memory"
	"github.com/larder/larder/store/redisstore"
	"github.com/larder/larder/store/shm"
	"github.com/larder/larder/store/tiered"
)

const ttl = time.Hour

var ctx = context.Background()

type plan struct {
	Name  string
	Seats int
}

var (
	sample = plan{"business", 200}
	keys   = func() (keys []string) {
		for i := range 1000 {
			keys = append(keys, "plan:"+strconv.Itoa(i))
		}
		return keys
	}()
	batch = func() map[string]plan {
		values := map[string]plan{}
		for _, key := range keys[:100] {
			values[key] = sample
		}
		return values
	}()
	serial atomic.Int64
)

func key(i int) string { return keys[i%len(keys)] }

func freshKey() string { return strconv.FormatInt(serial.Add(1), 10) }

func load(context.Context) (plan, error) { return sample, nil }

func loadMany(context.Context, []string) (map[string]plan, error) { return batch, nil }

func found[V any](_ V, found bool, err error) { measure.Expect(found && err == nil) }

// operations run in a cache that holds keys, and "raw" and "tagged".
var operations = []struct {
	name string
	do   func(c *larder.Cache, i int)
}{
	{"`Get`", func(c *larder.Cache, i int) { found(larder.Get[plan](ctx, c, key(i))) }},
	{"`Get`, tagged", func(c *larder.Cache, _ int) { found(larder.Get[plan](ctx, c, "tagged")) }},
	{"`Get`, a miss", func(c *larder.Cache, _ int) {
		_, hit, err := larder.Get[plan](ctx, c, "absent")
		measure.Expect(!hit && err == nil)
	}},
	{"`GetBytes`", func(c *larder.Cache, _ int) { found(c.GetBytes(ctx, "raw", nil)) }},
	{"`Remember`, a hit", func(c *larder.Cache, i int) { measure.Must(larder.Remember(ctx, c, key(i), ttl, load)) }},
	{"`Flexible`, a hit", func(c *larder.Cache, i int) { measure.Must(larder.Flexible(ctx, c, key(i), ttl, ttl, load)) }},
	{"`Scope`", func(c *larder.Cache, i int) { measure.Expect(c.Scope("tenant", key(i)) != c) }},
	{"`GetMany`, 100", func(c *larder.Cache, _ int) { measure.Must(larder.GetMany[plan](ctx, c, keys[:100])) }},
	{"`RememberMany`, 100 hits", func(c *larder.Cache, _ int) { measure.Must(larder.RememberMany(ctx, c, keys[:100], ttl, loadMany)) }},
	{"`Inspect`", func(c *larder.Cache, i int) { found(c.Inspect(ctx, key(i))) }},
	{"`Stats`", func(c *larder.Cache, _ int) { measure.Must(c.Stats(ctx)) }},
	{"`Keys`, 1,000", func(c *larder.Cache, _ int) {
		for _, err := range c.Keys(ctx, "") {
			measure.Check(err)
		}
	}},
	{"`Flush` of an empty scope", func(c *larder.Cache, _ int) { measure.Check(c.Scope("empty").Flush(ctx)) }},
	{"`Set`", func(c *larder.Cache, i int) { measure.Check(larder.Set(ctx, c, key(i), sample, ttl)) }},
	{"`Set`, tagged", func(c *larder.Cache, _ int) {
		measure.Check(larder.Set(ctx, c, "tagged", sample, ttl, larder.Tags("t")))
	}},
	{"`SetMany`, 100", func(c *larder.Cache, _ int) { measure.Check(larder.SetMany(ctx, c, batch, ttl)) }},
	{"`Add`, refused", func(c *larder.Cache, i int) { measure.Must(larder.Add(ctx, c, key(i), sample, ttl)) }},
	{"`Add` and `Delete`", func(c *larder.Cache, _ int) {
		measure.Expect(measure.Must(larder.Add(ctx, c, "added", sample, ttl)))
		measure.Check(c.Delete(ctx, "added"))
	}},
	{"`Invalidate`", func(c *larder.Cache, _ int) { measure.Check(c.Invalidate(ctx, "t")) }},
	{"`Increment`", func(c *larder.Cache, _ int) { measure.Must(c.Increment(ctx, "n", 1, ttl)) }},
	{"`Lock`, `Extend` and `Release`", func(c *larder.Cache, _ int) {
		l := measure.Must(c.Lock(ctx, "l", ttl))
		measure.Check(l.Extend(ctx, ttl))
		measure.Check(l.Release(ctx))
	}},
	{"`Interval`, a `Get` that loads, and stop", func(c *larder.Cache, _ int) {
		defer measure.Must(larder.Interval(c, "rates", ttl, load))()
		found(larder.Get[plan](ctx, c, "rates"))
		measure.Check(c.Delete(ctx, "rates"))
	}},
	{"`Remember`, a miss", func(c *larder.Cache, _ int) { measure.Must(larder.Remember(ctx, c, freshKey(), ttl, load)) }},
}

// Operations times every call on every store, with one caller.
func Operations() {
	server := measure.Must(testredis.Launch())
	defer server.Stop()
	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer client.Close()
	table := func(name string) *shm.Store {
		return measure.Must(shm.Open(fmt.Sprint("bench-", os.Getpid(), name), shm.Options{}))
	}
	far := func(app string) *redisstore.Store {
		return measure.Must(redisstore.New(client, app, redisstore.Options{}))
	}
	var caches []*larder.Cache
	for _, s := range []store.Store{
		measure.Must(memory.New(memory.Options{})), table("shm"), far("plain"),
		measure.Must(tiered.New(table("near"), far("tiered"), tiered.Options{})),
	} {
		c := measure.Must(larder.New(s, larder.Options{}))
		defer c.Close()
		for _, key := range keys {
			measure.Check(larder.Set(ctx, c, key, sample, ttl))
		}
		measure.Check(larder.Set(ctx, c, "raw", make([]byte, 100), ttl))
		measure.Check(larder.Set(ctx, c, "tagged", sample, ttl, larder.Tags("t")))
		caches = append(caches, c)
	}

	measure.Table("Every call on every store, with a small struct", "Call", "Memory", "shm", "Redis", "Tiered", "Baseline: one plain Redis SET")
	for _, op := range operations {
		var loops []measure.Loop
		for _, c := range caches {
			loops = append(loops, measure.Each(func(i int) { op.do(c, i) }))
		}
		t := measure.Compare(1, append(loops, measure.Each(func(int) { measure.Check(client.Set(ctx, "baseline", "v", ttl).Err()) }))...)
		measure.Row(op.name, t[0], t[1], t[2], t[3], t[4])
	}
}
