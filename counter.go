package larder

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/larder/larder/store"
)

// Increment adds by to a counter and returns the sum, atomically across
// processes. It starts an absent counter at 0, and sets ttl only then. It also
// works on an integer written by Set; Get[int64] reads the counter. A counter
// is never evicted, so a new one can get ErrFull.
func (c *Cache) Increment(ctx context.Context, key string, by int64, ttl time.Duration) (int64, error) {
	if !c.validName(key) || ttl < time.Millisecond {
		return 0, c.fail("increment", key, cmp.Or(c.checkNames(key), checkDuration("the ttl", ttl)))
	}
	for expected := []byte(nil); ; {
		sum, err := c.store.Increment(ctx, c.key(store.Entries, key), by, ttl, expected)
		if err == nil {
			c.wrote(c.key(store.Entries, key))
			return sum, nil
		}
		if errors.Is(err, store.ErrConflict) {
			expected, err = c.prepareCounter(ctx, key, ttl)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return 0, c.fail("increment", key, err)
		}
	}
}

// prepareCounter deals with an entry that has meta, and returns the meta to
// expect. Its tags become as safe from eviction as the counter; if they were
// invalidated, the counter starts again.
func (c *Cache) prepareCounter(ctx context.Context, name string, ttl time.Duration) ([]byte, error) {
	key := c.key(store.Entries, name)
	e, found, err := c.store.Peek(ctx, key)
	if err != nil || !found {
		return nil, err
	}
	var m meta
	if err := m.parse(e.Meta); err != nil {
		return nil, err
	}
	if current, err := c.extendTags(ctx, m.tags, 0, true); current || err != nil {
		return e.Meta, err
	}
	zero := store.Item{Format: store.JSON, Value: []byte("0"), Pinned: true}
	_, err = c.store.Set(ctx, key, store.Write{Item: zero, TTL: ttl, If: store.IfAbsent, Match: e.Version})
	return nil, err
}
