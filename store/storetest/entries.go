package storetest

import (
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/larder/larder"
)

var entryTests = map[string]func(*rig){
	"WorkersSeeEachOthersWrites": func(r *rig) {
		other := r.patient()
		r.lacks(other, "k")
		for _, v := range []string{"one", "two"} {
			r.set(r.cache, "k", v)
			holds(r, other, "k", v)
		}
		r.must(r.cache.Delete(r.ctx, "k", "absent"))
		r.lacks(other, "k")
	},

	"AnyBytesAreAKey": func(r *rig) {
		long := strings.Repeat("k", 199)
		keys := []string{long + "a", long + "b", strings.Repeat("k", 1024), "\x00", "\xff\xfe", "a b\r\n", "{a}b", "{}", "}{", "*", "a:b", ":", "!", "%", "\\"}
		for i, key := range keys {
			r.set(r.cache, key, strconv.Itoa(i))
		}
		for i, key := range keys {
			holds(r, r.cache, key, strconv.Itoa(i))
		}
		r.must(r.cache.Delete(r.ctx, keys...))
		r.lacks(r.cache, keys...)
	},

	"EmptyAndOverlongKeysAreRefused": func(r *rig) {
		for _, key := range []string{"", strings.Repeat("k", 1025)} {
			r.is(larder.Set(r.ctx, r.cache, key, 1, time.Hour), larder.ErrInvalidKey)
			_, _, err := larder.Get[int](r.ctx, r.cache, key)
			r.is(err, larder.ErrInvalidKey)
			_, _, err = r.cache.GetBytes(r.ctx, key, nil)
			r.is(err, larder.ErrInvalidKey)
			r.is(r.cache.Delete(r.ctx, key), larder.ErrInvalidKey)
		}
		r.set(r.cache.Scope("four"), strings.Repeat("k", 1020), "fits")
		r.is(larder.Set(r.ctx, r.cache.Scope("four"), strings.Repeat("k", 1021), 1, time.Hour), larder.ErrInvalidKey)
	},

	"ABareNumberIsNotATTL": func(r *rig) {
		err := larder.Set(r.ctx, r.cache, "k", 1, 300)
		if r.is(err, larder.ErrInvalidTTL); !strings.Contains(err.Error(), "300*time.Second") {
			r.Errorf("no suggestion in %q", err)
		}
		r.set(r.cache, "k", "v")
		holds(r, r.cache, "k", "v")
		for _, ttl := range []time.Duration{-time.Second, 0, time.Millisecond - 1} {
			_, err := larder.Remember(r.ctx, r.cache, "k", ttl, constant("v"))
			r.is(err, larder.ErrInvalidTTL)
		}
	},

	"NothingIsServedPastItsExpiry": func(r *rig) {
		const ttl = 150 * time.Millisecond
		r.must(larder.Set(r.ctx, r.cache, "forever", "v", larder.Forever))
		r.must(larder.Set(r.ctx, r.cache, "k", "v", ttl))
		latest := time.Now().Add(ttl + time.Millisecond) // Redis counts whole milliseconds
		for served := true; served; {
			start := time.Now()
			_, raw, err := r.cache.GetBytes(r.ctx, "k", nil)
			r.must(err)
			if served = r.has(r.cache, "k") || raw; served && start.After(latest) {
				r.Fatalf("served %v late", start.Sub(latest))
			}
		}
		holds(r, r.cache, "forever", "v")
	},

	"AddHasOneWinnerWhenAbsentAndWhenExpired": func(r *rig) {
		workers := []*larder.Cache{r.cache, r.patient()}
		r.must(larder.Set(r.ctx, r.cache, "expired", 0, time.Millisecond))
		r.awaitExpiry(r.cache, "expired")
		for _, key := range []string{"absent", "expired"} {
			var wins, winner atomic.Int64
			together(16, func(i int) {
				added, err := larder.Add(r.ctx, workers[i%2], key, i, time.Hour)
				if r.is(err, nil); added {
					wins.Add(1)
					winner.Store(int64(i))
				}
			})
			equal(r, wins.Load(), 1)
			holds(r, r.cache, key, winner.Load())
		}
	},

	"FlushLeavesNothing": func(r *rig) {
		values := map[string]int{}
		for i := range 5000 {
			values[strconv.Itoa(i)] = i
		}
		r.must(larder.SetMany(r.ctx, r.cache, values, time.Hour))
		holds(r, r.cache, "7", 7)
		r.must(r.cache.Flush(r.ctx))
		r.lacks(r.cache, "7")
		equal(r, r.keys(r.cache, ""), nil)
	},

	"AClosedCacheSaysSo": func(r *rig) {
		c := r.patient()
		r.set(c, "k", "v")
		holds(r, c, "k", "v")
		r.must(c.Scope("view").Close())
		holds(r, c, "k", "v")
		r.must(c.Close())
		_, _, getErr := larder.Get[string](r.ctx, c, "k")
		_, _, bytesErr := c.GetBytes(r.ctx, "k", nil)
		_, rememberErr := larder.Remember(r.ctx, c, "k", time.Hour, constant("v"))
		_, incrementErr := c.Increment(r.ctx, "n", 1, time.Hour)
		_, lockErr := c.Lock(r.ctx, "l", time.Hour)
		_, intervalErr := larder.Interval(c, "i", time.Hour, constant(1))
		for _, err := range []error{
			getErr, bytesErr, rememberErr, incrementErr, lockErr, intervalErr,
			larder.Set(r.ctx, c, "k", 1, time.Hour), c.Delete(r.ctx, "k"), c.Flush(r.ctx),
		} {
			r.is(err, larder.ErrClosed)
		}
	},
}
