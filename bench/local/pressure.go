package local

import (
	"strconv"
	"sync/atomic"

	"github.com/coocood/freecache"

	"github.com/larder/larder"
	"github.com/larder/larder/bench/internal/measure"
)

// Pressure times steady eviction and contention on one key.
func Pressure() {
	const size, seconds = 32 << 20, 3600
	c, free, value := newShm(size), freecache.NewCache(size), randomBytes(100)
	defer c.Close()
	measure.SpeedTable("Eviction and hot keys")

	var next atomic.Int64
	fresh := func(set func(key []byte)) measure.Loop {
		return func(_, n int) {
			key, first := make([]byte, 0, 32), next.Add(int64(n))-int64(n)
			for i := range int64(n) {
				set(strconv.AppendInt(key, 1e15+first+i, 10))
			}
		}
	}
	for _, value := range [][]byte{value[:8], randomBytes(1000), value} {
		loops := []measure.Loop{
			fresh(func(key []byte) { measure.Check(larder.Set(ctx, c, string(key), value, ttl)) }),
			fresh(func(key []byte) { measure.Check(free.Set(key, value, seconds)) }),
		}
		for _, loop := range loops {
			loop(0, 2_000_000)
		}
		t := measure.Compare(1, loops...)
		measure.SpeedRow("`Set` of a new key in a full table, "+count(len(value))+" B", t[0], "freecache", t[1], 0)
	}

	counters := newOtter[string, int64](10)
	t := measure.Compare(2, measure.Each(func(int) { measure.Must(c.Increment(ctx, "hot", 1, ttl)) }), otterCounter(counters))
	measure.SpeedRow("One hot counter, 2 goroutines", t[0], "otter `Compute`", t[1], 0)

	one := newKeys(1, 16, uniform)
	ours, theirs := larderRaw(c, one, value), freecacheRaw(size, one, value)
	t = measure.Compare(2, ours.set, theirs.set, ours.mixed, theirs.mixed)
	measure.SpeedRow("One hot key rewritten, 2 goroutines", t[0], "freecache", t[1], 0)
	measure.SpeedRow("One hot key, 90% reads, 2 goroutines", t[2], "freecache", t[3], 0)
}
