// Package external lets a program in another language, which Go cannot call,
// use a cache's loads. The FrankenPHP extension is its user. Package larder
// implements Cache, and keeps all the policy.
package external

import (
	"context"
	"time"
)

// Of returns the Cache of a *larder.Cache. Package larder sets it.
var Of func(cache any) Cache

// Cache has the halves of Remember, Flexible and Interval that the public API
// shows only whole. Values are what larder.Get[any] returns, and are shared, so
// the caller must not change them.
type Cache interface {
	// Get reads a key.
	Get(ctx context.Context, key string) (Entry, error)

	// GetMany reads keys, in one round trip if the store is remote.
	GetMany(ctx context.Context, keys []string) (map[string]Entry, error)

	// Lookup is the read that begins Remember or, given a fresh time, Flexible.
	// It also reports whether this caller should refresh the entry. Any failure
	// gives a miss: the load does without a store, and refuses a bad key.
	Lookup(ctx context.Context, key string, fresh time.Duration) (e Entry, due bool)

	// Load follows a Lookup that missed, and returns the key's value.
	Load(ctx context.Context, r Request, load Loader) (Entry, error)

	// TryLead is the start of Load, if this caller wins the key's lease at once.
	// It returns the loader's context, and a function that must be called with
	// the loader, or with nil to give the load up. Otherwise it returns nil, and
	// Load must follow.
	TryLead(ctx context.Context, r Request) (loading context.Context, finish func(Loader))

	// Refresh follows a Lookup that found a version due. It runs load only if
	// no other worker is doing so, and waits for none.
	Refresh(ctx context.Context, r Request, version uint64, load Loader) error

	// LoadInterval follows a Get that missed an interval's value.
	LoadInterval(ctx context.Context, iv Interval, load Loader) (Entry, error)

	// RunInterval runs load if a run is due and no other worker is making it.
	// It also renews the value, which nothing else does, and returns how long
	// to wait before calling it again.
	RunInterval(ctx context.Context, iv Interval, load Loader) (time.Duration, error)
}

// Entry is the result of a read or a load.
type Entry struct {
	Value   any
	Found   bool
	Version uint64 // names this write of the key, or is 0 if that is not known
}

// Request is a load's key and terms.
type Request struct {
	Key   string
	Tags  []string
	Stale time.Duration // Flexible's stale time, or 0 for Remember
}

// Interval is an interval's key and terms.
type Interval struct {
	Key   string
	Tags  []string
	Every time.Duration
}

// Loader returns a value and its ttl, which for Flexible is the fresh time. A
// ttl of 0 keeps the value out of the cache. An interval ignores the ttl.
type Loader func(ctx context.Context) (value any, ttl time.Duration, err error)
