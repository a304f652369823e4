package table

import (
	"context"
	"slices"
	"time"

	"github.com/larder/larder/internal/cpu"
	"github.com/larder/larder/internal/slot"
	"github.com/larder/larder/store"
)

// A reader takes no lock. It watches a slot, copies the record, and then asks
// the witness whether the slot changed. Until then the copy may be garbage.

// Get implements store.Store.
func (t *Table) Get(_ context.Context, key store.Key, dst []byte) (store.Entry, bool, error) {
	var e store.Entry
	_, found, err := t.Read(&key, t.hash(&key), dst, &e)
	return e, found, err
}

// Read is Get for a caller that has the key's Hash. It fills e, and returns a
// stamp that is valid while Get would return the same entry or it has expired.
func (t *Table) Read(key *store.Key, hash uint64, dst []byte, e *store.Entry) (slot.Stamp, bool, error) {
	stamp, found := t.read(key, hash, 0, dst, e)
	if found && !t.config.Passive {
		stamp.Use()
	}
	return stamp, found, t.errClosed()
}

// GetMany implements store.Store.
func (t *Table) GetMany(ctx context.Context, keys []store.Key, found func(int, store.Entry)) error {
	return t.GetManyStamped(ctx, keys, func(i int, e store.Entry, _ slot.Validity) { found(i, e) })
}

// GetManyStamped is GetMany with the validity of each entry.
func (t *Table) GetManyStamped(_ context.Context, keys []store.Key, found func(int, store.Entry, slot.Validity)) error {
	var buffer []byte
	for i := range keys {
		var e store.Entry
		stamp, ok, err := t.Read(&keys[i], t.hash(&keys[i]), buffer[:0], &e)
		if err != nil {
			return err
		}
		if ok {
			buffer = e.Value
			found(i, e, slot.Validity{Stamp: stamp, Until: store.Never})
		}
	}
	return nil
}

// Peek implements store.Store.
func (t *Table) Peek(_ context.Context, key store.Key) (store.Entry, bool, error) {
	var e store.Entry
	_, found := t.read(&key, t.hash(&key), 0, nil, &e)
	return e, found, t.errClosed()
}

// AppendRaw is a shortcut for the commonest Get: it appends an entry's []byte or
// string value that has no Meta. hash is the name's Hash. If it is not
// sure of the answer, ask Get.
func (t *Table) AppendRaw(scope store.Scope, name string, hash uint64, dst []byte) (value []byte, found, sure bool) {
	s := t.shardOf(hash)
	home := s.home(hash)
	w := s.buckets[home].Watch(0)
	if w.Word()&(slot.Tag|slot.Lease) != slot.TagOf(hash) {
		var p place
		if p, w = s.candidate(placeAt(home, 1), hash, 0); p == nowhere {
			return nil, false, !t.closed.Load()
		}
	}
	r, room := t.inPage(w.Word().Address())
	tick := cpu.Ticks() // while the record is on its way from memory
	if r == nil || r.keyShape != shapeOf(store.Entries, scope, name) || r.metaLen != 0 || r.format >= store.JSON {
		return nil, false, false
	}
	if !t.clock.Far(tick, int64(r.expires)) && t.expired(r.expires) {
		return nil, false, false
	}
	switch keyLen, size := len(scope)+len(name), r.valueLen; {
	case uint64(keyLen)+uint64(size) > uint64(room):
		if dst, found = t.appendStraddling(w.Word().Address(), scope, name, dst); !found {
			return nil, false, false
		}
	case r.hasScope(scope) && r.hasName(len(scope), name):
		dst = append(dst, r.bytes(keyLen, int(size))...)
	default:
		return nil, false, false
	}
	if cpu.Fence(); !w.Valid() || t.closed.Load() {
		return nil, false, false
	}
	w.Use()
	return dst, true, true
}

func (t *Table) appendStraddling(address uint32, scope store.Scope, name string, dst []byte) ([]byte, bool) {
	r := *t.record(address)
	c := t.open(address, &r)
	if !t.plausible(&r) || !c.consume(string(scope)) || !c.consume(name) {
		return nil, false
	}
	dst = c.appendTo(slices.Grow(dst, int(r.valueLen)), int(r.valueLen))
	return dst, !c.lost
}

// overtakenLimit is how often a reader is overtaken before it asks writers to
// let it finish. A large value that is rewritten without pause would otherwise
// never be read.
const overtakenLimit = 2

// read fills e with a key's unexpired entry or lease.
func (t *Table) read(key *store.Key, hash uint64, kind slot.Word, dst []byte, e *store.Entry) (slot.Stamp, bool) {
	s := t.shardOf(hash)
	for try := 0; ; try++ {
		p, stamp := s.find(key, hash, kind)
		if p == nowhere {
			break
		}
		askWriters := try >= overtakenLimit && !t.config.Passive
		if askWriters {
			s.lock.overtook.Store(1)
		}
		// The clock comes before the witness, or a reader paused between them
		// would judge the key by the expiry of a record since replaced.
		live := t.copyOut(stamp.Word(), e, dst) && !t.expired(e.Expires)
		cpu.Fence()
		if stamp.Valid() {
			if askWriters {
				s.lock.overtook.Store(0)
			}
			if live {
				return stamp, true
			}
			break
		}
	}
	*e = store.Entry{} // it may hold garbage, or what has expired
	return slot.Stamp{}, false
}

// copyOut fills e from the record that its witness watches, and reports
// whether that made sense.
func (t *Table) copyOut(w slot.Word, e *store.Entry, dst []byte) bool {
	r, c, ok := t.describe(w, e)
	if !ok {
		return false
	}
	c.skip(r.keyShape.length())
	if e.Meta = nil; r.metaLen == 0 {
		e.Value = c.appendTo(slices.Grow(dst, int(r.valueLen)), int(r.valueLen))
		return !c.lost
	}
	n := int(r.valueLen) + int(r.metaLen)
	both := c.appendTo(slices.Grow(dst, n), n)
	if c.lost {
		return false
	}
	end := len(both) - int(r.metaLen)
	e.Value, e.Meta = both[:end], both[end:]
	return true
}

// describe copies the header that e's witness watches, fills in e from it, and
// returns a cursor at the key.
func (t *Table) describe(w slot.Word, e *store.Entry) (record, cursor, bool) {
	if !t.inRange(w.Address()) {
		return record{}, cursor{}, false
	}
	r := *t.record(w.Address())
	e.Format, e.Pinned = r.format, w&slot.Pinned != 0
	// A version runs ahead of the clock by a nanosecond for each write in a tick.
	e.Version, e.Written, e.Expires = uint64(r.version), r.version-r.version%store.Instant(time.Millisecond), r.expires
	return r, t.open(w.Address(), &r), t.plausible(&r)
}

// plausible keeps a damaged length from causing a huge allocation.
func (t *Table) plausible(r *record) bool { return r.valueLen <= max(t.header.Bytes, pageSize) }
