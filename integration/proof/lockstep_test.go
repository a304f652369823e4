//go:build linux && crashtest

package proof

import (
	"runtime"
	"testing"

	"github.com/larder/larder/internal/table"
	"github.com/larder/larder/store"
)

// inLockstep runs n calls of f, which take turns at each step.
func inLockstep(n int, f func(i int)) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	table.OnCrashPoint = runtime.Gosched
	defer func() { table.OnCrashPoint = nil }()
	together(n, f)
}

// Each writer gathers pages under its shard's lock, and there are enough for
// only one at a time.
func TestLargeWritesInTwoShardsDoNotWaitForEachOther(t *testing.T) {
	c := open(t, inTempDir(t, twoShards))
	names := []string{c.neighbours(1, inFirstShard)[0], c.neighbours(1, inSecondShard)[0]}
	write := func(i int) { c.writing(names[i], twoShards.Bytes)() }
	together(2, write)
	ballast := store.Item{Value: make([]byte, 800<<10), Pinned: true}
	must(c.store.Set(ctx, store.Key{Name: "ballast"}, store.Write{Item: ballast, TTL: store.Forever}))
	cache{c.Scope("small"), c.store}.fill(280, pageValue)
	inLockstep(2, write)
	equal(t, "one or both are there", c.getSealed(names[0]) || c.getSealed(names[1]), true)
}
