package local

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/coocood/freecache"

	"github.com/larder/larder"
	"github.com/larder/larder/bench/internal/measure"
	"github.com/larder/larder/store/shm"
)

// Growth measures tails, memory and the cost of opening, at sizes ten times apart.
func Growth() {
	measure.Table("Latency in a full table, with values of 8 B to 2 KB",
		"Size", "Call", "Median", "99.9th percentile", "Worst", "Target")
	for _, size := range []int{102 << 20, 1 << 30} {
		tails(size)
	}
	measure.Table("Memory and opening, with values of 1 KB",
		"Size", "Filled before the first eviction", "Target", "Go heap for the entries", "Go heap after typed reads of all", "First `Open`", "Later `Open`")
	for _, size := range []int64{32 << 20, 320 << 20} {
		footprint(size)
	}
	idle()
}

func tails(size int) {
	c, free, value := newShm(int64(size)), freecache.NewCache(size), randomBytes(2048)
	defer c.Close()
	buffer, entries := make([]byte, 0, len(value)), size/1024
	for _, call := range []struct {
		name   string
		writes bool
		do     func(key []byte, value []byte)
	}{
		{"`Set`", true, func(key, value []byte) { measure.Check(larder.Set(ctx, c, string(key), value, ttl)) }},
		{"freecache `Set`", true, func(key, value []byte) { measure.Check(free.Set(key, value, 3600)) }},
		{"`GetBytes`", false, func(key, _ []byte) { _, _, _ = c.GetBytes(ctx, string(key), buffer) }},
		{"freecache `Get`", false, func(key, _ []byte) { _, _ = free.GetWithBuf(key, buffer) }},
	} {
		// Keys come from four times as many as fit, so most writes evict.
		samples, key := make([]measure.Nanos, 1_000_000), make([]byte, 0, 32)
		warmUp := 0
		if call.writes {
			warmUp = 3 * entries
		}
		runtime.GC()
		for i := -warmUp; i < len(samples); i++ {
			key, value := strconv.AppendInt(key, 1e15+rand.Int64N(4*int64(entries)), 10), value[:8+rand.N(len(value)-8)]
			start := time.Now()
			call.do(key, value)
			samples[max(i, 0)] = measure.Since(start)
		}
		tail, verdict := measure.Quantile(samples, 0.999), ""
		if call.name == "`Set`" {
			verdict = measure.Verdict("99.9% under 50 µs", tail < 50e3)
		}
		measure.Row(mebibytes(int64(size)), call.name, measure.Quantile(samples, 0.5), tail, measure.Quantile(samples, 1), verdict)
	}
}

func mebibytes(n int64) string { return count(int(n>>20)) + " MiB" }

func heap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func footprint(size int64) {
	name, options := tableName(), shm.Options{Size: size}
	start := time.Now()
	c := openTable(name, options)
	defer c.Close()
	first := measure.Since(start)
	later := measure.Compare(1, measure.Each(func(int) { measure.Check(openTable(name, options).Close()) }))[0]

	value, before, entries := randomBytes(1024), heap(), 0
	key := func(i int) string { return fmt.Sprintf("k%015d", i) }
	for ; measure.Must(c.Stats(ctx)).Evictions == 0; entries++ {
		measure.Check(larder.Set(ctx, c, key(entries), value, ttl))
	}
	filled, forEntries := 100*float64((entries-1)*(16+len(value)))/float64(size), heap()-before
	for i := range entries {
		_, _, _ = larder.Get[string](ctx, c, key(i), larder.ReadOnly())
	}
	measure.Row(mebibytes(size), fmt.Sprintf("%.1f%%", filled), measure.Verdict("≥ 75%", filled >= 75),
		fmt.Sprintf("%.2f B each", float64(max(forEntries, 0))/float64(entries)), mebibytes(heap()-before), first, later)
}

func idle() {
	fmt.Printf("\nAn idle process with an open cache used %s of CPU in 2 s.\n", startChild("idle", tableName()).finish())
}

func idleChild(c *larder.Cache) {
	cpu := func() measure.Nanos {
		var usage syscall.Rusage
		measure.Check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return measure.Nanos(usage.Utime.Nano() + usage.Stime.Nano())
	}
	rememberHits(c, newKeys(100, 16, uniform), flatValue)(0, 1000)
	time.Sleep(500 * time.Millisecond)
	before := cpu()
	time.Sleep(2 * time.Second)
	fmt.Println(cpu() - before)
}
