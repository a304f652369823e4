package local

import (
	"context"
	"time"

	"github.com/VictoriaMetrics/fastcache"
	theine "github.com/Yiling-J/theine-go"
	"github.com/allegro/bigcache/v3"
	"github.com/coocood/freecache"
	"github.com/dgraph-io/ristretto/v2"
	"github.com/maypok86/otter/v2"

	"github.com/larder/larder"
	"github.com/larder/larder/bench/internal/measure"
)

// Each contender has a loop of its own, so that no indirect call is timed, and
// is called in the fastest way that it offers.

// rawCache is a filled cache of bytes. mixed does one write in ten operations.
type rawCache struct {
	get, set, mixed measure.Loop
	close           func()
}

// reader makes a Loop whose buffer is reused but is each goroutine's own.
func reader(size int, loop func(from, n int, buffer []byte)) measure.Loop {
	return func(from, n int) { loop(from, n, make([]byte, 0, size)) }
}

func larderRaw(c *larder.Cache, k *keys, value []byte) rawCache {
	fill(c, k, value)
	get := func(from, n int, buffer []byte) {
		for i := range n {
			_, found, _ := c.GetBytes(ctx, k.str(from+i), buffer)
			measure.Expect(found)
		}
	}
	set := func(from, n int) {
		for i := range n {
			measure.Check(larder.Set(ctx, c, k.str(from+i), value, ttl))
		}
	}
	return newRaw(len(value), get, set, func() { _ = c.Close() })
}

func newRaw(size int, get func(from, n int, buffer []byte), set measure.Loop, closer func()) rawCache {
	return rawCache{get: reader(size, get), set: set, close: closer, mixed: reader(size, func(from, n int, buffer []byte) {
		for i := 0; i < n; i += 10 {
			set(from+i, 1)
			get(from+i+1, 9, buffer)
		}
	})}
}

func freecacheRaw(size int, k *keys, value []byte) rawCache {
	c := freecache.NewCache(max(size, 2048*len(value))) // it refuses a value over a 1,024th of its size
	for _, key := range k.bytes {
		measure.Check(c.Set(key, value, int(ttl.Seconds())))
	}
	get := func(from, n int, buffer []byte) {
		for i := range n {
			_, _ = c.GetWithBuf(k.raw(from+i), buffer)
		}
	}
	set := func(from, n int) {
		for i := range n {
			measure.Check(c.Set(k.raw(from+i), value, int(ttl.Seconds())))
		}
	}
	return newRaw(len(value), get, set, func() {})
}

// fastcache and bigcache append each write to a ring, and so lose keys under
// a run of writes. Reads are timed before writes.

func fastcacheRaw(size int, k *keys, value []byte) rawCache {
	c := fastcache.New(size)
	put, take := c.Set, c.Get
	if len(value) >= 60<<10 {
		put, take = c.SetBig, c.GetBig
	}
	for _, key := range k.bytes {
		put(key, value)
	}
	get := func(from, n int, buffer []byte) {
		for i := range n {
			take(buffer, k.raw(from+i))
		}
	}
	set := func(from, n int) {
		for i := range n {
			put(k.raw(from+i), value)
		}
	}
	return newRaw(len(value), get, set, c.Reset)
}

func bigcacheRaw(size int, k *keys, value []byte) rawCache {
	config := bigcache.DefaultConfig(ttl)
	config.Shards, config.HardMaxCacheSize, config.Verbose, config.CleanWindow = 64, size>>20, false, 0
	config.MaxEntriesInWindow, config.MaxEntrySize = len(k.strings), len(value)+len(k.strings[0])+32
	c := measure.Must(bigcache.New(ctx, config))
	for _, key := range k.strings {
		measure.Check(c.Set(key, value))
	}
	get := func(from, n int, _ []byte) {
		for i := range n {
			_, _ = c.Get(k.str(from + i))
		}
	}
	set := func(from, n int) {
		for i := range n {
			measure.Check(c.Set(k.str(from+i), value))
		}
	}
	return newRaw(0, get, set, func() { _ = c.Close() })
}

func constant[V any](v V) func(context.Context) (V, error) {
	return func(context.Context) (V, error) { return v, nil }
}

func rememberHits[V any](c *larder.Cache, k *keys, v V, opts ...larder.Option) measure.Loop {
	load := constant(v)
	for _, key := range k.strings {
		measure.Must(larder.Remember(ctx, c, key, ttl, load, opts...))
	}
	return func(from, n int) {
		for i := range n {
			_, err := larder.Remember(ctx, c, k.str(from+i), ttl, load, opts...)
			measure.Check(err)
		}
	}
}

func newOtter[K comparable, V any](entries int) *otter.Cache[K, V] {
	return otter.Must(&otter.Options[K, V]{MaximumSize: entries, ExpiryCalculator: otter.ExpiryWriting[K, V](ttl)})
}

func otterHits[V any](k *keys, v V) measure.Loop {
	c := newOtter[string, V](2 * len(k.strings))
	var load otter.Loader[string, V] = otter.LoaderFunc[string, V](func(context.Context, string) (V, error) { return v, nil })
	for _, key := range k.strings {
		measure.Must(c.Get(ctx, key, load))
	}
	return func(from, n int) {
		for i := range n {
			_, err := c.Get(ctx, k.str(from+i), load)
			measure.Check(err)
		}
	}
}

func theineHits[V any](k *keys, v V) (measure.Loop, func()) {
	c := measure.Must(theine.NewBuilder[string, V](int64(2 * len(k.strings))).Build())
	for _, key := range k.strings {
		c.SetWithTTL(key, v, 1, ttl)
	}
	return func(from, n int) {
		for i := range n {
			c.Get(k.str(from + i))
		}
	}, c.Close
}

func ristrettoHits[V any](k *keys, v V) (measure.Loop, func()) {
	entries := int64(2 * len(k.strings))
	c := measure.Must(ristretto.NewCache(&ristretto.Config[string, V]{NumCounters: 10 * entries, MaxCost: entries, BufferItems: 64, IgnoreInternalCost: true}))
	for _, key := range k.strings {
		for !c.SetWithTTL(key, v, 1, ttl) {
			time.Sleep(time.Millisecond)
		}
	}
	c.Wait()
	return func(from, n int) {
		for i := range n {
			c.Get(k.str(from + i))
		}
	}, c.Close
}

func otterCounter(c *otter.Cache[string, int64]) measure.Loop {
	return measure.Each(func(int) {
		c.Compute("hot", func(n int64, _ bool) (int64, otter.ComputeOp) { return n + 1, otter.WriteOp })
	})
}
