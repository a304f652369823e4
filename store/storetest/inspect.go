package storetest

import (
	"slices"
	"time"

	"github.com/larder/larder"
)

func (r *rig) keys(c *larder.Cache, prefix string) []string {
	r.Helper()
	var keys []string
	for info, err := range c.Keys(r.ctx, prefix) {
		r.must(err)
		keys = append(keys, info.Key)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (r *rig) inspect(c *larder.Cache, key string) larder.Inspection {
	r.Helper()
	e, found, err := c.Inspect(r.ctx, key)
	if err != nil || !found {
		r.Fatalf("inspect %q: found %v, error %v", key, found, err)
	}
	return e
}

var inspectTests = map[string]func(*rig){
	"KeysListsOnlyUsersEntries": func(r *rig) {
		for _, key := range []string{"a*", "a*1", "ab", "b"} {
			r.set(r.cache, key, "v", larder.Tags("t"))
		}
		r.lock(r.cache, time.Hour)
		s := newStall()
		remember(r.ctx, r.cache, "loading", s.load("v"))
		receive(r, s.begun)
		equal(r, r.keys(r.cache, ""), []string{"a*", "a*1", "ab", "b"})
		equal(r, r.keys(r.cache, "a*"), []string{"a*", "a*1"})
	},

	"InspectDescribesAndDoesNotCount": func(r *rig) {
		r.must(larder.Set(r.ctx, r.cache, "map", map[string]int{"a": 1}, time.Hour, larder.Tags("t")))
		r.must(larder.Set(r.ctx, r.cache, "text", `a"b`, larder.Forever))
		e := r.inspect(r.cache, "map")
		if e.JSON != `{"a":1}` || e.Size != 7 || e.Age > patience || e.TTL > time.Hour || e.TTL < time.Hour-patience || !slices.Equal(e.Tags, []string{"t"}) {
			r.Errorf("got %+v", e)
		}
		if e = r.inspect(r.cache, "text"); e.JSON != `"a\"b"` || e.Format != "string" || e.TTL != larder.Forever {
			r.Errorf("got %+v", e)
		}
		s := r.stats(r.cache)
		equal(r, s.Hits+s.Misses, 0)
	},

	"StatsCountsWhatHappened": func(r *rig) {
		for range 3 {
			_, err := larder.Remember(r.ctx, r.cache, "k", time.Hour, constant(1))
			r.must(err)
		}
		r.lacks(r.cache, "absent")
		r.set(r.cache, "other", "v")
		r.is(r.cache.Delete(r.ctx, ""), larder.ErrInvalidKey)
		s := r.stats(r.cache)
		equal(r, []uint64{s.Hits, s.Misses, s.Loads, s.Writes, s.Errors}, []uint64{2, 2, 1, 1, 1})
	},

	"AnyWorkerCanListTheIntervals": func(r *rig) {
		interval(r, r.patient().Scope("s"), "k", time.Hour, constant(1))
		r.eventually("it has run", func() bool { return r.has(r.cache.Scope("s"), "k") })
		all, err := r.cache.Intervals(r.ctx)
		if r.must(err); len(all) != 1 || all[0].Every != time.Hour || all[0].Scope[0] != "s" || time.Since(all[0].LastRun) > patience {
			r.Errorf("got %+v", all)
		}
	},
}
