package larder

import (
	"context"
	"strings"

	"github.com/larder/larder/internal/codec"
	"github.com/larder/larder/internal/slot"
	"github.com/larder/larder/store"
)

// reading is the result of reading one key. If it found an entry that was of
// no use, version still names that entry.
type reading[V any] struct {
	value V
	found bool
	err   error
	facts
}

// read takes the value from the memo if it can vouch for it, else from the store.
func (r *reading[V]) read(ctx context.Context, c *Cache, name string, readOnly bool) {
	*r = reading[V]{}
	r.readNoted(ctx, c, name, c.recall(name), readOnly)
}

// readNoted is read on an empty reading, given the key's note.
func (r *reading[V]) readNoted(ctx context.Context, c *Cache, name string, n *note, readOnly bool) {
	if r.recall(c, n, readOnly) {
		return
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	var e stampedEntry
	var found bool
	var err error
	if key := c.key(store.Entries, name); c.table != nil {
		e.Stamp, found, err = c.table.Read(&key, c.hash(name), (*buffer)[:0], &e.Entry)
		e.Until = store.Never
	} else {
		err = c.stamped(ctx, []store.Key{key}, func(_ int, got store.Entry, v slot.Validity) {
			e, found = stampedEntry{got, v}, true
			e.Value, e.Meta = append((*buffer)[:0], got.Value...), append([]byte(nil), got.Meta...)
		})
	}
	if r.err = err; err != nil || !found {
		return
	}
	*buffer, r.version = e.Value, e.Version
	if found, r.err = c.current(ctx, e.Meta, &r.meta); found {
		r.accept(c, name, &e, n, readOnly)
	}
}

// recall takes a note's value if the note is sure to be current.
func (r *reading[V]) recall(c *Cache, n *note, readOnly bool) bool {
	if n != nil && n.trusted != 0 && !c.clock.Passed(int64(n.trusted)) && n.holds() && r.reuse(n, readOnly) {
		r.facts = n.facts
	}
	return r.found
}

func (r *reading[V]) reuse(n *note, readOnly bool) bool {
	if kept, isV := n.value.(*V); isV {
		r.value, r.found = share(kept, n.sharing, readOnly)
	}
	return r.found
}

// accept decodes an entry whose meta is in r and whose tags are current, unless
// the key's last note has that version, and leaves a note for next time.
func (r *reading[V]) accept(c *Cache, name string, e *stampedEntry, last *note, readOnly bool) {
	r.version, r.written, r.expires = e.Version, e.Written, e.Expires
	if last != nil && last.version == e.Version && r.reuse(last, readOnly) {
		if e.Until != 0 {
			c.keep(c.vouch(*last, e, &r.facts))
		}
		return
	}
	v, err := decode[V](&e.Item, r.shape)
	if r.err = err; err != nil {
		return
	}
	sharing := sharingOf[V](e.Format)
	if (readOnly || sharing != codec.Opaque) && (last != nil || c.memo.admits()) {
		if cost := noteCost + len(name) + len(c.scope) + len(e.Meta) + tagCost*cap(r.tags) + codec.For[V](nil).Footprint(v); cost <= memoBytes/4 {
			n := note{name: strings.Clone(name), scope: c.scope, value: v, sharing: sharing, cost: int32(cost)}
			c.keep(c.vouch(n, e, &r.facts))
			r.value, r.found = share(v, sharing, readOnly)
			return
		}
	}
	r.value, r.found = *v, true
}

// vouch returns n with the witness and the times of an entry just read.
func (c *Cache) vouch(n note, e *stampedEntry, f *facts) *note {
	n.facts, n.witness, n.trusted = *f, e.Stamp, min(e.Until, e.Expires)
	n.tagged = len(n.tags) > 0
	for i := range n.tags {
		n.trusted = min(n.trusted, n.tags[i].trusted)
	}
	n.calm = min(n.trusted, c.earliestRefresh(f))
	return &n
}

// orInterval gives a read that found nothing the value of the key's interval.
func (r *reading[V]) orInterval(ctx context.Context, c *Cache, name string, readOnly bool) {
	if r.found {
		return
	}
	var l *loaded
	if l, r.err = c.loadInterval(ctx, name, r.err); l != nil {
		r.take(l, readOnly)
	}
}

// take reads the result of a load.
func (r *reading[V]) take(l *loaded, readOnly bool) {
	r.found, r.err = false, nil
	if kept, isV := l.value.(*V); isV {
		r.value, r.found = share(kept, l.sharing, readOnly)
	}
	if !r.found {
		var v *V
		if v, r.err = decode[V](&l.item, l.shape); r.err == nil {
			r.value, r.found = *v, true
		}
	}
}
