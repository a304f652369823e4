package larder

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/larder/larder/store"
)

// Set stores v for ttl, and voids any load of the key that is under way. If v
// is refused, the key's old value is removed, since it is out of date.
func Set[V any](ctx context.Context, c *Cache, key string, v V, ttl time.Duration, opts ...Option) error {
	if err := c.checkNames(key); err != nil {
		return c.fail("set", key, err)
	}
	stored, err := write(ctx, c, key, v, ttl, store.Always, opts)
	if !stored {
		return c.fail("set", key, c.outdate(ctx, key, err))
	}
	return nil
}

// outdate removes the value that a Set did not replace.
func (c *Cache) outdate(ctx context.Context, name string, cause error) error {
	c.flights.void(c.key(store.Entries, name))
	if errors.Is(cause, ErrUnavailable) || errors.Is(cause, ErrClosed) {
		return cause
	}
	return errors.Join(cause, c.store.Delete(context.WithoutCancel(ctx), c.key(store.Entries, name)))
}

// Add stores v for ttl only if the key has no value, and reports whether it did.
func Add[V any](ctx context.Context, c *Cache, key string, v V, ttl time.Duration, opts ...Option) (bool, error) {
	if err := c.checkNames(key); err != nil {
		return false, c.fail("add", key, err)
	}
	stored, err := write(ctx, c, key, v, ttl, store.IfAbsent, opts)
	return stored, c.fail("add", key, err)
}

func write[V any](ctx context.Context, c *Cache, name string, v V, ttl time.Duration, when store.Condition, opts []Option) (bool, error) {
	if err := checkDuration("the ttl", ttl); err != nil {
		return false, err
	}
	w := store.Write{TTL: ttl, If: when}
	if raw, ok := any(v).([]byte); ok && len(opts) == 0 {
		w.Item = bytesItem(raw)
		return c.put(ctx, name, &w)
	}
	var m meta
	var tags []string
	var err error
	if len(opts) > 0 {
		pick, pickErr := ttlFromOf[V](opts)
		if tags, err = c.tagsOf(opts); err != nil || pickErr != nil {
			return false, cmp.Or(err, pickErr)
		}
		if pick != nil {
			if w.TTL, err = pickedTTL(pick(v)); w.TTL == 0 {
				return false, err
			}
		}
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = (*buffer)[:0]
	if w.Item, m.shape, err = encode(v, buffer); err != nil {
		return false, err
	}
	if m.tags, err = c.holdTags(ctx, tags, w.TTL, false); err != nil {
		return false, err
	}
	end := len(*buffer)
	*buffer = m.appendTo(*buffer)
	w.Meta = (*buffer)[end:]
	return c.put(ctx, name, &w)
}

// pickedTTL returns what TTLFrom picked, or 0 if the value is not to be stored.
func pickedTTL(ttl time.Duration) (time.Duration, error) {
	if ttl <= 0 {
		return 0, nil
	}
	if err := checkDuration("the ttl from TTLFrom", ttl); err != nil {
		return 0, err
	}
	return ttl, nil
}

func (c *Cache) put(ctx context.Context, name string, w *store.Write) (bool, error) {
	key := c.key(store.Entries, name)
	for {
		var version uint64
		var err error
		if c.table != nil {
			version, err = c.table.Write(ctx, &key, w)
		} else {
			version, err = c.store.Set(ctx, key, *w)
		}
		if version != 0 {
			c.wrote(key)
			return true, nil
		}
		if err != nil {
			return false, err
		}
		// The entry in the way of an Add does not count if it was invalidated.
		e, current, err := c.peek(ctx, name)
		if err != nil || current || e.Version == w.Match {
			return false, err
		}
		w.Match = e.Version
	}
}

func (c *core) wrote(key store.Key) {
	c.flights.void(key)
	c.counters.Count(store.Wrote)
}

// Delete removes keys, and voids their loads that are under way.
func (c *Cache) Delete(ctx context.Context, keys ...string) error {
	return c.remove(ctx, "delete", store.Entries, keys)
}

// Invalidate removes the entries of this scope that have any of the tags, and
// voids loads with those tags that are under way. Its cost does not depend on
// how many entries there are.
func (c *Cache) Invalidate(ctx context.Context, tags ...string) error {
	defer c.flights.voidIf(func(f *flight) bool { return f.key.Scope == c.scope && f.hasAnyTag(tags) })
	return c.remove(ctx, "invalidate", store.Tags, tags)
}

// remove deletes all the valid names, even if one is not.
func (c *Cache) remove(ctx context.Context, op string, space store.Space, names []string) error {
	keys := make([]store.Key, 0, len(names))
	var invalid error
	for _, name := range names {
		if c.validName(name) {
			keys = append(keys, c.key(space, name))
		} else if invalid == nil {
			invalid = c.fail(op, name, c.checkNames(name))
		}
	}
	err := c.store.Delete(ctx, keys...)
	for _, key := range keys {
		c.wrote(key)
	}
	return errors.Join(invalid, c.fail(op, only(names), err))
}

// only returns the name for an error message, if there is just one.
func only(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	return ""
}

// Flush removes the entries and counters of this scope and of those nested in
// it, and voids their loads that are under way. It leaves held locks, interval
// registrations and other apps' keys alone. It visits the whole store.
func (c *Cache) Flush(ctx context.Context) error {
	if err := c.checkScope(); err != nil {
		return c.fail("flush", "", err)
	}
	defer c.flights.voidIf(func(f *flight) bool { return c.scope.Contains(f.key.Scope) })
	return c.fail("flush", "", c.store.Flush(ctx, c.scope))
}
