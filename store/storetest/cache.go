package storetest

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/larder/larder"
)

// cacheTests has the tests that go through a cache. A worker is a cache with a
// store of its own on the test's storage, as another process would have.
type cacheTests struct {
	*harness
	cache   *larder.Cache // the first worker, with the default options
	reports *reports      // of all the workers
}

func newCacheTests(h *harness) cacheTests {
	t := cacheTests{harness: h, reports: new(reports)}
	t.cache = t.newWorkerWith(larder.Options{})
	return t
}

// run runs a subtest on empty storage of its own.
func (t cacheTests) run(name string, test func(cacheTests)) {
	t.Run(name, func(sub *testing.T) { test(newCacheTests(newHarness(sub, t.backend))) })
}

// reports collects the errors that are passed to OnError.
type reports struct {
	mu  sync.Mutex
	all []error
}

func (r *reports) add(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.all = append(r.all, err)
}

func (r *reports) joined() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return errors.Join(r.all...)
}

// newWorker returns a worker that never gives up on another's load.
func (t cacheTests) newWorker() *larder.Cache {
	return t.newWorkerWith(larder.Options{LockWait: time.Minute})
}

func (t cacheTests) newWorkerWith(o larder.Options) *larder.Cache {
	o.OnError = t.reports.add
	c, err := larder.New(t.open(), o)
	t.must(err)
	t.Cleanup(func() { t.must(c.Close()) })
	return c
}

func (t cacheTests) awaitReport(want error) {
	t.Helper()
	t.eventually("OnError gets "+want.Error(), func() bool { return errors.Is(t.reports.joined(), want) })
}

func (t cacheTests) wantNoReports() {
	t.Helper()
	if err := t.reports.joined(); err != nil {
		t.Errorf("OnError got %v", err)
	}
}

func (t cacheTests) set(c *larder.Cache, key, value string, opts ...larder.Option) {
	t.Helper()
	t.must(larder.Set(t.ctx, c, key, value, time.Hour, opts...))
}

func (t cacheTests) has(c *larder.Cache, key string) bool {
	t.Helper()
	_, found, err := larder.Get[any](t.ctx, c, key)
	t.must(err)
	return found
}

func (t cacheTests) wantMiss(c *larder.Cache, keys ...string) {
	t.Helper()
	for _, key := range keys {
		if t.has(c, key) {
			t.Errorf("%.40q has a value", key)
		}
	}
}

// wantValue reads a key twice, since the second read may come from the memo.
func wantValue[V any](t testing.TB, c *larder.Cache, key string, want V) {
	t.Helper()
	for range 2 {
		got, found, err := larder.Get[V](t.Context(), c, key)
		if err != nil || !found {
			t.Fatalf("get %.40q: found %v, error %v", key, found, err)
		}
		wantEqual(t, got, want)
	}
}

func (t cacheTests) awaitExpiry(c *larder.Cache, key string) {
	t.Helper()
	t.awaitGone(key, func() bool { return t.has(c, key) })
}

func (t cacheTests) stats(c *larder.Cache) larder.Stats {
	t.Helper()
	s, err := c.Stats(t.ctx)
	t.must(err)
	return s
}

// awaitWaiters returns once n calls on c have begun to wait for a load.
func (t cacheTests) awaitWaiters(c *larder.Cache, n uint64) {
	t.Helper()
	t.eventually("callers wait", func() bool { return t.stats(c).Waits >= n })
}
