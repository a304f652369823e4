package larder_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/store"
	"github.com/larder/larder/store/memory"
)

type plan struct {
	Name  string
	Seats int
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
	// With Timeout a loader outlives its call, so Go puts a closure on the heap. It is made once.
	load := func(ctx context.Context) (plan, error) { return plan{Name: tenant}, ctx.Err() }
	remember := func(c *larder.Cache, key string, opts ...larder.Option) error {
		_, err := larder.Remember(ctx, c, key, time.Hour, load, opts...)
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

// private keeps its text where only its marshalers can see it.
type private struct{ parts map[int]string }

func (p private) MarshalBinary() ([]byte, error) { return []byte(p.parts[0]), nil }

func (p *private) UnmarshalBinary(data []byte) error {
	p.parts = map[int]string{0: string(data)}
	return nil
}

func TestDecodedValuesTakeBoundedHeap(t *testing.T) {
	text := strings.Repeat("v", 20_000)
	t.Run("a string", func(t *testing.T) { wantBoundedHeap(t, text) })
	t.Run("a private map", func(t *testing.T) { wantBoundedHeap(t, private{map[int]string{0: text}}) })
}

func wantBoundedHeap[V any](t *testing.T, v V) {
	ctx, c := t.Context(), open(t, larder.Options{})
	for i := range 5000 {
		key := strconv.Itoa(i)
		must(t, larder.Set(ctx, c, key, v, time.Hour))
		if _, found, err := larder.Get[V](ctx, c, key, larder.ReadOnly()); !found {
			t.Fatal(err)
		}
	}
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	if m.HeapAlloc > 40<<20 {
		t.Errorf("reading 100 MB left %d MiB on the heap", m.HeapAlloc>>20)
	}
}

func TestRenewingADecodedValueKeepsNoEarlierOne(t *testing.T) {
	ctx, c := t.Context(), open(t, larder.Options{}).Scope("s")
	must(t, larder.Set(ctx, c, "k", [100]int{}, larder.Forever))
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	for i := range 10_000 {
		// A shorter ttl ends the memo's stamp but not its version.
		_, err := c.Touch(ctx, "k", time.Duration(20_000-i)*time.Hour)
		must(t, err)
		_, _, err = larder.Get[[100]int](ctx, c, "k")
		must(t, err)
	}
	runtime.GC()
	runtime.ReadMemStats(&after)
	if after.HeapAlloc > before.HeapAlloc+4<<20 {
		t.Errorf("one key holds %d MiB", (after.HeapAlloc-before.HeapAlloc)>>20)
	}
	runtime.KeepAlive(c)
}

func TestErrorsNameTheOperationAndQuoteTheKey(t *testing.T) {
	err := larder.Set(t.Context(), open(t, larder.Options{}).Scope("t"), "a\x1b", 1, 0)
	if want := `larder: set "a\x1b" in scope ["t"]: `; err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v", err)
	}
}

// maskingStore is a user's store that changes values on their way in and out.
type maskingStore struct {
	*memory.Store
	gets, sets int
}

func mask(value []byte) {
	for i := range value {
		value[i] ^= 0xff
	}
}

func (s *maskingStore) Get(ctx context.Context, key store.Key, dst []byte) (store.Entry, bool, error) {
	s.gets++
	e, found, err := s.Store.Get(ctx, key, dst)
	if found {
		mask(e.Value[len(dst):])
	}
	return e, found, err
}

func (s *maskingStore) Set(ctx context.Context, key store.Key, w store.Write) (uint64, error) {
	s.sets++
	w.Value = bytes.Clone(w.Value)
	mask(w.Value)
	return s.Store.Set(ctx, key, w)
}

func TestEveryCallReachesAStoreThatEmbedsABuiltInOne(t *testing.T) {
	ctx, s := t.Context(), &maskingStore{Store: newMemory(t, 100)}
	c := openOn(t, s, larder.Options{})
	must(t, larder.Set(ctx, c, "bytes", []byte("v"), time.Hour))
	must(t, larder.Set(ctx, c, "string", "v", time.Hour))
	_, err := larder.Add(ctx, c, "added", "v", time.Hour)
	must(t, err)
	_, err = larder.Remember(ctx, c, "loaded", time.Hour, instant("v"))
	must(t, err)
	wantEqual(t, s.sets, 4)

	for name, read := range map[string]func() (string, error){
		"Get": func() (string, error) {
			v, _, err := larder.Get[string](ctx, c, "string")
			return v, err
		},
		"GetBytes": func() (string, error) {
			v, _, err := c.GetBytes(ctx, "bytes", nil)
			return string(v), err
		},
		"Remember": func() (string, error) { return viaRemember(ctx, c, "loaded", time.Hour, instant("reloaded")) },
		"Flexible": func() (string, error) { return viaFlexible(ctx, c, "added", time.Hour, instant("reloaded")) },
	} {
		s.gets = 0
		for range 3 {
			if got, err := read(); got != "v" || err != nil {
				t.Errorf("%s: got %q and error %v", name, got, err)
			}
		}
		wantBetween(t, "the calls of Get that "+name+" made", s.gets, 3, 3)
	}
}
