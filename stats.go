package larder

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/larder/larder/store"
)

// Stats describes a whole store, whichever scope is asked. On shared memory
// the counts are those of all processes since the table was made; on Redis
// they are this process's, and the sizes are 0.
type Stats struct {
	Hits      uint64
	Misses    uint64
	Writes    uint64 // sets, adds, increments and deletes
	Loads     uint64 // calls of a loader
	Waits     uint64 // calls that waited for someone else's load
	Evictions uint64
	Errors    uint64 // loaders' errors included

	Entries    int // those expired but not yet reclaimed included
	MaxEntries int
	BytesUsed  int64
	MaxBytes   int64
	Processes  []int // ids of the processes that have the table open

	// Intervals has those that this cache registered, whoever ran them last.
	Intervals []IntervalInfo
}

// IntervalInfo describes an interval.
type IntervalInfo struct {
	Scope     []string
	Key       string
	Every     time.Duration
	LastRun   time.Time // when it ended; zero before the first
	LastError string    // empty if the last run succeeded
}

// LockInfo describes a held lock.
type LockInfo struct {
	Scope []string
	Name  string
	TTL   time.Duration // what is left
	Fence uint64
}

func (c *core) count(e store.Event) {
	c.counters.Count(e)
	runtime.KeepAlive(c) // the counters may lie in a mapping that only c keeps alive
}

// Stats is cheap: it does not visit the entries. If the store is down, it
// returns the counts with the error.
func (c *Cache) Stats(ctx context.Context) (Stats, error) {
	u, err := c.store.Usage(ctx)
	if u.Counters == nil {
		return Stats{}, c.fail("stats", "", err)
	}
	total := u.Counters.Total
	s := Stats{
		Hits: total(store.Hit), Misses: total(store.Miss), Writes: total(store.Wrote) + u.Writes, Loads: total(store.Load),
		Waits: total(store.Wait), Evictions: total(store.Eviction), Errors: total(store.Failure),
		Entries: u.Entries, MaxEntries: u.MaxEntries, BytesUsed: u.Bytes, MaxBytes: u.MaxBytes, Processes: u.Processes,
	}
	for _, registered := range c.intervals.Range {
		iv := registered.(*interval)
		last, scheduleErr := iv.schedule(ctx)
		last.Every, err = int64(iv.every), cmp.Or(err, scheduleErr)
		s.Intervals = append(s.Intervals, last.describe(iv.key(store.Intervals, iv.name)))
	}
	sortIntervals(s.Intervals)
	return s, c.fail("stats", "", err)
}

// Intervals lists the intervals that any worker has run in this scope and
// those nested in it. It visits the whole store.
func (c *Cache) Intervals(ctx context.Context) ([]IntervalInfo, error) {
	var all []IntervalInfo
	for l, err := range c.store.Scan(ctx, store.Intervals, c.scope, "") {
		var e store.Entry
		var found bool
		if err == nil {
			e, found, err = c.store.Peek(ctx, l.Key)
		}
		if err != nil {
			return nil, c.fail("intervals", "", err)
		}
		if found {
			all = append(all, parseSchedule(&e).describe(l.Key))
		}
	}
	sortIntervals(all)
	return all, nil
}

// Locks lists the locks that are held in this scope and those nested in it. It
// visits the whole store.
func (c *Cache) Locks(ctx context.Context) ([]LockInfo, error) {
	var all []LockInfo
	for l, err := range c.store.Scan(ctx, store.Locks, c.scope, "") {
		if err != nil {
			return nil, c.fail("locks", "", err)
		}
		all = append(all, LockInfo{Scope: l.Key.Scope.Parts(), Name: l.Key.Name, TTL: l.Expires.Sub(store.Now()), Fence: l.Version})
	}
	slices.SortFunc(all, func(a, b LockInfo) int { return cmp.Or(slices.Compare(a.Scope, b.Scope), cmp.Compare(a.Name, b.Name)) })
	return all, nil
}

func (s schedule) describe(key store.Key) IntervalInfo {
	info := IntervalInfo{Scope: key.Scope.Parts(), Key: key.Name, Every: time.Duration(s.Every), LastError: s.Error}
	if s.version != 0 {
		info.LastRun = time.Unix(0, int64(s.ended))
	}
	return info
}

func sortIntervals(all []IntervalInfo) {
	slices.SortFunc(all, func(a, b IntervalInfo) int {
		return cmp.Or(slices.Compare(a.Scope, b.Scope), cmp.Compare(a.Key, b.Key))
	})
}
