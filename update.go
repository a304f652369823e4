package larder

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/larder/larder/internal/codec"
	"github.com/larder/larder/internal/entry"
	"github.com/larder/larder/internal/pause"
	"github.com/larder/larder/store"
)

// Each call here reads the entry, and then changes it only if it still has the
// version that was read. If it has not, the call starts again. Only Touch of a
// plain entry needs no reading.

// Take returns a key's value and deletes it. Of callers who race, one gets the
// value. A value that cannot be read as a V gives ErrWrongType, and stays.
func Take[V any](ctx context.Context, c *Cache, key string, _ ...Option) (V, bool, error) {
	start, plan := c.startTime(), codec.For[V](c.codecs)
	var v V
	var taken bool
	err := cmp.Or(c.checkNames(key), plan.Err())
	if err == nil {
		err = c.retry(ctx, key, func(r entry.Record) (done bool, err error) {
			if !r.HasValue() {
				return true, nil
			}
			if err = decode(plan, &r, &v); err == nil {
				taken, err = c.store.DeleteIf(ctx, c.key(store.Entries, key), store.IfVersion, r.Version)
			}
			return taken, err
		})
	}
	c.countRead(taken)
	if taken {
		c.wrote(key)
	} else {
		v = *new(V)
	}
	return v, taken, c.finish(ctx, start, "take", key, hitOrMiss(taken), err)
}

// Update stores for ttl what change makes of the key's value, and returns it. It
// loses no concurrent write: it holds no lock, but calls change again if the key
// was written meanwhile. If change fails, its error is returned as it is, and
// nothing is written.
//
// As with Set, the new entry has the tags and the pin that opts give it.
func Update[V any](ctx context.Context, c *Cache, key string, ttl time.Duration, change func(old V, found bool) (V, error), opts ...Option) (V, error) {
	start, plan := c.startTime(), codec.For[V](c.codecs)
	var s settings[V]
	var v V
	if err := cmp.Or(c.checkNames(key), checkDuration("the ttl", ttl), plan.Err(), s.parse(c, opts)); err != nil {
		return v, c.finish(ctx, start, "update", key, Done, err)
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	var changeErr error
	err := c.retry(ctx, key, func(r entry.Record) (done bool, err error) {
		var old V
		if r.HasValue() {
			if err = decode(plan, &r, &old); err != nil {
				return false, err
			}
		}
		if v, changeErr = change(old, r.HasValue()); changeErr != nil {
			return true, nil
		}
		w := pendingWrite{name: key, hash: c.hash(key), buffer: buffer}
		s.prepare(c, &w, &v, ttl)
		return c.replace(ctx, &r, &w)
	})
	if err = cmp.Or(changeErr, c.fail("update", key, err)); err != nil {
		v = *new(V)
	}
	return v, c.observe(ctx, start, "update", key, Done, err)
}

// replace makes a write if the key's entry is still old, and reports whether it was.
func (c *Cache) replace(ctx context.Context, old *entry.Record, w *pendingWrite) (bool, error) {
	if old.HasValue() {
		w.oldTags = old.Parsed.Tags
	}
	switch {
	case w.err != nil:
		return false, w.err
	case w.isToBeMade():
		w.If, w.Match = store.IfVersion, old.Version
		return c.put(ctx, w)
	}
	if valid, err := c.store.PeekTags(ctx, c.scope, w.oldTags, nil); !valid {
		return false, err
	}
	deleted, err := c.store.DeleteIf(ctx, c.key(store.Entries, w.name), store.IfVersion, old.Version)
	if deleted {
		c.wrote(w.name)
	}
	return deleted, err
}

// Touch makes a key's entry end ttl from now, whether that is sooner or later
// than it would have. It reports false if there is none, and never revives one
// that was deleted. The entry keeps its value, its age, its tags and its pin.
func (c *Cache) Touch(ctx context.Context, key string, ttl time.Duration) (bool, error) {
	start := c.startTime()
	if !c.isValidName(key) || ttl < time.Millisecond {
		return false, c.finish(ctx, start, "touch", key, Done, cmp.Or(c.checkNames(key), checkDuration("the ttl", ttl)))
	}
	version, err := c.store.Extend(ctx, c.key(store.Entries, key), store.Extension{TTL: ttl, Exact: true, PlainOnly: true})
	if errors.Is(err, store.ErrConflict) {
		err = c.retry(ctx, key, func(r entry.Record) (done bool, err error) {
			if !r.HasValue() {
				return true, nil
			}
			if valid, err := c.store.ExtendTags(ctx, c.scope, r.Parsed.Tags, store.Extension{TTL: ttl}); !valid {
				return false, err
			}
			version, err = c.store.Extend(ctx, c.key(store.Entries, key), store.Extension{Version: r.Version, TTL: ttl, Exact: true})
			return version != 0, err
		})
	}
	return version != 0, c.finish(ctx, start, "touch", key, Done, err)
}

// retry calls try with the key's latest entry until it is done or fails.
func (c *Cache) retry(ctx context.Context, name string, try func(entry.Record) (done bool, err error)) error {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	for lost := 0; ; lost++ {
		var r entry.Record
		if err := c.store.ReadLatest(ctx, c.key(store.Entries, name), (*buffer)[:0], &r); err != nil {
			return err
		}
		if r.Value != nil {
			*buffer = r.Value
		}
		if done, err := try(r); done || err != nil {
			return err
		}
		// Racers that keep meeting spread out, or over a network few would ever win.
		if c.store.Remote && lost >= 2 {
			pause.For(ctx, rand.N(100*time.Microsecond<<min(lost, 9)))
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}
