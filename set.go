package larder

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/larder/larder/internal/codec"
	"github.com/larder/larder/internal/entry"
	"github.com/larder/larder/store"
)

// Set stores v for ttl, and keeps out the result of any load of the key that is
// under way. If v is refused, the key's old value is removed, since it is out of date.
func Set[V any](ctx context.Context, c *Cache, key string, v V, ttl time.Duration, opts ...Option) error {
	start := c.startTime()
	if raw, ok := any(v).([]byte); ok && raw != nil && c.table != nil && len(opts) == 0 && ttl >= time.Millisecond && c.isValidName(key) {
		// Plain bytes need no encoding and no metadata, so they go straight to a table.
		var w store.Write
		w.Value, w.TTL = raw, ttl
		if _, err := c.table.Write(ctx, c.scope, key, c.hash(key), &w); err != nil {
			return c.finish(ctx, start, "set", key, Done, c.afterFailedSet(ctx, key, err, true))
		}
		c.loads.Wrote(c.scope, key)
		return c.observe(ctx, start, "set", key, Done, nil)
	}
	var w pendingWrite
	prepareOne(c, &w, key, &v, ttl, opts)
	err := c.set(ctx, &w)
	buffers.Put(w.buffer)
	return c.finish(ctx, start, "set", key, Done, err)
}

// Add stores v for ttl only if the key has no value, and reports whether it did.
func Add[V any](ctx context.Context, c *Cache, key string, v V, ttl time.Duration, opts ...Option) (bool, error) {
	start := c.startTime()
	var w pendingWrite
	prepareOne(c, &w, key, &v, ttl, opts)
	stored, err := c.add(ctx, &w)
	buffers.Put(w.buffer)
	return stored, c.finish(ctx, start, "add", key, Done, err)
}

// pendingWrite is a write whose value is encoded. With a TTL of 0 it is not to be made.
type pendingWrite struct {
	store.Write
	name   string
	hash   uint64
	buffer *[]byte // holds the Value and the Meta
	tags   []string
	err    error // why it cannot be made

	oldTags []entry.Tag // for Update, those of the entry that it read, which must still be valid
}

// prepareOne fills w for a call that writes one key. Its buffer is from the pool.
func prepareOne[V any](c *Cache, w *pendingWrite, name string, v *V, ttl time.Duration, opts []Option) {
	w.name, w.hash = name, c.hash(name)
	if c.table != nil {
		c.table.Prefetch(w.hash) // it arrives while the value is encoded
	}
	w.buffer = buffers.Get().(*[]byte)
	var s settings[V]
	w.err = s.parse(c, opts)
	s.prepare(c, w, v, ttl)
	if c.table != nil {
		c.table.PrefetchRecord(w.hash) // the old one, whose key the write compares
	}
}

// prepare is the part of a write that runs the caller's code.
func (s *settings[V]) prepare(c *Cache, w *pendingWrite, v *V, ttl time.Duration) {
	if !c.isValidName(w.name) || ttl < time.Millisecond {
		w.err = cmp.Or(c.checkNames(w.name), checkDuration("the ttl", ttl))
	}
	if w.err == nil {
		w.TTL, w.err = s.ttlOf(v, ttl)
	}
	if w.err != nil || w.TTL == 0 {
		return
	}
	if w.tags, w.err = s.tagsOf(c, v); w.err != nil {
		return
	}
	w.Pinned = s.pinned
	w.Value, w.Format, w.err = codec.For[V](c.codecs).Append((*w.buffer)[:0], v)
}

func (w *pendingWrite) isToBeMade() bool { return w.err == nil && w.TTL != 0 }

// addMeta records the versions of the write's tags.
func (c *Cache) addMeta(ctx context.Context, w *pendingWrite) (err error) {
	var meta entry.Meta
	if len(w.tags) > 0 {
		meta.Tags, err = c.store.EnsureTags(ctx, c.scope, w.tags, store.Extension{TTL: w.TTL, Pin: w.Pinned, Reserved: w.Reserved})
	}
	*w.buffer = meta.AppendTo(w.Value, w.Format)
	w.Meta = (*w.buffer)[len(w.Value):]
	return err
}

// put makes a write, and reports whether its condition held.
func (c *Cache) put(ctx context.Context, w *pendingWrite) (bool, error) {
	return entry.WithRoom(ctx, c.store, func() (bool, error) { return c.putOnce(ctx, w) })
}

// putOnce sets w.err if it fails before the store has seen the write.
func (c *Cache) putOnce(ctx context.Context, w *pendingWrite) (stored bool, err error) {
	if w.err = c.addMeta(ctx, w); w.err != nil {
		return false, w.err
	}
	// An Invalidate leaves the old entry's version as it is, so its tags are checked
	// again, after the new ones are recorded. One that comes later still reaches those.
	if len(w.oldTags) > 0 {
		if valid, err := c.store.PeekTags(ctx, c.scope, w.oldTags, nil); !valid {
			return false, err
		}
	}

	var version uint64
	if c.table != nil {
		version, err = c.table.Write(ctx, c.scope, w.name, w.hash, &w.Write) // the table counts it
	} else if version, err = c.store.Set(ctx, c.key(store.Entries, w.name), w.Write); version != 0 {
		c.count(store.Wrote)
	}
	if version != 0 || err != nil && !errors.Is(err, store.ErrConflict) {
		c.loads.Wrote(c.scope, w.name)
	}
	if version != 0 && w.Pinned {
		c.store.PinTagsAgain(ctx, c.scope, w.Meta)
	}
	return version != 0, err
}

// set makes a write, or else removes the value that it was to replace.
func (c *Cache) set(ctx context.Context, w *pendingWrite) (err error) {
	if w.isToBeMade() {
		if _, err = c.put(ctx, w); err == nil {
			return nil
		}
	}
	return c.afterFailedSet(ctx, w.name, cmp.Or(err, w.err), w.err == nil)
}

// afterFailedSet removes the value that a Set did not replace, and returns the
// cause. Redis does that itself once it is back, if it was sent the write, and a
// table that has timed out would time out again.
func (c *Cache) afterFailedSet(ctx context.Context, name string, cause error, sent bool) error {
	defer c.loads.Wrote(c.scope, name)
	if !c.isValidName(name) || errors.Is(cause, ErrClosed) || sent && errors.Is(cause, ErrUnavailable) {
		return cause
	}
	return errors.Join(cause, c.store.Delete(context.WithoutCancel(ctx), c.key(store.Entries, name)))
}

// add makes a write that must find no value. An entry in its way does not count
// if it was invalidated, or only stands for the lack of a value.
func (c *Cache) add(ctx context.Context, w *pendingWrite) (stored bool, err error) {
	if !w.isToBeMade() {
		return false, w.err
	}
	w.If = store.IfAbsent
	stored, err = c.put(ctx, w)
	if !errors.Is(err, store.ErrConflict) {
		return stored, err
	}
	var a attempt
	for errors.Is(err, store.ErrConflict) {
		if !a.next(ctx, c, w.name) || a.HasValue() {
			return false, a.end()
		}
		w.Match = a.Version
		stored, err = c.put(ctx, w)
	}
	return stored, cmp.Or(err, a.end())
}

// wrote follows a change to an entry that put did not make.
func (c *Cache) wrote(name string) {
	c.loads.Wrote(c.scope, name)
	c.count(store.Wrote)
}
