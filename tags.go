package larder

import (
	"context"
	"time"

	"github.com/larder/larder/internal/slot"
	"github.com/larder/larder/store"
)

// A tag is an empty record. An entry notes the version of each of its tags
// before it loads, and is current while they all still have it. Versions never
// recur, so losing a tag's record invalidates and never revives.
type tag struct {
	name    string
	version uint64

	// Set by confirm, for the memo.
	witness slot.Stamp
	trusted store.Instant
}

// tagMargin keeps a tag alive for longer than an entry written just after it.
const tagMargin = 500 * time.Millisecond

// holdTags returns the tags' versions, making those that have none, and keeps
// them for ttl.
func (c *Cache) holdTags(ctx context.Context, names []string, ttl time.Duration, pin bool) ([]tag, error) {
	if len(names) == 0 {
		return nil, nil
	}
	tags := make([]tag, len(names))
	for i, name := range names {
		key, t := c.key(store.Tags, name), &tags[i]
		w := store.Write{Item: store.Item{Pinned: pin}, TTL: addTTL(ttl, tagMargin), If: store.IfAbsent}
		for t.name = name; t.version == 0; {
			var err error
			if t.version, err = c.store.Extend(ctx, key, store.Extension{Version: 0, TTL: w.TTL, Pin: pin}); t.version == 0 && err == nil {
				t.version, err = c.store.Set(ctx, key, w)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return tags, nil
}

// extendTags keeps tags for ttl, and reports whether all were still current.
func (c *Cache) extendTags(ctx context.Context, tags []tag, ttl time.Duration, pin bool) (bool, error) {
	for _, t := range tags {
		if version, err := c.store.Extend(ctx, c.key(store.Tags, t.name), store.Extension{Version: t.version, TTL: addTTL(ttl, tagMargin), Pin: pin}); version == 0 {
			return false, err
		}
	}
	return true, nil
}

// current parses stored meta into m, and reports whether its tags are current.
func (c *Cache) current(ctx context.Context, stored []byte, m *meta) (bool, error) {
	if err := m.parse(stored); err != nil || len(m.tags) == 0 {
		return err == nil, err
	}
	records, err := c.readTags(ctx, m.tags)
	return err == nil && records.confirm(m.tags), err
}

// tagRecords is the records of some tags of one scope, by name.
type tagRecords map[string]stampedEntry

type stampedEntry struct {
	store.Entry
	slot.Validity
}

func (c *Cache) readTags(ctx context.Context, tags []tag) (tagRecords, error) {
	records := tagRecords{}
	var keys []store.Key
	for _, t := range tags {
		if _, asked := records[t.name]; !asked {
			records[t.name], keys = stampedEntry{}, append(keys, c.key(store.Tags, t.name))
		}
	}
	return records, c.stamped(ctx, keys, func(i int, e store.Entry, v slot.Validity) { records[keys[i].Name] = stampedEntry{e, v} })
}

// confirm reports whether the tags are current, and gives each its witness.
func (records tagRecords) confirm(tags []tag) bool {
	for i := range tags {
		e := records[tags[i].name]
		if e.Version == 0 || e.Version != tags[i].version {
			return false
		}
		tags[i].witness, tags[i].trusted = e.Stamp, min(e.Until, e.Expires)
	}
	return true
}

// peekTags is current with no side effect. It asks the store only for records
// that it lacks, or that may be older than the entry.
func (c *Cache) peekTags(ctx context.Context, records tagRecords, stored []byte) (bool, error) {
	var m meta
	if m.parse(stored) != nil {
		return true, nil // it is there, whatever it means
	}
	for _, t := range m.tags {
		if records[t.name].Version != t.version {
			e, found, err := c.store.Peek(ctx, c.key(store.Tags, t.name))
			if err != nil || !found {
				return false, err
			}
			records[t.name] = stampedEntry{Entry: e}
		}
	}
	return records.confirm(m.tags), nil
}

// addTTL adds two durations that are not negative, stopping at Forever.
func addTTL(a, b time.Duration) time.Duration { return min(a, Forever-b) + b }
