package memory_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/internal/direct"
	"github.com/larder/larder/store/memory"
)

func open(t *testing.T, o memory.Options) *larder.Cache {
	t.Helper()
	s, err := memory.New(o)
	if err != nil {
		t.Fatal(err)
	}
	return over(t, s)
}

// over makes a cache, and checks and closes its store when the test ends.
func over(t *testing.T, s *memory.Store) *larder.Cache {
	t.Helper()
	c, err := larder.New(s, larder.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(direct.Table(s).Check(), c.Close()); err != nil {
			t.Error(err)
		}
	})
	return c
}

func set(t *testing.T, c *larder.Cache, key string, size int, ttl time.Duration) {
	t.Helper()
	if err := larder.Set(t.Context(), c, key, make([]byte, size), ttl); err != nil {
		t.Fatal(err)
	}
}

func has(t *testing.T, c *larder.Cache, key string) bool {
	t.Helper()
	_, found, err := c.GetBytes(t.Context(), key, nil)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func stats(t *testing.T, c *larder.Cache) larder.Stats {
	t.Helper()
	s, err := c.Stats(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestTheDefaultHoldsExactlyTenThousandItems(t *testing.T) {
	c := open(t, memory.Options{})
	for i := range 30_000 {
		set(t, c, strconv.Itoa(i), 10, time.Hour)
		if !has(t, c, strconv.Itoa(i)) {
			t.Fatalf("key %d was lost as it was written", i)
		}
		if i%1000 != 999 {
			continue
		}
		if s := stats(t, c); s.Entries != min(i+1, 10_000) || int(s.Evictions) != i+1-s.Entries {
			t.Fatalf("after %d writes: %+v", i+1, s)
		}
	}
}

func TestExpiredRoomIsReused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, memory.Options{MaxItems: 1000})
		for i := range 400 {
			set(t, c, "old"+strconv.Itoa(i), 10, larder.Forever)
		}
		for i := range 100_000 {
			set(t, c, strconv.Itoa(i), 10, 100*time.Millisecond)
			if i >= 99 && !has(t, c, strconv.Itoa(i-99)) {
				t.Fatalf("live key %d was lost", i-99)
			}
			time.Sleep(time.Millisecond)
		}
		if evicted := stats(t, c).Evictions; evicted != 0 {
			t.Errorf("%d entries were evicted", evicted)
		}
	})
}

func TestExpiredEntriesGoBeforeLiveOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, memory.Options{})
		for i := range 10_000 {
			ttl := time.Hour
			if i%1000 == 500 {
				ttl = time.Minute
			}
			set(t, c, strconv.Itoa(i), 10, ttl)
			has(t, c, strconv.Itoa(i))
		}
		time.Sleep(time.Minute)
		for i := range 10 {
			set(t, c, "new"+strconv.Itoa(i), 10, time.Hour)
		}
		if s := stats(t, c); s.Evictions != 0 || s.Entries != 10_000 {
			t.Errorf("got %+v", s)
		}
	})
}

func TestRewritingAnExpiredKeyEvictsNothingWhileOthersHaveExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, memory.Options{Size: 1 << 20})
		for i := range 300 {
			set(t, c, strconv.Itoa(i), 4000, time.Hour)
		}
		set(t, c, "large", 120_000, 2*time.Second)
		set(t, c, "soonest", 10, time.Second)
		evictions := stats(t, c).Evictions
		time.Sleep(time.Minute)
		set(t, c, "soonest", 100_000, time.Hour)
		if more := stats(t, c).Evictions - evictions; more != 0 {
			t.Errorf("%d live entries were evicted", more)
		}
	})
}

func TestHotKeysOutlastAScan(t *testing.T) {
	for name, o := range map[string]memory.Options{"rows": {MaxItems: 2000}, "bytes": {Size: 1 << 20}} {
		t.Run(name, func(t *testing.T) {
			c := open(t, o)
			for i := range 100 {
				if err := larder.Set(t.Context(), c, "hot"+strconv.Itoa(i), i, time.Hour); err != nil {
					t.Fatal(err)
				}
			}
			for i := range 20_000 {
				// These reads come from the memo, and must still count as uses.
				if _, found, err := larder.Get[int](t.Context(), c, "hot"+strconv.Itoa(i%100)); !found {
					t.Fatalf("a hot key was lost after %d cold ones: %v", i, err)
				}
				set(t, c, strconv.Itoa(i), 400, time.Hour)
			}
		})
	}
}

func TestMemoryMovesBetweenSizes(t *testing.T) {
	for _, size := range []int64{64 << 10, 1 << 20, 4 << 20} {
		c := open(t, memory.Options{MaxItems: 1 << 20, Size: size})
		random := rand.New(rand.NewPCG(1, 2))
		largest := int(min(size/8, 1<<20))
		for phase, limit := range []int{20, min(100_000, largest), 3000, largest, 20} {
			for written, i := int64(0), 0; written < 2*size; i++ {
				key, n := strconv.Itoa(phase)+":"+strconv.Itoa(i), limit-random.IntN(limit/2)
				set(t, c, key, n, time.Hour)
				if !has(t, c, key) {
					t.Fatalf("size %d: %s was lost as it was written", size, key)
				}
				written += int64(n) + 128
			}
		}
	}
}

func TestPinnedEntriesAreNeverEvictedAndHaveAShare(t *testing.T) {
	c, ctx := open(t, memory.Options{MaxItems: 100}), t.Context()
	lock, err := c.Lock(ctx, "l", time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	counters := 0
	for ; err == nil; counters++ {
		_, err = c.Increment(ctx, "n"+strconv.Itoa(counters), 1, time.Hour)
	}
	if !errors.Is(err, larder.ErrFull) {
		t.Fatalf("after %d counters: %v", counters, err)
	}
	for i := range 1000 {
		key := strconv.Itoa(i)
		if _, err := larder.Remember(ctx, c, key, time.Hour, func(context.Context) (string, error) { return "v", nil }); err != nil || !has(t, c, key) {
			t.Fatalf("plain entry %d: %v", i, err)
		}
	}
	for i := range counters - 1 {
		if n, err := c.Increment(ctx, "n"+strconv.Itoa(i), 1, time.Hour); n != 2 {
			t.Fatalf("counter %d is %d: %v", i, n, err)
		}
	}
	if err := lock.Release(ctx); err != nil {
		t.Error(err)
	}
}

func TestEntriesTakeNoGoHeap(t *testing.T) {
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	c := open(t, memory.Options{MaxItems: 100_000})
	before := heap()
	for i := range 100_000 {
		set(t, c, strconv.Itoa(i), 100, time.Hour)
	}
	if grew := heap() - before; grew > 100_000 {
		t.Errorf("the heap grew by %d bytes", grew)
	}
}

func TestTimeIsSynctests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, ctx := open(t, memory.Options{}), t.Context()
		var runs atomic.Int64
		if _, err := larder.Interval(c, "runs", time.Minute, func(context.Context) (int64, error) { return runs.Add(1), nil }); err != nil {
			t.Fatal(err)
		}
		if _, err := c.Lock(ctx, "l", time.Hour); err != nil {
			t.Fatal(err)
		}
		set(t, c, "k", 1, time.Hour)
		start := time.Now()
		time.Sleep(time.Hour - 1)
		if _, found, _ := larder.Get[string](ctx, c, "k"); !found || !has(t, c, "k") {
			t.Error("it expired early")
		}
		if _, err := c.Lock(ctx, "l", time.Hour); err != nil || time.Since(start) != time.Hour {
			t.Errorf("got the lock after %v: %v", time.Since(start), err)
		}
		if _, found, _ := larder.Get[string](ctx, c, "k"); found || has(t, c, "k") {
			t.Error("it was served at its expiry")
		}
		synctest.Wait()
		if n, _, err := larder.Get[int64](ctx, c, "runs"); n != 61 {
			t.Errorf("the interval ran %d times in an hour: %v", n, err)
		}
	})
}

func TestBadOptionsAreNamed(t *testing.T) {
	for field, o := range map[string]memory.Options{"MaxItems": {MaxItems: -1}, "Size": {Size: 64}} {
		if _, err := memory.New(o); err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("%s: got %v", field, err)
		}
	}
}
