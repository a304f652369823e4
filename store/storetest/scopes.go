package storetest

import (
	"strconv"
	"time"

	"github.com/larder/larder"
)

var scopeTests = map[string]func(*rig){
	"ScopesNeverCollide": func(r *rig) {
		scopes := [][]string{{}, {""}, {"", ""}, {"a"}, {"a", "b"}, {"ab"}, {"a:b"}, {"a/b"}, {"a", ""}, {"\x01a"}, {"*"}, {"{a}"}}
		keys := []string{"k", "b:k", "a:k", "a/k", "\x01ak", ":k"}
		for i, parts := range scopes {
			for _, key := range keys {
				r.set(r.cache.Scope(parts...), key, strconv.Itoa(i)+key)
			}
		}
		for i, parts := range scopes {
			for _, key := range keys {
				holds(r, r.cache.Scope(parts...), key, strconv.Itoa(i)+key)
			}
			equal(r, len(r.keys(r.cache.Scope(parts...), "")), len(keys))
		}
		holds(r, r.cache.Scope("a").Scope("b"), "k", "4k")
	},

	"FlushTakesNestedScopesAndNoOthers": func(r *rig) {
		own, nested := r.cache.Scope("t", "1*"), r.cache.Scope("t", "1*", "x")
		others := []*larder.Cache{r.cache, r.cache.Scope("t"), r.cache.Scope("t", "1"), r.cache.Scope("t", "1*0"), r.cache.Scope("t", "10")}
		for _, c := range append(others, own, nested) {
			r.set(c, "k", "v")
			holds(r, c, "k", "v")
		}
		r.increment(own, "n", 1, 1)
		r.must(own.Flush(r.ctx))
		r.lacks(own, "k", "n")
		r.lacks(nested, "k")
		for _, c := range others {
			holds(r, c, "k", "v")
		}
	},

	"InvalidateTakesTaggedEntriesOfItsScope": func(r *rig) {
		scoped := r.cache.Scope("other")
		r.set(r.cache, "a", "v", larder.Tags("x"))
		r.set(r.cache, "both", "v", larder.Tags("x", "y"))
		r.set(r.cache, "b", "v", larder.Tags("y"))
		r.set(r.cache, "x", "v")
		r.set(scoped, "a", "v", larder.Tags("x"))
		holds(r, r.cache, "both", "v")
		r.must(r.patient().Invalidate(r.ctx, "x"))
		r.set(r.cache, "later", "v", larder.Tags("x")) // it must not revive the others
		r.lacks(r.cache, "a", "both")
		_, found, err := r.cache.GetBytes(r.ctx, "a", nil)
		r.must(err)
		equal(r, found, false)
		equal(r, r.keys(r.cache, ""), []string{"b", "later", "x"})
		holds(r, scoped, "a", "v")

		added, err := larder.Add(r.ctx, r.cache, "a", "new", time.Hour)
		r.must(err)
		equal(r, added, true)
	},

	"ATagLivesAsLongAsItsLongestEntry": func(r *rig) {
		tag := larder.Tags("t")
		r.must(larder.Set(r.ctx, r.cache, "brief", "v", 100*time.Millisecond, tag))
		r.set(r.cache, "long", "v", tag)
		r.must(larder.Set(r.ctx, r.cache, "brief", "v", 100*time.Millisecond, tag))
		time.Sleep(800 * time.Millisecond)
		holds(r, r.cache, "long", "v")
	},
}
