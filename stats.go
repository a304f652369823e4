package larder

import (
	"cmp"
	"context"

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
		info, infoErr := registered.(registration).describe(ctx)
		s.Intervals, err = append(s.Intervals, info), cmp.Or(err, infoErr)
	}
	sortIntervals(s.Intervals)
	return s, c.fail("stats", "", err)
}
