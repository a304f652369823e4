// Package storetest is the conformance suite that every store runs. It tests a
// store through a larder.Cache, so it checks what users are promised.
package storetest

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/store"
)

// Backend describes a kind of store.
type Backend struct {
	// New makes empty storage, and returns a function that opens a store on it
	// as one more worker would. The suite closes those stores. Every worker
	// must see a write at once, and a value of 1 MiB must fit.
	New func(t *testing.T) (open func() store.Store)

	// TooLarge is the size of a value that the store refuses.
	TooLarge int

	// Private says that open returns the same store each time.
	Private bool
}

// Run runs the suite.
func Run(t *testing.T, b Backend) {
	for _, group := range []map[string]func(*rig){
		entryTests, valueTests, loadTests, voidTests, refreshTests, intervalTests, counterTests, lockTests, scopeTests, batchTests, inspectTests,
	} {
		for name, test := range group {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				r := &rig{T: t, ctx: t.Context(), backend: b, open: b.New(t)}
				r.cache = r.worker(larder.Options{})
				test(r)
			})
		}
	}
}

// patience bounds what should happen at once, on a busy machine.
const patience = 10 * time.Second

var errOrigin = errors.New("the origin is down")

// rig is one test's storage and its first worker.
type rig struct {
	*testing.T
	ctx     context.Context
	backend Backend
	open    func() store.Store
	cache   *larder.Cache

	mu       sync.Mutex
	reported []error // what OnError heard
}

func (r *rig) worker(o larder.Options) *larder.Cache {
	o.OnError = func(err error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.reported = append(r.reported, err)
	}
	c, err := larder.New(r.open(), o)
	r.must(err)
	r.Cleanup(func() { r.must(c.Close()) })
	return c
}

// patient returns a worker that never gives up on another's load.
func (r *rig) patient() *larder.Cache { return r.worker(larder.Options{LockWait: time.Minute}) }

func (r *rig) heard(target error) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return errors.Is(errors.Join(r.reported...), target)
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) is(err, want error) {
	r.Helper()
	if !errors.Is(err, want) {
		r.Errorf("got error %v, want %v", err, want)
	}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("timed out waiting until %s", what)
		}
	}
}

func (r *rig) set(c *larder.Cache, key, value string, opts ...larder.Option) {
	r.Helper()
	r.must(larder.Set(r.ctx, c, key, value, time.Hour, opts...))
}

func (r *rig) has(c *larder.Cache, key string) bool {
	r.Helper()
	_, found, err := larder.Get[any](r.ctx, c, key)
	r.must(err)
	return found
}

func (r *rig) lacks(c *larder.Cache, keys ...string) {
	r.Helper()
	for _, key := range keys {
		if r.has(c, key) {
			r.Errorf("%.40q has a value", key)
		}
	}
}

// awaitExpiry returns once a key has expired for every call. A read of a remote
// store may call it expired early, by as long as that read took.
func (r *rig) awaitExpiry(c *larder.Cache, key string) {
	r.Helper()
	var began time.Time
	r.eventually(key+" expires", func() bool {
		began = time.Now()
		return !r.has(c, key)
	})
	time.Sleep(time.Since(began) + time.Millisecond)
}

func (r *rig) stats(c *larder.Cache) larder.Stats {
	r.Helper()
	s, err := c.Stats(r.ctx)
	r.must(err)
	return s
}

// awaitWaiters returns once n calls on c have begun to wait for a load.
func (r *rig) awaitWaiters(c *larder.Cache, n uint64) {
	r.Helper()
	r.eventually("callers wait", func() bool { return r.stats(c).Waits >= n })
}

func equal[V any](r *rig, got, want V) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Errorf("got %#.200v, want %#.200v", any(got), any(want))
	}
}

// holds reads a key twice, since the second read may come from the memo.
func holds[V any](r *rig, c *larder.Cache, key string, want V) {
	r.Helper()
	for range 2 {
		got, found, err := larder.Get[V](r.ctx, c, key)
		if err != nil || !found {
			r.Fatalf("get %.40q: found %v, error %v", key, found, err)
		}
		equal(r, got, want)
	}
}

func constant[V any](v V) func(context.Context) (V, error) {
	return func(context.Context) (V, error) { return v, nil }
}

func counted[V any](calls *atomic.Int64, v V) func(context.Context) (V, error) {
	return func(context.Context) (V, error) {
		calls.Add(1)
		return v, nil
	}
}

// stall is a loader that waits to be let go.
type stall struct{ begun, resume chan struct{} }

func newStall() stall { return stall{make(chan struct{}), make(chan struct{})} }

func (s stall) load(value string) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		close(s.begun)
		select {
		case <-s.resume:
			return value, nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

type result struct {
	value string
	err   error
}

// remember starts a Remember in a goroutine of its own.
func remember(ctx context.Context, c *larder.Cache, key string, load func(context.Context) (string, error), opts ...larder.Option) <-chan result {
	done := make(chan result, 1)
	go func() {
		v, err := larder.Remember(ctx, c, key, time.Hour, load, opts...)
		done <- result{v, err}
	}()
	return done
}

func receive[T any](r *rig, ch <-chan T) T {
	r.Helper()
	select {
	case v := <-ch:
		return v
	case <-time.After(patience):
		r.Fatal("timed out")
		return *new(T)
	}
}

func together(n int, f func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { f(i) })
	}
	group.Wait()
}
