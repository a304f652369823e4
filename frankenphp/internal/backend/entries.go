package backend

import (
	"fmt"
	"sync"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/internal/external"
)

// Get reads a key for a caller that has its known version, or 0.
func (c *Cache) Get(key string, known uint64) (Value, error) {
	e, err := c.external.Get(ctx, ownName(key))
	return valueOf(e, known), err
}

// GetMany reads keys, with one round trip if the store is remote.
func (c *Cache) GetMany(keys []string) ([]Value, error) {
	keys = ownNames(keys)
	found, err := c.external.GetMany(ctx, keys)
	values := make([]Value, len(keys))
	for i, key := range keys {
		values[i] = valueOf(found[key], 0)
	}
	return values, err
}

// Take reads and removes a key.
func (c *Cache) Take(key string) (Value, error) {
	v, found, err := larder.Take[any](ctx, c.cache, ownName(key))
	return valueOf(external.Entry{Value: v, Found: found}, 0), err
}

// buffers holds serialized values on their way to the store.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Put stores a value.
func (c *Cache) Put(key string, v Value, ttl Seconds, tags []string) error {
	if v.Kind != Serialized {
		return larder.Set(ctx, c.cache, ownName(key), v.stored(), ttl.duration(), tagged(tags)...)
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = v.appendSerialized((*buffer)[:0])
	return larder.Set(ctx, c.cache, ownName(key), *buffer, ttl.duration(), tagged(tags)...)
}

// PutMany stores each value under the key with the same index.
func (c *Cache) PutMany(keys []string, values []Value, ttl Seconds, tags []string) error {
	if len(keys) != len(values) {
		return fmt.Errorf("larder: set: there are %d keys and %d values", len(keys), len(values))
	}
	batch := make(map[string]any, len(keys))
	for i, key := range keys {
		batch[ownName(key)] = values[i].stored()
	}
	return larder.SetMany(ctx, c.cache, batch, ttl.duration(), tagged(tags)...)
}

// Add stores a value if the key has none.
func (c *Cache) Add(key string, v Value, ttl Seconds, tags []string, pinned bool) (bool, error) {
	options := tagged(tags)
	if pinned {
		options = append(options, larder.Pinned())
	}
	return larder.Add(ctx, c.cache, ownName(key), v.stored(), ttl.duration(), options...)
}

// Increment adds to a counter. A new one does not expire, as on Laravel's other stores.
func (c *Cache) Increment(key string, by int64, tags []string) (int64, error) {
	key = ownName(key)
	if len(tags) == 0 {
		return c.cache.Increment(ctx, key, by, larder.Forever)
	}
	// Increment would start an invalidated counter again without its tags, and
	// the next flush would miss it. Update writes them each time.
	ttl := larder.Forever
	if e, found, err := c.cache.Inspect(ctx, key); err != nil {
		return 0, err
	} else if found {
		ttl = max(e.TTL, time.Millisecond)
	}
	add := func(old int64, _ bool) (int64, error) {
		if sum := old + by; (sum > old) == (by > 0) {
			return sum, nil
		}
		return 0, larder.ErrOverflow
	}
	return larder.Update(ctx, c.cache, key, ttl, add, append(tagged(tags), larder.Pinned())...)
}

// Touch makes an entry end ttl from now, and reports whether there is one.
func (c *Cache) Touch(key string, ttl Seconds) (bool, error) {
	return c.cache.Touch(ctx, ownName(key), ttl.duration())
}

// Delete removes a key.
func (c *Cache) Delete(key string) error { return c.cache.Delete(ctx, ownName(key)) }

// Invalidate removes the entries that have any of the tags.
func (c *Cache) Invalidate(tags []string) error { return c.cache.Invalidate(ctx, ownNames(tags)...) }

// Flush removes every entry, and leaves the locks.
func (c *Cache) Flush() error { return c.cache.Flush(ctx) }

// tagged returns no option at all for no tags, which is the quickest write.
func tagged(tags []string) []larder.Option {
	if len(tags) == 0 {
		return nil
	}
	return []larder.Option{larder.Tags(ownNames(tags)...)}
}
