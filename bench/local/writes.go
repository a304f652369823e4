package local

import (
	"time"

	"github.com/coocood/freecache"

	"github.com/larder/larder"
	"github.com/larder/larder/bench/internal/measure"
)

// Writes times Set on keys like an application's, and its slowest calls.
func Writes() {
	const size = 32 << 20
	k, value := keysNamed(10_000, zipf, realKey), randomBytes(100)
	ours, free := larderRaw(newShm(size), k, value), freecacheRaw(size, k, value)
	defer ours.close()
	measure.SpeedTable("`Set` of 100 bytes, on keys of 20 to 40 bytes")
	for goroutines := 1; goroutines <= 2; goroutines++ {
		t := measure.Compare(goroutines, ours.set, free.set)
		measure.SpeedRow(k.label+by(goroutines), t[0], "freecache", t[1], setTarget(goroutines))
	}

	measure.CostTable("The 99.9th percentile of `Set` of a new key in a full table")
	slowestSets("Nothing is read", 0)
	slowestSets("Every second key is read back", 2)
	slowestSets("Every key is read back", 1)
}

func setTarget(goroutines int) float64 {
	if goroutines == 1 {
		return 1.5
	}
	return 1.2
}

// slowestSets reads back one key in readEvery, if that is not 0. Eviction has to
// look further when entries have been read.
func slowestSets(label string, readEvery int) {
	const size = 32 << 20
	c, free := newShm(size), freecache.NewCache(size)
	defer c.Close()
	k, value, buffer := keysNamed(2_000_000, uniform, realKey), randomBytes(100), make([]byte, 0, 100)
	tail := func(set, get func(i int)) func() measure.Nanos {
		next, times := 0, make([]measure.Nanos, 200_000)
		measurement := func() measure.Nanos {
			for i := range times {
				start := time.Now()
				set(next)
				times[i] = measure.Since(start)
				if readEvery > 0 && next%readEvery == 0 {
					get(next)
				}
				next = (next + 1) % len(k.strings)
			}
			return measure.Quantile(times, 0.999)
		}
		measurement() // two rounds fill the cache
		measurement()
		return measurement
	}
	t := measure.Alternate(7, tail(
		func(i int) { measure.Check(larder.Set(ctx, c, k.strings[i], value, ttl)) },
		func(i int) { _, _, _ = c.GetBytes(ctx, k.strings[i], buffer) },
	), tail(
		func(i int) { measure.Check(free.Set(k.bytes[i], value, int(ttl.Seconds()))) },
		func(i int) { _, _ = free.GetWithBuf(k.bytes[i], buffer) },
	))
	measure.CostRow(label, t[0], "freecache", t[1], 3)
}
