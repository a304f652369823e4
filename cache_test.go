package larder_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/larder/larder"
)

// The rules that hold on every store are tested in store/storetest. These tests
// are of the cache itself, or need the memory store's synctest clock.

type plan struct {
	Name  string
	Seats int
}

func open(t *testing.T, o larder.Options) *larder.Cache {
	t.Helper()
	c, err := larder.New(nil, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func TestBadOptionsAreNamed(t *testing.T) {
	for field, o := range map[string]larder.Options{"LockWait": {LockWait: 2}, "LoadTimeout": {LoadTimeout: -1}, "Beta": {Beta: math.NaN()}} {
		if _, err := larder.New(nil, o); err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("%s: got %v", field, err)
		}
	}
}

func TestHitsDoNotAllocate(t *testing.T) {
	ctx, root := t.Context(), open(t, larder.Options{})
	scoped, buffer, tenant := root.Scope("tenant", "1"), make([]byte, 0, 16), strconv.Itoa(1)
	if err := errors.Join(
		larder.Set(ctx, root, "map", map[string]int{"a": 1}, time.Hour),
		larder.Set(ctx, root, "raw", "text", time.Hour),
	); err != nil {
		t.Fatal(err)
	}
	remember := func(c *larder.Cache, key string, opts ...larder.Option) error {
		_, err := larder.Remember(ctx, c, key, time.Hour, func(context.Context) (plan, error) { return plan{Name: tenant}, nil }, opts...)
		return err
	}
	for name, hit := range map[string]func() error{
		"Remember": func() error { return remember(root, "k") },
		"scoped":   func() error { return remember(scoped, "k") },
		"tagged":   func() error { return remember(root, "tagged", larder.Tags(tenant, "plans")) },
		"GetBytes": func() error { _, _, err := root.GetBytes(ctx, "raw", buffer); return err },
		"ReadOnly": func() error { _, _, err := larder.Get[map[string]int](ctx, root, "map", larder.ReadOnly()); return err },
	} {
		var err error
		if allocations := testing.AllocsPerRun(100, func() { err = errors.Join(err, hit()) }); allocations != 0 || err != nil {
			t.Errorf("%s: %v allocations, error %v", name, allocations, err)
		}
	}
}

func TestDecodedValuesTakeBoundedHeap(t *testing.T) {
	ctx, c := t.Context(), open(t, larder.Options{})
	for i := range 5000 {
		key := strconv.Itoa(i)
		if err := larder.Set(ctx, c, key, strings.Repeat("v", 20_000), time.Hour); err != nil {
			t.Fatal(err)
		}
		if _, found, err := larder.Get[string](ctx, c, key); !found {
			t.Fatal(err)
		}
	}
	var m runtime.MemStats
	runtime.GC()
	if runtime.ReadMemStats(&m); m.HeapAlloc > 40<<20 {
		t.Errorf("reading 100 MB left %d MiB on the heap", m.HeapAlloc>>20)
	}
}

func TestEarlyRefreshHidesEveryExpiry(t *testing.T) {
	for beta, wantMisses := range map[float64]bool{0: false, -1: true} {
		synctest.Test(t, func(t *testing.T) {
			c := open(t, larder.Options{Beta: beta})
			var running atomic.Int64
			load := func(context.Context) (int, error) {
				defer running.Add(-1)
				if running.Add(1) > 1 {
					t.Error("two loads overlap")
				}
				time.Sleep(100 * time.Millisecond)
				return 1, nil
			}
			read := func() {
				if _, err := larder.Remember(t.Context(), c, "k", 2*time.Second, load); err != nil {
					t.Error(err)
				}
			}
			read()
			var readers sync.WaitGroup
			for range 4 {
				readers.Go(func() {
					for end := time.Now().Add(20 * time.Second); time.Now().Before(end); time.Sleep(2 * time.Millisecond) {
						read()
					}
				})
			}
			readers.Wait()
			if s, _ := c.Stats(t.Context()); s.Misses > 1 != wantMisses || s.Loads < 10 || s.Loads > 16 {
				t.Errorf("Beta %v: %d misses and %d loads", beta, s.Misses, s.Loads)
			}
		})
	}
}

func TestFlexibleIsFreshThenStaleThenGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, larder.Options{})
		var loads atomic.Int64
		for _, step := range []struct {
			after time.Duration
			want  int64
		}{{0, 1}, {time.Minute - 1, 1}, {0, 1}, {1, 1}, {0, 2}, {time.Minute + time.Hour, 3}} {
			time.Sleep(step.after)
			got, err := larder.Flexible(t.Context(), c, "k", time.Minute, time.Hour, func(context.Context) (int64, error) { return loads.Add(1), nil })
			if got != step.want || err != nil {
				t.Fatalf("%+v: got %d, %v", step, got, err)
			}
			synctest.Wait()
		}
	})
}

func TestErrorsNameTheOperationAndQuoteTheKey(t *testing.T) {
	err := larder.Set(t.Context(), open(t, larder.Options{}).Scope("t"), "a\x1b", 1, 0)
	if want := `larder: set "a\x1b" in scope ["t"]: `; err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v", err)
	}
}
