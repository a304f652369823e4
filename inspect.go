package larder

import (
	"context"
	"iter"
	"time"

	"github.com/larder/larder/store"
)

// Info describes an entry.
type Info struct {
	Key    string
	Format string        // "string", "bytes" or "json"
	Size   int           // bytes in the encoded value
	Age    time.Duration // since it was written
	TTL    time.Duration // what is left, or Forever
	Pinned bool          // a counter or an interval's value, which is never evicted
	Tags   []string
}

// Inspection is an entry and its description.
type Inspection struct {
	Info
	Value []byte // as it is stored
	JSON  string // the value as JSON; bytes, and a string that is not UTF-8, are in base64
}

// Inspect describes a key's entry. It does not load, count, or make the entry
// any less likely to be evicted.
func (c *Cache) Inspect(ctx context.Context, key string) (Inspection, bool, error) {
	if err := c.checkNames(key); err != nil {
		return Inspection{}, false, c.fail("inspect", key, err)
	}
	e, current, err := c.peek(ctx, key)
	if !current {
		return Inspection{}, false, c.fail("inspect", key, err)
	}
	text, err := asJSON(&e.Item)
	if err != nil {
		text, err = asJSON(&store.Item{Value: e.Value})
	}
	return Inspection{Info: describe(key, &e, len(e.Value)), Value: e.Value, JSON: string(text)}, true, c.fail("inspect", key, err)
}

// peek returns a key's entry, if any, and whether its tags are current.
func (c *Cache) peek(ctx context.Context, name string) (store.Entry, bool, error) {
	e, found, err := c.store.Peek(ctx, c.key(store.Entries, name))
	if err != nil || !found {
		return store.Entry{}, false, err
	}
	current, err := c.peekTags(ctx, tagRecords{}, e.Meta)
	return e, current, err
}

// Keys lists this scope's entries whose keys start with prefix, in no order,
// with no side effect and in bounded memory. It visits the whole store. An
// entry that is there throughout appears once, or on Redis at least once.
func (c *Cache) Keys(ctx context.Context, prefix string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		records := tagRecords{}
		for l, err := range c.store.Scan(ctx, store.Entries, c.scope, prefix) {
			current := err == nil && l.Key.Scope == c.scope
			if current {
				current, err = c.peekTags(ctx, records, l.Meta)
			}
			if err != nil {
				yield(Info{}, c.fail("keys", prefix, err))
				return
			}
			if current && !yield(describe(l.Key.Name, &l.Entry, l.Size), nil) {
				return
			}
			if len(records) > 1024 {
				clear(records)
			}
		}
	}
}

func describe(name string, e *store.Entry, size int) Info {
	now := store.Now()
	info := Info{Key: name, Format: "bytes", Size: size, Age: max(now.Sub(e.Written), 0), TTL: max(e.Expires.Sub(now), 0), Pinned: e.Pinned}
	switch e.Format {
	case store.String:
		info.Format = "string"
	case store.JSON, store.Packed:
		info.Format = "json"
	}
	var m meta
	if m.parse(e.Meta) == nil {
		for _, t := range m.tags {
			info.Tags = append(info.Tags, t.name)
		}
	}
	return info
}
