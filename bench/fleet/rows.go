package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-redis/cache/v9"
	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidisaside"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/larder/larder"
	"github.com/larder/larder/bench/internal/measure"
	"github.com/larder/larder/internal/background"
)

// reader makes a loop that gets keys in some order, and loads those it misses.
// Each has its own loop, since one more call would show in a local hit.
type reader func(order *order) measure.Loop

func remember(c *larder.Cache) reader {
	load := func(context.Context) (plan, error) { return value, nil }
	return func(order *order) measure.Loop {
		return func(from, n int) {
			for i := range n {
				p, err := larder.Remember(ctx, c, order.at(from+i), ttl, load)
				measure.Expect(err == nil && p.ID == value.ID)
			}
		}
	}
}

func once(c *cache.Cache) reader {
	load := func(*cache.Item) (any, error) { return value, nil }
	return func(order *order) measure.Loop {
		return func(from, n int) {
			for i := range n {
				var p plan
				err := c.Once(&cache.Item{Ctx: ctx, Key: order.at(from + i), Value: &p, TTL: ttl, Do: load})
				measure.Expect(err == nil && p.ID == value.ID)
			}
		}
	}
}

func aside(c rueidisaside.CacheAsideClient) reader {
	load := func(context.Context, string) (string, error) {
		text, err := json.Marshal(value)
		return string(text), err
	}
	return func(order *order) measure.Loop {
		return func(from, n int) {
			for i := range n {
				var p plan
				text, err := c.Get(ctx, ttl, order.at(from+i), load)
				measure.Expect(err == nil && json.Unmarshal([]byte(text), &p) == nil && p.ID == value.ID)
			}
		}
	}
}

// hits loads every key, and returns a loop that visits them in some order.
func (r *rig) hits(read reader, order *order) measure.Loop {
	const callers = 50
	background.Each(callers, callers, func(i int) { read(r.uniform)(i*len(r.keys)/callers, len(r.keys)/callers) })
	return read(order)
}

// redisHit visits the keys evenly, so that every call is a read of Redis.
func (r *rig) redisHit(callers int, row func(work string, ours measure.Nanos, peer string, theirs measure.Nanos)) {
	peer := cache.New(&cache.Options{Redis: r.client()})
	times := measure.Compare(callers, r.hits(remember(r.onRedis()), r.uniform), r.hits(once(peer), r.uniform))
	row(fmt.Sprintf("`Remember` on Redis, 10,000 uniform keys, %d at a time", callers), times[0], "go-redis/cache `Once`", times[1])
}

// tieredHit includes making each copy again once in every MaxStale.
func (r *rig) tieredHit() {
	local := cache.New(&cache.Options{Redis: r.client(), LocalCache: cache.NewTinyLFU(10*len(r.keys), ttl)})
	tracking := measure.Must(rueidisaside.NewClient(rueidisaside.ClientOption{
		ClientOption: rueidis.ClientOption{InitAddress: []string{r.addr}, SelectDB: 1},
	}))
	defer tracking.Close()
	ours := remember(r.onHost())
	for _, input := range []struct {
		name  string
		order *order
	}{{"one key", r.single}, {"10,000 Zipf keys", r.zipf}} {
		times := measure.Compare(1, r.hits(ours, input.order), r.hits(once(local), input.order), r.hits(aside(tracking), input.order))
		work := "`Remember` on tiered, " + input.name
		measure.SpeedRow(work, times[0], "go-redis/cache with its local level", times[1], 10)
		measure.SpeedRow(work, times[0], "rueidisaside with decoding", times[2], 10)
	}
}

func (r *rig) getMany() {
	const n = 100
	c, client, plain := r.onRedis(), r.client(), make([]string, len(r.keys))
	pipe := client.Pipeline()
	values := map[string]plan{}
	for i, key := range r.keys {
		plain[i], values[key] = "plain:"+key, value
		pipe.Set(ctx, plain[i], measure.Must(msgpack.Marshal(value)), ttl)
	}
	measure.Must(pipe.Exec(ctx))
	measure.Check(larder.SetMany(ctx, c, values, ttl))
	page := func(keys []string, i int) []string { return keys[i%(len(keys)/n)*n:][:n] }
	times := measure.Compare(1,
		measure.Each(func(i int) {
			measure.Expect(len(measure.Must(larder.GetMany[plan](ctx, c, page(r.keys, i)))) == n)
		}),
		measure.Each(func(i int) {
			keys, values := page(plain, i), make(map[string]plan, n)
			for k, text := range measure.Must(client.MGet(ctx, keys...).Result()) {
				var p plan
				measure.Check(msgpack.Unmarshal([]byte(text.(string)), &p))
				values[keys[k]] = p
			}
			measure.Expect(len(values) == n)
		}))
	measure.SpeedRow("`GetMany` of 100 keys", times[0], "`MGET` with msgpack decoding", times[1], 1.2)
}

func (r *rig) taggedGet() {
	c, keys := r.onRedis(), r.keys[:1000]
	get := func(c *larder.Cache, opts ...larder.Option) measure.Loop {
		for _, key := range keys {
			measure.Check(larder.Set(ctx, c, key, value, ttl, opts...))
		}
		loop := measure.Each(func(i int) {
			_, found, err := larder.Get[plan](ctx, c, keys[i%len(keys)])
			measure.Expect(found && err == nil)
		})
		loop(0, len(keys))
		return loop
	}
	times := measure.Compare(1, get(c.Scope("a"), larder.Tags("plans")), get(c.Scope("b")))
	measure.SpeedRow("`Get` of a tagged entry that was read before", times[0], "an untagged `Get`", times[1], 0.8)
}

// deletes times from the start of a Delete on one host to the first miss on
// another, which has a table and connections of its own.
func (r *rig) deletes() {
	writer, other := r.onHost(), r.onHost()
	has := func(key string) bool {
		_, found, err := larder.Get[plan](ctx, other, key)
		measure.Check(err)
		return found
	}
	var samples []measure.Nanos
	for _, key := range r.keys[:1000] {
		measure.Check(larder.Set(ctx, writer, key, value, ttl))
		time.Sleep(time.Millisecond) // for the Set's own notice, which would void the copy
		measure.Expect(has(key))
		start := time.Now()
		measure.Check(writer.Delete(ctx, key))
		for has(key) {
			time.Sleep(20 * time.Microsecond)
		}
		samples = append(samples, measure.Since(start))
	}
	p99 := measure.Quantile(samples, 0.99)
	measure.Table("Tiered: a delete reaches another host", "Median", "99th percentile", "Target")
	measure.Row(measure.Quantile(samples, 0.5), p99, measure.Verdict("≤ 5 ms", p99 <= measure.Nanos(5*time.Millisecond)))
}
