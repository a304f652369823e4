package larder

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/larder/larder/internal/codec"
	"github.com/larder/larder/store"
)

// flight is this process's one attempt at a key. Its leader deals with the
// store, and other callers follow: they wait for done.
type flight struct {
	key      store.Key
	tagNames []string
	tags     []tag // their versions; written before token
	done     chan struct{}

	// token is the lease that the flight runs under or waits for. While that
	// lease stands, nobody has written the key, so a latecomer may follow.
	token atomic.Uint64

	// unguarded is set if the store gave no lease. Then only this process's own
	// writes can void the flight, which they do by taking it off the list.
	unguarded atomic.Bool

	// The leader sets these before done. With neither, followers start again.
	result *loaded
	err    error

	// Only the leader uses these.
	state    flightState
	storeErr error
}

type flightState int

const (
	unclaimed flightState = iota
	leased                // it holds the lease, and may store
	waiting               // another process holds the lease
	unleased              // it holds no lease, so it stores nothing and releases nothing
	landed
)

// loaded is what a loader gave for one key.
type loaded struct {
	absent  bool // RememberMany's loader left the key out
	item    store.Item
	value   any // *V, decoded from item and shared by all who get it
	sharing codec.Sharing
	lifetime
	shape uint64
}

// flights lists the flights that callers may follow.
type flights struct {
	unguarded atomic.Int64 // while 0, writes need not look at the list
	mu        sync.Mutex
	byKey     map[store.Key]*flight
}

func newFlight(key store.Key, tagNames []string) *flight {
	return &flight{key: key, tagNames: tagNames, done: make(chan struct{})}
}

// board returns the key's flight, or lists a new one that the caller must lead
// if there is none but unfit.
func (l *flights) board(key store.Key, tagNames []string, unfit *flight) (f *flight, leads bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if f = l.byKey[key]; f != nil && f != unfit {
		return f, false
	}
	if l.byKey == nil {
		l.byKey = map[store.Key]*flight{}
	}
	f = newFlight(key, tagNames)
	l.byKey[key] = f
	return f, true
}

func (l *flights) markUnguarded(f *flight, cause error) {
	l.unguarded.Add(1)
	f.unguarded.Store(true)
	f.state, f.storeErr = unleased, cause
}

// land ends a flight and wakes its followers.
func (l *flights) land(f *flight) {
	l.abandon(f)
	if f.unguarded.Load() {
		l.unguarded.Add(-1)
	}
	f.state = landed
	close(f.done)
}

// abandon takes a flight off the list, so that it gets no more followers.
func (l *flights) abandon(f *flight) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byKey[f.key] == f {
		delete(l.byKey, f.key)
	}
}

func (l *flights) void(key store.Key) {
	if l.unguarded.Load() == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if f := l.byKey[key]; f != nil && f.unguarded.Load() {
		delete(l.byKey, key)
	}
}

func (l *flights) voidIf(matches func(*flight) bool) {
	if l.unguarded.Load() == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.byKey, func(_ store.Key, f *flight) bool { return f.unguarded.Load() && matches(f) })
}

// loading marks a loader's context with the keys that it is loading.
type loading struct {
	core  *core
	keys  func() map[store.Key]bool // made when a nested load first asks
	outer *loading
	ended atomic.Bool // the context may outlive the load
}

func newLoading(ctx context.Context, c *core, flights []*flight) *loading {
	return &loading{core: c, outer: loadingOf(ctx), keys: sync.OnceValue(func() map[store.Key]bool {
		keys := make(map[store.Key]bool, len(flights))
		for _, f := range flights {
			keys[f.key] = true
		}
		return keys
	})}
}

type loadingKey struct{}

func loadingOf(ctx context.Context) *loading {
	l, _ := ctx.Value(loadingKey{}).(*loading)
	for l != nil && l.ended.Load() {
		l = l.outer
	}
	return l
}

// includes reports whether l, or a load that it runs inside, is loading key.
func (l *loading) includes(c *core, key store.Key) bool {
	for ; l != nil; l = l.outer {
		if l.core == c && !l.ended.Load() && l.keys()[key] {
			return true
		}
	}
	return false
}
