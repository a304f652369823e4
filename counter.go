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
	sum, err := c.increment(ctx, key, by, ttl)
	if err != nil {
		err = c.store.RetryIfFull(ctx, err, func() (err error) {
			sum, err = c.increment(ctx, key, by, ttl)
			return err
		})
	}
	return sum, c.finish(ctx, start, op, key, Done, err)
}

func (c *Cache) increment(ctx context.Context, name string, by int64, ttl time.Duration) (int64, error) {
	var expectedMeta []byte
	for {
		sum, err := c.store.Increment(ctx, c.key(store.Entries, name), by, ttl, expectedMeta)
		if err == nil {
			c.wrote(name)
			if expectedMeta != nil {
				c.store.PinTagsAgain(ctx, c.scope, expectedMeta)
			}
			return sum, nil
		}
		for errors.Is(err, store.ErrConflict) {
			expectedMeta, err = c.prepareCounter(ctx, name, ttl)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return 0, err
		}
	}
}

// prepareCounter deals with an entry that has metadata, and returns the metadata
// to expect. Its tags become as safe from eviction as the counter. If it has no
// value, as after an Invalidate, the counter starts again.
func (c *Cache) prepareCounter(ctx context.Context, name string, ttl time.Duration) ([]byte, error) {
	key := c.key(store.Entries, name)
	var r entry.Record
	switch err := c.store.ReadLatest(ctx, key, nil, &r); {
	case err != nil || r.Version == 0:
		return nil, err
	case r.Parsed.Kind == entry.Unreadable:
		return nil, errUnreadable
	case r.HasValue():
		if valid, err := c.store.ExtendTags(ctx, c.scope, r.Parsed.Tags, store.Extension{Pin: true}); valid || err != nil {
			return r.Meta, err
		}
	}
	zero := store.Item{Format: store.JSON, Value: []byte("0"), Pinned: true}
	_, err := c.store.Set(ctx, key, store.Write{Item: zero, TTL: ttl, If: store.IfAbsent, Match: r.Version})
	return nil, err
}
