// Package larder is a cache for the hot read path of a web service. The same
// typed API runs on a store that is private to the process, on memory that
// every process on a host shares, on Redis, and on shared memory in front of
// Redis.
//
// A key is any non-empty bytes, up to 1,024 with its scope. A value is plain
// data: a []byte, a string, or what JSON can carry in a Go type that survives
// the round trip. A duration is at least 1 ms. A miss is never an error.
package larder

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/larder/larder/internal/cpu"
	"github.com/larder/larder/internal/direct"
	"github.com/larder/larder/internal/table"
	"github.com/larder/larder/store"
	"github.com/larder/larder/store/memory"
)

// Forever is the ttl of an entry that does not expire. It can still be evicted.
const Forever time.Duration = math.MaxInt64

// Options configures a Cache. The zero value gives the defaults.
type Options struct {
	// LockWait is how long Remember waits for another worker's load before it
	// loads for itself. The default is 2 s.
	LockWait time.Duration

	// LoadTimeout bounds a background load, and how long any load keeps its
	// lease. The default is 1 min.
	LoadTimeout time.Duration

	// Beta is how eagerly Remember refreshes a value before it expires. The
	// default is 1, and a negative value turns early refresh off.
	Beta float64

	// OnError hears the errors that have no caller to return to. Each names its
	// operation and key. It may be called from any goroutine. The default logs
	// with log/slog.
	OnError func(error)
}

// Cache is a view of a store. It is safe for concurrent use.
type Cache struct {
	*core
	scope   store.Scope
	seed    uint64 // stands for the scope in a key's hash
	maxName int    // what the scope leaves of store.MaxKey
	depth   int    // parts in the scope
	isScope bool
}

// core is what a cache and its scopes share.
type core struct {
	memo     memo
	clock    cpu.Clock
	counters *store.Counters
	table    *table.Table // the store, if it is a table; it spares hot paths the interface
	rootSeed uint64       // the table's, so that one hash serves it and the memo
	store    store.Store
	traits   store.Traits
	stamped  direct.Reader
	options  Options

	flights    flights
	intervals  sync.Map     // store.Key to *interval
	registered atomic.Int32 // how many; while 0, a miss need not look
	stale      sync.Map     // staleEntry to struct{}; see Flexible

	life       context.Context // ends at Close
	end        context.CancelFunc
	spawning   sync.Mutex // keeps spawn from racing with Close
	background sync.WaitGroup
}

// New returns a cache on s, which the cache then owns. A nil s means a memory
// store of 10,000 items.
func New(s store.Store, o Options) (*Cache, error) {
	o.LockWait = cmp.Or(o.LockWait, 2*time.Second)
	o.LoadTimeout = cmp.Or(o.LoadTimeout, time.Minute)
	o.Beta = max(cmp.Or(o.Beta, 1), 0)
	if o.OnError == nil {
		o.OnError = func(err error) { slog.Error("larder", "error", err) }
	}
	err := cmp.Or(checkDuration("option LockWait", o.LockWait), checkDuration("option LoadTimeout", o.LoadTimeout))
	if math.IsNaN(o.Beta) || math.IsInf(o.Beta, 0) {
		err = fmt.Errorf("option Beta is %v; it must be finite", o.Beta)
	}
	if s == nil && err == nil {
		s, err = memory.New(memory.Options{})
	}
	if err != nil {
		return nil, fmt.Errorf("larder: %w", err)
	}
	c := &core{store: s, traits: s.Traits(), options: o}
	c.counters = c.traits.Counters
	c.table, c.stamped = direct.Table(s), direct.ReaderOf(s)
	c.life, c.end = context.WithCancel(context.Background())
	c.memo.reset()
	if c.rootSeed = rand.Uint64(); c.table != nil {
		c.rootSeed = c.table.Header().Seed
	}
	return &Cache{core: c, seed: c.rootSeed, maxName: store.MaxKey}, nil
}

// Scope returns a view whose keys, tags and locks are its own, as in
// c.Scope("tenant", id). Scopes nest, up to 64 parts deep. A part may be any
// bytes, and counts towards the limit on a key.
func (c *Cache) Scope(parts ...string) *Cache {
	view := *c
	view.isScope, view.depth = true, c.depth+len(parts)
	for _, part := range parts {
		view.maxName -= len(part)
	}
	if view.depth > store.MaxDepth {
		view.maxName = 0
	}
	view.scope = c.scope.Child(parts...)
	view.seed = table.ScopeSeed(c.rootSeed, view.scope)
	return &view
}

// Close cancels background loads, waits up to LockWait for them to end, and
// closes the store, but never the caller's Redis client. Later calls return
// ErrClosed. On a Scope it does nothing.
func (c *Cache) Close() error {
	if c.isScope {
		return nil
	}
	c.spawning.Lock()
	wasOpen := c.life.Err() == nil
	c.end()
	c.spawning.Unlock()
	if wasOpen {
		c.waitBriefly(&c.background)
	}
	err := c.store.Close()
	c.memo.reset()
	if err != nil {
		return fmt.Errorf("larder: close: %w", err)
	}
	return nil
}

func (c *Cache) key(space store.Space, name string) store.Key {
	return store.Key{Space: space, Scope: c.scope, Name: name}
}

func (c *Cache) hash(name string) uint64 { return table.Hash(c.seed, name) }
