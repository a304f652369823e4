//go:build linux

package proof

import (
	"errors"
	"fmt"
	"testing"

	"github.com/larder/larder"
	"github.com/larder/larder/store/shm"
)

type filling struct{ Keys, Size int }

var fillUp = define("fill", func(f filling) bool {
	own.fill(f.Keys, f.Size)
	return true
})

// filled returns a table that another process has filled.
func filled(t *testing.T, o shm.Options, f filling) cache {
	o = inTempDir(t, o)
	c := open(t, o)
	fillUp.call(spawn(t, 1, o)[0], f)
	return c
}

func paddedKey(length, i int) string { return fmt.Sprintf("%0*d", length, i) }

var fillRowsTwice = define("fill rows", func(keyLength int) bool {
	for i := range 2000 {
		name := paddedKey(keyLength, i%1000)
		own.put(name, sealed(name, 10_000, uint64(i)))
	}
	return true
})

func TestRowsValuesOfBytesEachAllFit(t *testing.T) {
	for _, keyLength := range []int{4, 1024} {
		o := inTempDir(t, shm.Options{Rows: 1000, Bytes: 10_000})
		c := open(t, o)
		fillRowsTwice.call(spawn(t, 1, o)[0], keyLength)
		err := larder.Set(ctx, c.Cache, paddedKey(keyLength, 1000), make([]byte, 10_001), larder.Forever)
		equal(t, "a byte more is too large", errors.Is(err, larder.ErrValueTooLarge), true)
		for i := range 1001 {
			equal(t, fmt.Sprint("found ", i), c.getSealed(paddedKey(keyLength, i)), i < 1000)
		}
	}
}

func TestFlushLeavesNoneOfTenThousandKeys(t *testing.T) {
	c := filled(t, shm.Options{}, filling{10_000, 50})
	equal(t, "keys before", c.count(10_000), 10_000)
	check(c.Flush(ctx))
	equal(t, "keys after", c.count(10_000), 0)
	equal(t, "bytes used", c.stats().BytesUsed, 0)
}

func TestTheDefaultSizeHoldsManySmallValuesAndFiveLargest(t *testing.T) {
	c := filled(t, shm.Options{}, filling{100_000, 50})
	large := cache{c.Scope("large"), c.store}
	large.fill(5, 1<<20)
	equal(t, "small values", c.count(100_000), 100_000)
	equal(t, "large values", large.count(5), 5)
}

func TestATableFullOfTinyValuesTakesLargeOnes(t *testing.T) {
	c := filled(t, shm.Options{Size: 8 << 20}, filling{70_000, 20})
	equal(t, "full", c.stats().Evictions > 0, true)
	for i := range 200 {
		name := "large " + key(i)
		c.put(name, sealed(name, 100_000, 1))
		equal(t, "found "+name, c.getSealed(name), true)
	}
}

func TestSizesThatAreGoneKeepNoMemory(t *testing.T) {
	c := open(t, inTempDir(t, oneShard))
	fresh := c.capacity()
	check(c.Flush(ctx))
	for size := 8; size < 1000; size += 64 {
		c.fill(1, size)
	}
	c.hasCapacity(t, fresh)
}
