package local

import (
	"fmt"
	"testing"

	"github.com/larder/larder/bench/internal/measure"
)

// Headline times the hit and write paths on 10,000 Zipf keys.
func Headline() {
	const size = 32 << 20
	k, value := standardKeys(), randomBytes(100)
	shared, private := newShm(size), newMemory(10_000)
	defer shared.Close()
	defer private.Close()
	hits := []measure.Loop{rememberHits(shared, k, flatValue), rememberHits(private, k, flatValue), otterHits(k, flatValue)}
	ours, free, fast := larderRaw(newShm(size), k, value), freecacheRaw(size, k, value), fastcacheRaw(size, k, value)
	defer ours.close()
	defer fast.close()

	measure.SpeedTable("Hits and writes")
	for goroutines := 1; goroutines <= 2; goroutines++ {
		suffix := by(goroutines)
		t := measure.Compare(goroutines, hits...)
		measure.SpeedRow("`Remember` hit, shm"+suffix, t[0], "otter", t[2], 3)
		measure.SpeedRow("`Remember` hit, memory"+suffix, t[1], "otter", t[2], 3)
		t = measure.Compare(goroutines, ours.get, free.get, fast.get)
		measure.SpeedRow("`GetBytes`"+suffix, t[0], "freecache", t[1], 3)
		measure.SpeedRow("`GetBytes`"+suffix, t[0], "fastcache", t[2], 1.5)
		t = measure.Compare(goroutines, ours.set, free.set)
		measure.SpeedRow("`Set`"+suffix, t[0], "freecache", t[1], setTarget(goroutines))
	}
	t := measure.Compare(2, ours.mixed, fast.mixed)
	measure.SpeedRow("90% reads, 10% writes, 2 goroutines", t[0], "fastcache", t[1], 2)

	scoped := rememberHits(shared.Scope("tenant", "42"), k, flatValue)
	counter := func(from, n int) {
		for i := range n {
			measure.Must(private.Increment(ctx, k.strings[(from+i)%1000], 1, ttl))
		}
	}
	measure.CostTable("Counters and scopes")
	t = measure.Compare(1, scoped, hits[0])
	measure.CostRow("Hit in a retained `Scope`", t[0], "a plain hit", t[1], 1.2)
	measure.Check(private.Flush(ctx))
	plain := larderRaw(newMemory(10_000), newKeys(1000, 16, uniform), value[:8])
	defer plain.close()
	t = measure.Compare(1, counter, plain.set)
	measure.CostRow("`Increment`", t[0], "`Set` of 8 bytes", t[1], 2)
	fmt.Printf("\nAllocations for a hit: %g plain, %g in a scope.\n",
		testing.AllocsPerRun(10_000, func() { hits[0](0, 1) }), testing.AllocsPerRun(10_000, func() { scoped(0, 1) }))
}
