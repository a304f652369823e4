package storetest

import (
	"slices"
	"strings"
	"time"

	"github.com/larder/larder"
)

func (t cacheTests) keys(c *larder.Cache, prefix string) []string {
	t.Helper()
	var keys []string
	for info, err := range c.Keys(t.ctx, prefix) {
		t.must(err)
		keys = append(keys, info.Key)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (t cacheTests) inspect(c *larder.Cache, key string) larder.Inspection {
	t.Helper()
	e, found, err := c.Inspect(t.ctx, key)
	if err != nil || !found {
		t.Fatalf("inspect %q: found %v, error %v", key, found, err)
	}
	return e
}

func (t cacheTests) TestKeysListsOnlyUsersEntries() {
	for _, key := range []string{"a*", "a*1", "ab", "b"} {
		t.set(t.cache, key, "v", larder.Tags("t"))
	}
	t.lock(t.cache, time.Hour)
	paused := newPausedLoader()
	goRemember(t.ctx, t.cache, "loading", paused.load("v"))
	receive(t, paused.started)
	wantEqual(t, t.keys(t.cache, ""), []string{"a*", "a*1", "ab", "b"})
	wantEqual(t, t.keys(t.cache, "a*"), []string{"a*", "a*1"})
}

func (t cacheTests) TestInspectDescribesAndDoesNotCount() {
	t.must(larder.Set(t.ctx, t.cache, "map", map[string]int{"a": 1}, time.Hour, larder.Tags("t")))
	t.must(larder.Set(t.ctx, t.cache, "text", `a"b`, larder.Forever))
	e := t.inspect(t.cache, "map")
	if e.JSON != `{"a":1}` || e.Size == 0 || e.Age > patience || e.TTL > time.Hour || e.TTL < time.Hour-patience || !slices.Equal(e.Tags, []string{"t"}) {
		t.Errorf("got %+v", e)
	}
	e = t.inspect(t.cache, "text")
	if e.JSON != `"a\"b"` || e.Format != "string" || e.Size != 3 || e.TTL != larder.Forever {
		t.Errorf("got %+v", e)
	}
	s := t.stats(t.cache)
	wantEqual(t, s.Hits+s.Misses, 0)
}

func (t cacheTests) TestStatsCountsWhatHappened() {
	for range 3 {
		_, err := larder.Remember(t.ctx, t.cache, "k", time.Hour, constant(1))
		t.must(err)
	}
	t.wantMiss(t.cache, "absent")
	t.set(t.cache, "other", "v")
	t.wantError(t.cache.Delete(t.ctx, ""), larder.ErrInvalidKey)
	s := t.stats(t.cache)
	wantEqual(t, []uint64{s.Hits, s.Misses, s.Loads, s.Writes, s.Errors}, []uint64{2, 2, 1, 1, 1})
}

func (t cacheTests) TestAnyWorkerCanListTheIntervals() {
	startInterval(t, t.newWorker().Scope("s"), "k", time.Hour, constant(1))
	t.eventually("it has run", func() bool { return t.has(t.cache.Scope("s"), "k") })
	all, err := t.cache.Intervals(t.ctx)
	t.must(err)
	if len(all) != 1 || all[0].Every != time.Hour || all[0].Scope[0] != "s" || time.Since(all[0].LastRun) > patience {
		t.Errorf("got %+v", all)
	}
}

func (t cacheTests) TestAllKeysListsNestedScopes() {
	outer := t.cache.Scope("a")
	inner := outer.Scope("b")
	for _, c := range []*larder.Cache{t.cache, outer, inner, t.cache.Scope("ab")} {
		t.set(c, "key", "v", larder.Tags("t"))
		t.set(c, "key invalidated", "v", larder.Tags("gone"))
		t.set(c, "other", "v")
	}
	t.must(inner.Invalidate(t.ctx, "gone")) // it spares the outer scope's tag of that name
	listed := map[string]bool{}
	for info, err := range outer.AllKeys(t.ctx, "key") {
		t.must(err)
		listed[strings.Join(append(info.Scope, info.Key), "/")] = true
	}
	wantEqual(t, listed, map[string]bool{"a/key": true, "a/key invalidated": true, "a/b/key": true})
}
