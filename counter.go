package larder

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/larder/larder/internal/entry"
	"github.com/larder/larder/store"
)

// Increment adds by to a counter and returns the sum, atomically across
// processes. It starts an absent counter at 0, and sets ttl only then. It also
// works on an integer written by Set; Get[int64] reads the counter. A counter
// is never evicted, so a new one can get ErrFull.
func (c *Cache) Increment(ctx context.Context, key string, by int64, ttl time.Duration) (int64, error) {
	const op = "increment"
	start := c.startTime()
	if !c.isValidName(key) || ttl < time.Millisecond {
		return 0, c.finish(ctx, start, op, key, Done, cmp.Or(c.checkNames(key), checkDuration("the ttl", ttl)))
	}
	sum, err := entry.WithRoom(ctx, c.store, func() (int64, error) { return c.increment(ctx, key, by, ttl) })
	return sum, c.finish(ctx, start, op, key, Done, err)
}

func (c *Cache) increment(ctx context.Context, name string, by int64, ttl time.Duration) (sum int64, err error) {
	if c.table == nil {
		sum, err = c.store.Increment(ctx, c.key(store.Entries, name), by, ttl, nil)
	} else if sum, err = c.table.AddTo(ctx, c.scope, name, c.hash(name), by, ttl); err == nil {
		c.loads.Wrote(c.scope, name) // the table has counted it
		return sum, nil
	}
	if errors.Is(err, store.ErrConflict) {
		sum, err = c.incrementWithMeta(ctx, c.key(store.Entries, name), by, ttl)
	}
	if err == nil {
		c.wrote(name)
	}
	return sum, err
}

// incrementWithMeta adds to an entry that has metadata. Its tags become as safe from
// eviction as the counter. If it has no value, as after an Invalidate, the counter
// starts again.
func (c *Cache) incrementWithMeta(ctx context.Context, key store.Key, by int64, ttl time.Duration) (sum int64, err error) {
	var a attempt
	for a.next(ctx, c, key.Name) {
		var valid bool
		if a.Parsed.Kind == entry.Unreadable {
			a.err = errUnreadable
		} else if a.HasValue() {
			valid, a.err = c.store.ExtendTags(ctx, c.scope, a.Parsed.Tags, store.Extension{Pin: true})
		}
		if !valid && a.err == nil && a.Version != 0 {
			zero := store.Item{Format: store.JSON, Value: []byte("0"), Pinned: true}
			a.Meta = nil
			_, a.err = c.store.Set(ctx, key, store.Write{Item: zero, TTL: ttl, If: store.IfAbsent, Match: a.Version})
		}
		if a.err == nil {
			sum, a.err = c.store.Increment(ctx, key, by, ttl, a.Meta)
		}
		if a.err == nil {
			c.store.PinTagsAgain(ctx, c.scope, a.Meta)
			break
		}
		if errors.Is(a.err, store.ErrConflict) {
			a.err = nil
		}
	}
	return sum, a.end()
}
