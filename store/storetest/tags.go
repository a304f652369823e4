package storetest

import (
	"time"

	"github.com/larder/larder"
)

func (t cacheTests) TestInvalidateTakesTaggedEntriesOfItsScope() {
	scoped := t.cache.Scope("other")
	t.set(t.cache, "a", "v", larder.Tags("x"))
	t.set(t.cache, "both", "v", larder.Tags("x", "y"))
	t.set(t.cache, "b", "v", larder.Tags("y"))
	t.set(t.cache, "x", "v")
	t.set(scoped, "a", "v", larder.Tags("x"))
	wantValue(t, t.cache, "both", "v")
	t.must(t.newWorker().Invalidate(t.ctx, "x"))
	t.set(t.cache, "later", "v", larder.Tags("x")) // it must not revive the others
	t.wantMiss(t.cache, "a", "both")
	_, found, err := t.cache.GetBytes(t.ctx, "a", nil)
	t.must(err)
	wantEqual(t, found, false)
	wantEqual(t, t.keys(t.cache, ""), []string{"b", "later", "x"})
	wantValue(t, scoped, "a", "v")

	added, err := larder.Add(t.ctx, t.cache, "a", "new", time.Hour)
	t.must(err)
	wantEqual(t, added, true)
}

func (t cacheTests) TestATagLivesAsLongAsItsLongestEntry() {
	tag := larder.Tags("t")
	t.must(larder.Set(t.ctx, t.cache, "brief", "v", 100*time.Millisecond, tag))
	t.set(t.cache, "long", "v", tag)
	t.must(larder.Set(t.ctx, t.cache, "brief", "v", 100*time.Millisecond, tag))
	time.Sleep(800 * time.Millisecond)
	wantValue(t, t.cache, "long", "v")
}
