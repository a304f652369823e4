package larder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/larder/larder/internal/codec"
	"github.com/larder/larder/internal/entry"
	"github.com/larder/larder/internal/memo"
	"github.com/larder/larder/store"
)

// A lookup tries these in turn, and never loads:
//
//  1. The memo, if its stamps show that the store still has that version.
//  2. The key's entry in the store.
//  3. If that entry has another release's shape, the key's variant for this
//     type. A variant is valid only beside the entry that it was loaded for, so
//     a write or a delete by either release reaches both.
//  4. If the store is down, its fallback.

// lookup is the reading of one key as a V.
type lookup[V any] struct {
	probe
	name     string
	readOnly bool

	value V
	found bool
	err   error

	// Info describes the entry that a load would replace, even if it was of no
	// use. Its Version is 0 if there is none.
	memo.Info
	onFallback bool          // the store was down, so Info is about its fallback
	otherShape *entry.Record // the key's own entry, if a V cannot be read from it

	// rendered is JSON text that was made from another release's value. Get may return
	// it, but a load must not: its loader would have given other text.
	rendered *V
}

// reset readies l to look up a key that has the given hash.
func (l *lookup[V]) reset(c *Cache, name string, hash uint64, readOnly bool) {
	*l = lookup[V]{name: name, readOnly: readOnly}
	l.hash, l.last = hash, c.memo.Get(hash, c.scope, name)
}

// find looks up one key, starting afresh.
func (l *lookup[V]) find(ctx context.Context, c *Cache, name string, readOnly bool) {
	l.reset(c, name, c.hash(name), readOnly)
	l.read(ctx, c)
}

// buffers holds the bytes of a value on their way to or from a store.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// read looks up one key.
func (l *lookup[V]) read(ctx context.Context, c *Cache) {
	if !l.readMemo(c) && (c.table == nil || !c.table.Lacks(l.hash)) {
		l.readStore(ctx, c)
	}
}

// readStore takes the steps after the first.
func (l *lookup[V]) readStore(ctx context.Context, c *Cache) {
	buffer := buffers.Get().(*[]byte)
	var r entry.Record
	l.err = c.store.Read(ctx, c.key(store.Entries, l.name), l.hash, l.last.Tags, (*buffer)[:0], &r)
	if l.err == nil && r.Version != 0 {
		l.accept(c, &r, 0)
		*buffer = r.Value
	}
	buffers.Put(buffer)
	if l.err != nil {
		all := []lookup[V]{*l}
		readElsewhere(ctx, c, all)
		*l = all[0]
	}
}

// lookupMany looks up several keys in as few round trips as it can, and calls
// each for every name. Those that the memo did not have come last, in order.
func lookupMany[V any](ctx context.Context, c *Cache, names []string, readOnly bool, each func(*lookup[V])) {
	all, ok := batches.Get().(*[]lookup[V])
	if !ok {
		all = new([]lookup[V])
	}
	rest := slices.Grow(*all, len(names))
	var hashes [32]uint64
	for some := range slices.Chunk(names, len(hashes)) {
		for i, name := range some { // their waits for memory overlap
			hashes[i] = c.hash(name)
			c.memo.Prefetch(hashes[i])
		}
		for i, name := range some {
			l := &rest[:len(rest)+1][len(rest)]
			l.reset(c, name, hashes[i], readOnly)
			if l.readMemo(c) {
				each(l)
			} else {
				rest = rest[:len(rest)+1]
			}
		}
	}
	readEntries(ctx, c, c.store, rest, func(*lookup[V]) bool { return true })
	readElsewhere(ctx, c, rest)
	for i := range rest {
		each(&rest[i])
	}
	clear(rest[:min(len(rest)+1, len(names))])
	*all = rest[:0]
	batches.Put(all)
}

// batches holds the slices of lookupMany. One of another type is dropped.
var batches sync.Pool

// readMemo takes the memo's value if that is sure to be current.
func (l *lookup[V]) readMemo(c *Cache) bool {
	e := l.last
	if e.ValidUntil == 0 || c.clock.Passed(int64(e.ValidUntil)) || !e.Stamp.Valid() || !e.UseOthers() {
		return false
	}
	if l.takeFrom(c, e) {
		e.Stamp.Use()
		l.Info = e.Info
	}
	return l.found
}

// takeFrom gives l a memo entry's value, or a copy that the caller may change.
func (l *lookup[V]) takeFrom(c *Cache, e *memo.Entry) bool {
	switch v, isV := e.Value.(*V); {
	case !isV:
	case l.readOnly || e.Sharing == codec.Immutable:
		l.value, l.found = *v, true
	case e.Sharing == codec.Copyable:
		l.value, l.found = *v, true
		codec.For[V](c.codecs).Detach(&l.value)
	}
	return l.found
}

// readEntries reads from s the entries of the lookups that are wanted, or the
// variants of those that have met another shape.
func readEntries[V any](ctx context.Context, c *Cache, s *entry.Store, all []lookup[V], wanted func(*lookup[V]) bool) {
	var asked []*lookup[V]
	var keys []store.Key
	var likely []entry.Tag
	for i := range all {
		if l := &all[i]; wanted(l) {
			if asked == nil {
				asked, keys = make([]*lookup[V], 0, len(all)-i), make([]store.Key, 0, len(all)-i)
			}
			l.Info = memo.Info{}
			if l.otherShape != nil {
				l.Base = l.otherShape.Lineage()
			}
			asked, keys, likely = append(asked, l), append(keys, l.storeKey(c)), append(likely, l.last.Tags...)
		}
	}
	if len(asked) == 0 {
		return
	}
	err := s.ReadMany(ctx, keys, likely, func(i int, r *entry.Record) {
		l := asked[i]
		if l.Base != 0 {
			r.Beside(l.otherShape)
		}
		l.accept(c, r, l.Base)
	})
	for _, l := range asked {
		if err != nil && !l.found {
			l.err = err
		}
	}
}

// readElsewhere takes steps 3 and 4 for the lookups that need them.
func readElsewhere[V any](ctx context.Context, c *Cache, all []lookup[V]) {
	readEntries(ctx, c, c.store, all, func(l *lookup[V]) bool { return l.otherShape != nil })
	if c.fallback == nil {
		return
	}
	for i := range all {
		if l := &all[i]; errors.Is(l.err, ErrUnavailable) {
			l.onFallback, l.otherShape = true, nil
		}
	}
	readEntries(ctx, c, c.fallback.Store, all, func(l *lookup[V]) bool { return l.onFallback })
	readEntries(ctx, c, c.fallback.Store, all, func(l *lookup[V]) bool { return l.onFallback && l.otherShape != nil })
}

// storeKey returns the key of the entry that Info describes.
func (l *lookup[V]) storeKey(c *Cache) store.Key {
	if l.Base == 0 {
		return c.key(store.Entries, l.name)
	}
	return entry.VariantKey(c.key(store.Entries, l.name), codec.For[V](c.codecs).Shape())
}

var (
	errUnreadable = fmt.Errorf("%w: it was not written by this version of Larder", ErrWrongType)
	errRendered   = fmt.Errorf("%w: it is not JSON text", ErrWrongType)
)

// accept takes the value from an entry, or with a base from a variant, and puts
// it in the memo for next time.
func (l *lookup[V]) accept(c *Cache, r *entry.Record, base uint64) {
	l.Version, l.Base = r.Version, base
	if !r.Valid {
		return
	}
	l.Written, l.Expires, l.Pinned, l.Restored = r.Written, r.Expires, r.Pinned, r.Restored
	l.Kind, l.Took, l.Fresh, l.Tags = r.Parsed.Kind, r.Parsed.Took, r.Parsed.Fresh, r.Parsed.Tags
	l.err = nil
	if !r.HasValue() {
		return
	}
	if last := l.last; last.Version == r.Version && last.Base == base && l.takeFrom(c, last) {
		if r.Validity.Until != 0 {
			c.memoPut(memo.Again[V](last), last.Sharing, &l.Info, r)
		}
		return
	}

	plan := codec.For[V](c.codecs)
	l.err = decode(plan, r, &l.value)
	if l.err == nil && plan.Renders(r.Value, r.Format) {
		l.rendered, l.value, l.err = new(l.value), *new(V), errRendered
	}
	if l.err != nil {
		// An entry that a load would not trust is replaced, not kept for others.
		if base == 0 && !r.Restored && r.Parsed.Kind == entry.Value {
			l.otherShape = new(*r)
		}
		return
	}
	l.found = true
	sharing := plan.Sharing(r.Format)
	if r.Format == store.Bytes {
		sharing = codec.Opaque // reading bytes again is as cheap as copying them
	}
	if (l.readOnly || sharing != codec.Opaque) && (l.last != memo.None || c.memo.Admits()) {
		e := memo.New(l.hash, c.scope, l.name, l.value, plan, r)
		c.memoPut(e, sharing, &l.Info, r)
		l.takeFrom(c, e)
	}
}

func decode[V any](plan *codec.Plan[V], r *entry.Record, v *V) error {
	if r.Parsed.Kind == entry.Unreadable {
		return errUnreadable
	}
	return plan.Decode(v, r.Value, r.Format, r.Parsed.JSONShape)
}

func (c *core) memoPut(e *memo.Entry, sharing codec.Sharing, info *memo.Info, r *entry.Record) {
	e.Info, e.Sharing = *info, sharing
	e.Stamp = r.Validity.Stamp
	e.SetOtherStamps(r.TagStamps)
	e.ValidUntil = min(r.Validity.Until, r.Expires)
	if !r.Restored {
		e.FastFrom, e.FastUntil = r.Written.Add(-clockSlack), min(e.ValidUntil, c.earliestRefresh(info))
	}
	c.memo.Put(e)
}

// clockSlack is how far in the future a store may honestly date a write.
const clockSlack = 2 * time.Second

// isFuture reports whether the clock has been set back since t. How long ago t
// was is then unknown, so whatever depends on that is taken to be due.
func isFuture(t, now store.Instant) bool { return t.Add(-clockSlack) > now }

func (c *core) countRead(found bool) {
	if found {
		c.count(store.Hit)
	} else {
		c.count(store.Miss)
	}
}
