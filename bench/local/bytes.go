package local

import (
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/larder/larder/bench/internal/measure"
)

// Bytes times GetBytes and Set across numbers of keys and sizes.
func Bytes() {
	measure.Table("Bytes, against the better of freecache and bigcache",
		"Input", "Call", "Larder", "freecache", "bigcache", "fastcache (no ttl)", "Speed-up", "Target")
	for _, in := range []struct {
		keys, keyBytes, valueBytes int
		order                      distribution
	}{
		{100, 16, 100, uniform}, {10_000, 16, 100, uniform}, {1_000_000, 16, 100, zipf}, {1_000_000, 16, 100, uniform},
		{10_000, 8, 8, zipf}, {10_000, 500, 100, zipf}, {10_000, 16, 1 << 10, zipf}, {10_000, 16, 16 << 10, uniform},
		{100, 16, 16 << 10, zipf}, {1000, 16, 128 << 10, zipf}, {100, 16, 1 << 20, uniform},
	} {
		k, value := newKeys(in.keys, in.keyBytes, in.order), randomBytes(in.valueBytes)
		size := max(32<<20, 3*in.keys*(in.keyBytes+in.valueBytes), 512*in.valueBytes)
		caches := []rawCache{larderRaw(newShm(int64(size)), k, value), freecacheRaw(size, k, value), bigcacheRaw(size, k, value), fastcacheRaw(size, k, value)}
		var gets, sets []measure.Loop
		for _, c := range caches {
			gets, sets = append(gets, c.get), append(sets, c.set)
		}
		for i, loops := range [][]measure.Loop{gets, sets} {
			t := measure.Compare(1, loops...)
			speedup := measure.Over(slices.Min(t[1:3]), t[0])
			measure.Row(fmt.Sprintf("%s of %d B, values of %s B", k.label, in.keyBytes, count(in.valueBytes)),
				[]string{"`GetBytes`", "`Set`"}[i], t[0], t[1], t[2], t[3], speedup, speedup.AtLeast(1))
		}
		for _, c := range caches {
			c.close()
		}
		debug.FreeOSMemory()
	}
}
