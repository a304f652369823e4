package larder

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/larder/larder/store"
)

// Set stores v for ttl, and voids any load of the key that is under way. If v
// is refused, the key's old value is removed, since it is out of date.
func Set[V any](ctx context.Context, c *Cache, key string, v V, ttl time.Duration, opts ...Option) error {
	if raw, ok := any(v).([]byte); ok && len(opts) == 0 && ttl >= time.Millisecond && c.validName(key) {
		var w store.Write // filled in place: copying it would stall the loads that follow
		w.Value, w.Format, w.TTL = raw, bytesFormat(raw), ttl
		if _, err := c.put(ctx, key, &w); err != nil {
			return c.outdate(ctx, key, err)
		}
		return nil
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	d := draft{name: key, buffer: buffer}
	prepare(c, &d, v, ttl, opts)
	return c.set(ctx, &d)
}

func (c *Cache) set(ctx context.Context, d *draft) error {
	if stored, err := c.commit(ctx, d); !stored {
		return c.outdate(ctx, d.name, err)
	}
	return nil
}

// outdate removes the value that a Set did not replace.
func (c *Cache) outdate(ctx context.Context, name string, cause error) error {
	key := c.key(store.Entries, name)
	c.flights.void(key)
	if c.validName(name) && !errors.Is(cause, ErrUnavailable) && !errors.Is(cause, ErrClosed) {
		cause = errors.Join(cause, c.store.Delete(context.WithoutCancel(ctx), key))
	}
	return c.fail("set", name, cause)
}

// Add stores v for ttl only if the key has no value, and reports whether it did.
func Add[V any](ctx context.Context, c *Cache, key string, v V, ttl time.Duration, opts ...Option) (bool, error) {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	d := draft{name: key, buffer: buffer, Write: store.Write{If: store.IfAbsent}}
	prepare(c, &d, v, ttl, opts)
	stored, err := c.add(ctx, &d)
	return stored, c.fail("add", key, err)
}

// draft is a write whose value is encoded. With a TTL of 0 it is not to be made.
type draft struct {
	store.Write
	name   string
	buffer *[]byte // holds the Value and the Meta
	shape  uint64
	tags   []string
	err    error
}

// prepare is the part of a write that runs the caller's code.
func prepare[V any](c *Cache, d *draft, v V, ttl time.Duration, opts []Option) {
	if d.err = cmp.Or(c.checkNames(d.name), checkDuration("the ttl", ttl)); d.err != nil {
		return
	}
	if len(opts) > 0 {
		pick, err := ttlFromOf[V](opts)
		d.tags, d.err = c.tagsOf(opts)
		if d.err = cmp.Or(d.err, err); d.err == nil && pick != nil {
			ttl, d.err = pickedTTL(pick(v))
		}
	}
	if *d.buffer = (*d.buffer)[:0]; d.err == nil && ttl != 0 {
		d.TTL = ttl
		d.Item, d.shape, d.err = encode(v, d.buffer)
	}
}

func (c *Cache) commit(ctx context.Context, d *draft) (bool, error) {
	if d.err != nil || d.TTL == 0 {
		return false, d.err
	}
	tags, err := c.holdTags(ctx, d.tags, d.TTL, false)
	if err != nil {
		return false, err
	}
	end := len(*d.buffer)
	*d.buffer = (&meta{shape: d.shape, tags: tags}).appendTo(*d.buffer)
	d.Meta = (*d.buffer)[end:]
	return c.put(ctx, d.name, &d.Write)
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

func (c *Cache) put(ctx context.Context, name string, w *store.Write) (stored bool, err error) {
	var version uint64
	if c.table != nil {
		version, err = c.table.Write(ctx, c.scope, name, c.hash(name), w)
	} else if version, err = c.store.Set(ctx, c.key(store.Entries, name), *w); version != 0 {
		c.count(store.Wrote)
	}
	if version != 0 && c.flights.unguarded.Load() != 0 {
		c.flights.void(c.key(store.Entries, name))
	}
	return version != 0, err
}

// add is commit for a write that must find no value. An entry in its way does not
// count if it was invalidated.
func (c *Cache) add(ctx context.Context, d *draft) (bool, error) {
	stored, err := c.commit(ctx, d)
	for !stored && err == nil && d.TTL != 0 {
		e, current, peekErr := c.peek(ctx, d.name)
		if peekErr != nil || current || e.Version == d.Match {
			return false, peekErr
		}
		d.Match = e.Version
		stored, err = c.put(ctx, d.name, &d.Write)
	}
	return stored, err
}

func (c *core) wrote(key store.Key) {
	c.flights.void(key)
	c.count(store.Wrote)
}

// Delete removes keys, and voids their loads that are under way.
func (c *Cache) Delete(ctx context.Context, keys ...string) error {
	return c.remove(ctx, "delete", store.Entries, keys)
}

// Invalidate removes the entries of this scope that have any of the tags, and
// voids loads with those tags that are under way. Its cost does not depend on
// how many entries there are.
func (c *Cache) Invalidate(ctx context.Context, tags ...string) error {
	sorted := slices.Sorted(slices.Values(tags))
	isGone := func(tag string) bool { _, found := slices.BinarySearch(sorted, tag); return found }
	defer c.flights.voidIf(func(f *flight) bool { return f.key.Scope == c.scope && slices.ContainsFunc(f.tagNames, isGone) })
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
