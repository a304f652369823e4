package larder_test

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder"
	"github.com/larder/larder/store"
	"github.com/larder/larder/store/memory"
	"github.com/larder/larder/store/redisstore"
)

// The rules that hold on every store are tested in store/storetest. The tests
// here are of the cache itself, or need a failing store or an exact clock.

var errOrigin = errors.New("the origin is down")

// open returns a cache on a memory store of its own, until the test ends.
func open(t *testing.T, o larder.Options) *larder.Cache {
	t.Helper()
	return openOn(t, nil, o)
}

func openOn(t *testing.T, s store.Store, o larder.Options) *larder.Cache {
	t.Helper()
	c, err := larder.New(s, o)
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// openOnRedis returns a cache that does not take a busy machine for an outage.
func openOnRedis(t *testing.T, client redis.UniversalClient) *larder.Cache {
	t.Helper()
	s, err := redisstore.New(client, "app", redisstore.Options{Timeout: 20 * time.Second})
	must(t, err)
	return openOn(t, s, larder.Options{OnError: func(error) {}})
}

func newMemory(t *testing.T, maxItems int) *memory.Store {
	t.Helper()
	s, err := memory.New(memory.Options{MaxItems: maxItems})
	must(t, err)
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

func wantEqual[V any](t testing.TB, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func wantBetween[V cmp.Ordered](t testing.TB, what string, got, low, high V) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s: got %v, want %v to %v", what, got, low, high)
	}
}

// numbered returns the keys "0" to "n-1".
func numbered(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = strconv.Itoa(i)
	}
	return keys
}

// pair is two workers on one memory store, in a synctest bubble. They stand for
// two processes. Only b reaches the store through faults.
type pair struct {
	*testing.T
	ctx    context.Context
	store  *memory.Store
	faults *faultyStore
	a, b   *larder.Cache
	start  time.Time

	mu       sync.Mutex
	reported []error // what both passed to OnError
}

// inPair runs test with the default options and room for 1,000 entries.
func inPair(t *testing.T, test func(*pair)) { inPairOfSize(t, 1000, test) }

func inPairOfSize(t *testing.T, maxItems int, test func(*pair)) {
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(2 * time.Hour) }) // for the loaders that were left running
		p := &pair{T: t, ctx: t.Context(), store: newMemory(t, maxItems), start: time.Now()}
		p.faults = &faultyStore{Store: p.store}
		o := larder.Options{OnError: p.report}
		p.a, p.b = openOn(t, p.store, o), openOn(t, p.faults, o)
		test(p)
	})
}

func (p *pair) report(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reported = append(p.reported, err)
}

// reports returns what OnError has got, once all that can run has run.
func (p *pair) reports() []error {
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.reported)
}

func (p *pair) wantElapsed(want time.Duration) {
	p.Helper()
	if got := time.Since(p.start); got != want {
		p.Errorf("%v have passed, want %v", got, want)
	}
}

// get returns a key's value, or "" for a miss.
func (p *pair) get(c *larder.Cache, key string) string {
	p.Helper()
	v, _, err := larder.Get[string](p.ctx, c, key)
	wantError(p, err, nil)
	return v
}

func (p *pair) stats() larder.Stats {
	p.Helper()
	s, err := p.a.Stats(p.ctx)
	must(p, err)
	return s
}

// load makes a call whose value lasts an hour, and that must succeed.
func (p *pair) load(call loadCall, c *larder.Cache, key string, load loader, opts ...larder.Option) string {
	p.Helper()
	v, err := call(p.ctx, c, key, time.Hour, load, opts...)
	wantError(p, err, nil)
	return v
}

// begin leaves a call under way, and returns where its value will come.
func (p *pair) begin(call loadCall, c *larder.Cache, key string, load loader, opts ...larder.Option) <-chan string {
	done := make(chan string, 1)
	go func() {
		v, _ := call(p.ctx, c, key, time.Hour, load, opts...)
		done <- v
	}()
	synctest.Wait()
	return done
}

type loader = func(context.Context) (string, error)

func instant(value string) loader { return taking(0, value) }

// taking returns a loader that takes d, whatever its context says.
func taking(d time.Duration, value string) loader {
	return func(context.Context) (string, error) {
		time.Sleep(d)
		return value, nil
	}
}

// takingUnlessCancelled returns a loader that takes d, or ends with its context.
func takingUnlessCancelled(d time.Duration, value string) loader {
	return func(ctx context.Context) (string, error) {
		select {
		case <-time.After(d):
			return value, nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

func failingAfter(d time.Duration, err error) loader {
	return func(context.Context) (string, error) {
		time.Sleep(d)
		return "", err
	}
}

func counting(calls *atomic.Int64, load loader) loader {
	return func(ctx context.Context) (string, error) {
		calls.Add(1)
		return load(ctx)
	}
}

// loadCall is a call that loads on a miss, in the form of Remember.
type loadCall func(ctx context.Context, c *larder.Cache, key string, ttl time.Duration, load loader, opts ...larder.Option) (string, error)

var viaRemember loadCall = larder.Remember[string]

func viaRememberMany(ctx context.Context, c *larder.Cache, key string, ttl time.Duration, load loader, opts ...larder.Option) (string, error) {
	values, err := larder.RememberMany(ctx, c, []string{key}, ttl, func(ctx context.Context, _ []string) (map[string]string, error) {
		v, err := load(ctx)
		return map[string]string{key: v}, err
	}, opts...)
	return values[key], err
}

// viaFlexible takes ttl as the fresh time, and serves a stale value for a day more.
func viaFlexible(ctx context.Context, c *larder.Cache, key string, ttl time.Duration, load loader, opts ...larder.Option) (string, error) {
	return larder.Flexible(ctx, c, key, ttl, 24*time.Hour, load, opts...)
}

// forBothRemembers runs test for the calls that refresh early, each in a pair of its own.
func forBothRemembers(t *testing.T, test func(*pair, loadCall)) {
	t.Run("Remember", func(t *testing.T) { inPair(t, func(p *pair) { test(p, viaRemember) }) })
	t.Run("RememberMany", func(t *testing.T) { inPair(t, func(p *pair) { test(p, viaRememberMany) }) })
}

// forEachLoadCall is forBothRemembers, and Flexible too.
func forEachLoadCall(t *testing.T, test func(*pair, loadCall)) {
	forBothRemembers(t, test)
	t.Run("Flexible", func(t *testing.T) { inPair(t, func(p *pair) { test(p, viaFlexible) }) })
}
