package interfaces

import (
	"context"
	"errors"
	"time"

	"github.com/bsm/redislock"
	"github.com/coocood/freecache"
	"github.com/go-redis/cache/v9"
	"github.com/maypok86/otter/v2"
	"github.com/redis/go-redis/v9"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/larder/larder/bench/internal/measure"
)

// otterCalls keeps Go values in one process, so it never encodes.
func otterCalls(w *workload) calls {
	c := otter.Must(&otter.Options[string, profile]{MaximumSize: 2 * len(w.keys), ExpiryCalculator: otter.ExpiryWriting[string, profile](ttl)})
	for _, key := range w.keys {
		c.Set(key, w.value)
	}
	var load otter.Loader[string, profile] = otter.LoaderFunc[string, profile](func(context.Context, string) (profile, error) { return w.value, nil })
	loadMany := otter.BulkLoaderFunc[string, profile](w.loadMany)
	batch := w.values(w.batch(0))
	addSeat := func(p profile, _ bool) (profile, otter.ComputeOp) {
		p.Seats++
		return p, otter.WriteOp
	}
	hit := func(i int) { measure.Must(c.Get(ctx, w.key(i), load)) }
	addAndRemove := func(int) {
		_, added := c.SetIfAbsent("added", w.value)
		measure.Expect(added)
		c.Invalidate("added")
	}
	return calls{
		get: func(i int) {
			_, hit := c.GetIfPresent(w.key(i))
			measure.Expect(hit)
		},
		getMiss: func(int) {
			_, hit := c.GetIfPresent("absent")
			measure.Expect(!hit)
		},
		getMany: func(i int) {
			values := make(map[string]profile, w.batchSize)
			for _, key := range w.batch(i) {
				values[key], _ = c.GetIfPresent(key)
			}
		},
		remember:     hit,
		flexible:     hit,
		rememberMany: func(i int) { measure.Must(c.BulkGet(ctx, w.batch(i), loadMany)) },
		listKeys: func(int) {
			for key := range c.Keys() {
				_, present := c.GetEntryQuietly(key) // for the expiry, which Keys gives too
				measure.Expect(present)
			}
		},
		set: func(i int) { c.Set(w.key(i), w.value) },
		setMany: func(int) {
			for key, value := range batch {
				c.Set(key, value)
			}
		},
		addRefused:   func(i int) { c.SetIfAbsent(w.key(i), w.value) },
		addAndDelete: addAndRemove,
		setAndTake: func(int) {
			c.Set("taken", w.value)
			_, taken := c.Invalidate("taken")
			measure.Expect(taken)
		},
		touch:        func(i int) { c.SetExpiresAfter(w.key(i), ttl) },
		update:       func(i int) { c.Compute(w.key(i), addSeat) },
		increment:    func(int) { c.Compute("n", addSeat) },
		lock:         addAndRemove,
		rememberMiss: func(int) { measure.Must(c.Get(ctx, freshKey(), load)) },
	}
}

func freecacheCalls(w *workload) calls {
	c, key, buffer := freecache.NewCache(32<<20), []byte("raw"), make([]byte, 0, len(w.value.Notes))
	measure.Check(c.Set(key, []byte(w.value.Notes), int(ttl.Seconds())))
	return calls{getBytes: func(int) { measure.Must(c.GetWithBuf(key, buffer)) }}
}

func encode(p profile) []byte { return measure.Must(msgpack.Marshal(&p)) }

func decode(text string) (p profile) {
	measure.Check(msgpack.Unmarshal([]byte(text), &p))
	return p
}

// goRedisCalls is plain commands and MessagePack, as a user would write them.
// Its loads take no lease, so several callers may load one key.
func goRedisCalls(client *redis.Client, w *workload) calls {
	store := func(key string) { measure.Check(client.Set(ctx, key, encode(w.value), ttl).Err()) }
	storeMany := func(keys []string) {
		pipeline := client.Pipeline()
		for _, key := range keys {
			pipeline.Set(ctx, key, encode(w.value), ttl)
		}
		measure.Must(pipeline.Exec(ctx))
	}
	storeMany(w.keys)
	measure.Check(client.Set(ctx, "raw", w.value.Notes, ttl).Err())
	hit := func(i int) { decode(measure.Must(client.Get(ctx, w.key(i)).Result())) }
	miss := func(key string) { measure.Expect(errors.Is(client.Get(ctx, key).Err(), redis.Nil)) }
	hits := func(i int) {
		keys, values := w.batch(i), make(map[string]profile, w.batchSize)
		for k, text := range measure.Must(client.MGet(ctx, keys...).Result()) {
			values[keys[k]] = decode(text.(string))
		}
	}
	return calls{
		get: hit, remember: hit, flexible: hit,
		getMany: hits, rememberMany: hits,
		getMiss:    func(int) { miss("absent") },
		getBytes:   func(int) { measure.Must(client.Get(ctx, "raw").Bytes()) },
		listKeys:   func(int) { scanWithSizesAndTTLs(client) },
		set:        func(i int) { store(w.key(i)) },
		setMany:    func(int) { storeMany(w.batch(0)) },
		addRefused: func(i int) { measure.Expect(!measure.Must(client.SetNX(ctx, w.key(i), encode(w.value), ttl).Result())) },
		addAndDelete: func(int) {
			measure.Expect(measure.Must(client.SetNX(ctx, "added", encode(w.value), ttl).Result()))
			measure.Check(client.Del(ctx, "added").Err())
		},
		setAndTake: func(int) {
			store("taken")
			decode(measure.Must(client.GetDel(ctx, "taken").Result()))
		},
		touch:     func(i int) { measure.Expect(measure.Must(client.Expire(ctx, w.key(i), ttl).Result())) },
		update:    func(i int) { measure.Check(watchAndUpdate(client, w.key(i))) },
		increment: func(int) { measure.Check(client.Incr(ctx, "n").Err()) },
		rememberMiss: func(int) {
			key := freshKey()
			miss(key)
			store(key)
		},
	}
}

func scanWithSizesAndTTLs(client *redis.Client) {
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		keys, next, err := client.Scan(ctx, cursor, "*", 1000).Result()
		measure.Check(err)
		pipeline := client.Pipeline()
		for _, key := range keys {
			pipeline.StrLen(ctx, key)
			pipeline.PTTL(ctx, key)
		}
		measure.Must(pipeline.Exec(ctx))
		cursor = next
	}
}

func watchAndUpdate(client *redis.Client, key string) error {
	return client.Watch(ctx, func(tx *redis.Tx) error {
		p := decode(measure.Must(tx.Get(ctx, key).Result()))
		p.Seats++
		_, err := tx.TxPipelined(ctx, func(pipeline redis.Pipeliner) error { return pipeline.Set(ctx, key, encode(p), ttl).Err() })
		return err
	}, key)
}

func redislockCalls(client *redis.Client) calls {
	locks := redislock.New(client)
	obtainAndRelease := func(int) { measure.Check(measure.Must(locks.Obtain(ctx, "l", ttl, nil)).Release(ctx)) }
	return calls{lock: obtainAndRelease, withLock: obtainAndRelease}
}

// localTTL is how long tiered and its peer both keep a local copy. It outlasts
// the timing, whose turns are too short and far apart to keep copies in use.
const localTTL = time.Minute

// twoLevelCalls reads from a local level that no other host's write reaches.
func twoLevelCalls(client *redis.Client, w *workload) calls {
	c := cache.New(&cache.Options{Redis: client, LocalCache: cache.NewTinyLFU(10*len(w.keys), localTTL)})
	for _, key := range w.keys {
		measure.Check(c.Set(&cache.Item{Ctx: ctx, Key: key, Value: &w.value, TTL: ttl}))
	}
	measure.Check(c.Set(&cache.Item{Ctx: ctx, Key: "raw", Value: []byte(w.value.Notes), TTL: ttl}))
	read := func(key string) (p profile) {
		measure.Check(c.Get(ctx, key, &p))
		return p
	}
	hit := func(i int) { read(w.key(i)) }
	hits := func(i int) {
		values := make(map[string]profile, w.batchSize)
		for _, key := range w.batch(i) {
			values[key] = read(key)
		}
	}
	return calls{
		get: hit, remember: hit, flexible: hit,
		getMany: hits, rememberMany: hits,
		getBytes: func(int) {
			var raw []byte
			measure.Check(c.Get(ctx, "raw", &raw))
		},
	}
}
