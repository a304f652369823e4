package storetest

import (
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/larder/larder"
)

// take returns the value that it took, or "" if there was none.
func (t cacheTests) take(c *larder.Cache, key string) string {
	t.Helper()
	v, found, err := larder.Take[string](t.ctx, c, key)
	t.wantError(err, nil)
	wantEqual(t, found, v != "")
	return v
}

func (t cacheTests) touch(c *larder.Cache, key string, ttl time.Duration) bool {
	t.Helper()
	found, err := c.Touch(t.ctx, key, ttl)
	t.wantError(err, nil)
	return found
}

func addOne(old int, _ bool) (int, error) { return old + 1, nil }

func (t cacheTests) TestOneRacerTakesAValue() {
	workers := []*larder.Cache{t.cache, t.newWorker()}
	for round := range 25 {
		code := strconv.Itoa(round)
		t.set(t.cache, "k", code)
		wantValue(t, workers[1], "k", code) // a copy in a memo must not win too
		taken := make([]string, 6)
		concurrently(len(taken), func(i int) { taken[i] = t.take(workers[i%2], "k") })
		wantEqual(t, strings.Join(taken, ""), code)
		t.wantMiss(workers[1], "k")
	}
}

func (t cacheTests) TestTakeRemovesNoValueThatItDoesNotReturn() {
	other := t.newWorker()
	for range 50 {
		t.set(t.cache, "k", "first")
		var taken string
		concurrently(2, func(i int) {
			if i == 0 {
				taken = t.take(other, "k")
			} else {
				t.wantError(larder.Set(t.ctx, t.cache, "k", "second", time.Hour), nil)
			}
		})
		left := t.take(t.cache, "k")
		if outcome := taken + "," + left; outcome != "first,second" && outcome != "second," {
			t.Fatalf("it took %q and left %q", taken, left)
		}
	}
}

func (t cacheTests) TestTakeLeavesAValueThatItCannotRead() {
	t.set(t.cache, "k", "text")
	_, found, err := larder.Take[plan](t.ctx, t.cache, "k")
	t.wantError(err, larder.ErrWrongType)
	wantEqual(t, found, false)
	wantValue(t, t.cache, "k", "text")
}

func (t cacheTests) TestTakeEmptiesACounter() {
	t.wantSum(t.cache, "n", 5, 5)
	n, _, err := larder.Take[int64](t.ctx, t.cache, "n")
	t.must(err)
	wantEqual(t, n, 5)
	t.wantSum(t.cache, "n", 1, 1)
}

func (t cacheTests) TestAtomicCallsFindNoValueThatIsGone() {
	for name, remove := range map[string]func(key string){
		"deleted":     func(key string) { t.must(t.cache.Delete(t.ctx, key)) },
		"invalidated": func(string) { t.must(t.cache.Invalidate(t.ctx, "t")) },
		"expired": func(key string) {
			t.touch(t.cache, key, time.Millisecond)
			t.awaitExpiry(t.cache, key)
		},
	} {
		t.set(t.cache, name, "old", larder.Tags("t"))
		remove(name)
		wantEqual(t, t.touch(t.cache, name, time.Hour), false)
		t.wantMiss(t.cache, name)
		wantEqual(t, t.take(t.cache, name), "")

		t.set(t.cache, name, "old", larder.Tags("t"))
		remove(name)
		_, err := larder.Update(t.ctx, t.cache, name, time.Hour, func(old string, found bool) (string, error) {
			wantEqual(t, found, false)
			return old + "new", nil
		})
		t.must(err)
		wantValue(t, t.cache, name, "new")
	}
}

func (t cacheTests) TestRacingUpdatesAndIncrementsAllCount() {
	workers := []*larder.Cache{t.cache, t.newWorker()}
	concurrently(6, func(i int) {
		for range 40 {
			var err error
			if i < 4 {
				_, err = larder.Update(t.ctx, workers[i%2], "n", time.Hour, addOne)
			} else {
				_, err = workers[i%2].Increment(t.ctx, "n", 1, time.Hour)
			}
			t.wantError(err, nil)
		}
	})
	wantValue(t, t.cache, "n", 240)
}

func (t cacheTests) TestUpdateRunsAgainAfterAWriteDuringItsChange() {
	other := t.newWorker()
	for _, c := range []struct {
		write func() error
		want  string
	}{
		{func() error { return larder.Set(t.ctx, other, "k", "set", time.Hour) }, "set+"},
		{func() error { return other.Delete(t.ctx, "k") }, "+"},
		{func() error { return other.Flush(t.ctx) }, "+"},
		{func() error { return other.Invalidate(t.ctx, "t") }, "+"},
	} {
		t.set(t.cache, "k", "old", larder.Tags("t"))
		writeOnce := sync.OnceValue(c.write)
		got, err := larder.Update(t.ctx, t.cache, "k", time.Minute, func(old string, _ bool) (string, error) {
			return old + "+", writeOnce()
		}, larder.Tags("t"))
		wantEqual(t, result{got, err}, result{value: c.want})
		wantValue(t, other, "k", c.want)
		t.wantAbout(t.inspect(other, "k").TTL, time.Minute)
	}
}

func (t cacheTests) TestAnUpdateThatFailsWritesNothing() {
	t.must(larder.Set(t.ctx, t.cache, "k", samplePlan(), time.Hour))
	wantValue(t, t.cache, "k", samplePlan())
	_, err := larder.Update(t.ctx, t.cache, "k", time.Hour, func(old plan, _ bool) (plan, error) {
		old.Limits["users"]++
		return old, errOrigin
	}, larder.ReadOnly())
	t.wantError(err, errOrigin)
	_, err = larder.Update(t.ctx, t.cache, "k", time.Hour, addOne)
	t.wantError(err, larder.ErrWrongType)
	_, err = larder.Update(t.ctx, t.cache, "k", 0, func(plan, bool) (plan, error) { return plan{}, nil })
	t.wantError(err, larder.ErrInvalidTTL)
	wantValue(t, t.cache, "k", samplePlan())
}

func (t cacheTests) TestUpdateVoidsALoad() {
	t.wantLoadsVoidedBy(func(t cacheTests, c *larder.Cache) {
		_, err := larder.Update(t.ctx, c, "k", time.Hour, func(string, bool) (string, error) { return "v2", nil })
		t.must(err)
	})
}

func (t cacheTests) TestUpdateKeepsTheTagsAndThePinUnlessItGivesTags() {
	update := func(key string, opts ...larder.Option) {
		t.must(larder.Set(t.ctx, t.cache, key, 1, time.Minute, larder.Tags("old"), larder.Pinned()))
		_, err := larder.Update(t.ctx, t.cache, key, time.Hour, addOne, opts...)
		t.must(err)
		wantEqual(t, t.inspect(t.cache, key).Pinned, true)
	}
	update("kept")
	update("retagged", larder.Tags("new"))
	update("from the value", larder.TagsFrom(func(int) []string { return nil }))
	t.must(t.cache.Invalidate(t.ctx, "old"))
	t.wantMiss(t.cache, "kept")
	wantValue(t, t.cache, "retagged", 2)
	wantValue(t, t.cache, "from the value", 2)

	// An entry that was invalidated passes nothing on.
	_, err := larder.Update(t.ctx, t.cache, "kept", time.Hour, addOne)
	t.must(err)
	wantEqual(t, t.inspect(t.cache, "kept").Pinned, false)
	t.must(t.cache.Invalidate(t.ctx, "old"))
	wantValue(t, t.cache, "kept", 1)
}

func (t cacheTests) TestTouchMovesTheEndEitherWay() {
	other := t.newWorker()
	t.set(t.cache, "k", "v", larder.Tags("t"))
	for _, ttl := range []time.Duration{time.Minute, 2 * time.Hour} {
		wantEqual(t, t.touch(t.cache, "k", ttl), true)
		t.wantAbout(t.inspect(other, "k").TTL, ttl)
	}
	t.touch(t.cache, "k", larder.Forever)
	wantEqual(t, t.inspect(other, "k").TTL, larder.Forever)
	_, err := t.cache.Touch(t.ctx, "k", 0)
	t.wantError(err, larder.ErrInvalidTTL)

	wantValue(t, other, "k", "v") // its memo must learn of the earlier end
	t.touch(t.cache, "k", time.Millisecond)
	t.awaitExpiry(other, "k")
}

func (t cacheTests) TestTouchNeverRevivesADeletedEntry() {
	other := t.newWorker()
	for range 50 {
		t.set(t.cache, "session", "v")
		concurrently(2, func(i int) {
			if i == 0 {
				t.touch(other, "session", 2*time.Hour)
			} else {
				t.wantError(t.cache.Delete(t.ctx, "session"), nil)
			}
		})
		t.wantMiss(other, "session")
	}
}

func (t cacheTests) TestPinnedAppliesToSetAddAndUpdate() {
	t.set(t.cache, "set", "v", larder.Pinned())
	t.must(larder.Set(t.ctx, t.cache, "bytes", []byte("v"), time.Hour, larder.Pinned()))
	_, err := larder.Add(t.ctx, t.cache, "added", "v", time.Hour, larder.Pinned())
	t.must(err)
	_, err = larder.Update(t.ctx, t.cache, "updated", time.Hour, addOne, larder.Pinned())
	t.must(err)
	for _, key := range []string{"set", "bytes", "added", "updated"} {
		t.touch(t.cache, key, time.Minute)
		wantEqual(t, t.inspect(t.cache, key).Pinned, true)
	}
	t.set(t.cache, "set", "v")
	wantEqual(t, t.inspect(t.cache, "set").Pinned, false)
}
