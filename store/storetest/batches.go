package storetest

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/larder/larder"
)

// echo is a batch loader that gives each key but "unknown" as its own value.
type echo struct {
	mu    sync.Mutex
	calls [][]string
}

func (e *echo) load(_ context.Context, missing []string) (map[string]string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.calls = append(e.calls, slices.Clone(missing))
	values := map[string]string{"unasked": "v"}
	for _, key := range missing {
		values[key] = key
	}
	delete(values, "unknown")
	return values, nil
}

var batchTests = map[string]func(*rig){
	"GetManyReturnsWhatIsThere": func(r *rig) {
		r.must(larder.SetMany(r.ctx, r.cache, map[string]int{"{a}": 1, "b": 0}, time.Hour, larder.Tags("kept")))
		r.must(larder.SetMany(r.ctx, r.cache, map[string]int{"c": 3}, time.Hour, larder.Tags("gone")))
		r.must(larder.SetMany(r.ctx, r.cache, map[string]int{"d": 4}, time.Hour))
		r.must(r.cache.Invalidate(r.ctx, "gone"))
		for range 2 {
			got, err := larder.GetMany[int](r.ctx, r.cache, []string{"{a}", "b", "b", "c", "d", "absent"})
			r.must(err)
			equal(r, got, map[string]int{"{a}": 1, "b": 0, "d": 4})
		}
		_, err := larder.GetMany[bool](r.ctx, r.cache, []string{"d"})
		r.is(err, larder.ErrWrongType)
		none, err := larder.GetMany[int](r.ctx, r.cache, nil)
		r.must(err)
		equal(r, none, map[string]int{})
	},

	"RememberManyLoadsTheMissingInOneCall": func(r *rig) {
		r.set(r.cache, "a", "stored")
		var e echo
		for range 2 {
			got, err := larder.RememberMany(r.ctx, r.cache, []string{"a", "b", "c", "b", "unknown"}, time.Hour, e.load)
			r.must(err)
			equal(r, got, map[string]string{"a": "stored", "b": "b", "c": "c"})
		}
		equal(r, e.calls, [][]string{{"b", "c", "unknown"}, {"unknown"}})
		r.lacks(r.cache, "unasked")
	},

	"RememberManyLoadsItsOwnKeysBeforeItWaits": func(r *rig) {
		c, here, there := r.patient(), newStall(), newStall()
		remember(r.ctx, c, "here", here.load("1"))
		remember(r.ctx, r.patient(), "there", there.load("2"))
		receive(r, here.begun)
		receive(r, there.begun)
		got, err := larder.RememberMany(r.ctx, c, []string{"here", "there", "own"}, time.Hour,
			func(_ context.Context, missing []string) (map[string]string, error) {
				equal(r, missing, []string{"own"})
				close(here.resume)
				close(there.resume)
				return map[string]string{"own": "3"}, nil
			})
		r.must(err)
		equal(r, got, map[string]string{"here": "1", "there": "2", "own": "3"})
	},

	"OverlappingBatchesLoadEachKeyOnce": func(r *rig) {
		var e echo
		workers := []*larder.Cache{r.patient(), r.patient()}
		together(6, func(i int) {
			var keys []string
			for k := range 60 {
				keys = append(keys, strconv.Itoa((k*(1+i%2*6)+i*10)%60))
			}
			got, err := larder.RememberMany(r.ctx, workers[i%2], keys, time.Hour, e.load)
			r.is(err, nil)
			equal(r, len(got), 60)
		})
		equal(r, len(slices.Concat(e.calls...)), 60)
	},
}
