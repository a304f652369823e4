package table

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/larder/larder/internal/cpu"
	"github.com/larder/larder/internal/slot"
	"github.com/larder/larder/store"
)

// batchBuckets is how many buckets Flush handles each time that it takes a lock. A scan
// prefetches the records of as many together.
const batchBuckets = 64

// Scan implements store.Store. It takes no lock.
func (t *Table) Scan(ctx context.Context, space store.Space, scope store.Scope, prefix string) iter.Seq2[store.Listing, error] {
	// Locks and schedules are pinned, so finding them reads few records.
	var flags slot.Word
	switch space {
	case store.Locks:
		flags = slot.Lease | slot.Pinned
	case store.Intervals:
		flags = slot.Pinned
	}
	return t.scan(ctx, space, scope, prefix, flags)
}

// ScanPinned is Scan for the pinned entries of a space, in every scope.
func (t *Table) ScanPinned(ctx context.Context, space store.Space) iter.Seq2[store.Listing, error] {
	return t.scan(ctx, space, "", "", slot.Pinned)
}

// scan lists the records that have all the flags in want. It lists leases only if want has slot.Lease.
func (t *Table) scan(ctx context.Context, space store.Space, scope store.Scope, prefix string, want slot.Word) iter.Seq2[store.Listing, error] {
	mask := want | slot.Lease
	return func(yield func(store.Listing, error) bool) {
		var places []place
		var l store.Listing
		for i := range t.shards {
			s := &t.shards[i]
			for from := 0; from < len(s.buckets); from += batchBuckets {
				places = places[:0]
				for p, w := range s.occupied(from, from+batchBuckets) {
					if w&mask == want {
						r, _ := t.inPage(w.Address())
						r.prefetch()
						places = append(places, p)
					}
				}
				for _, p := range places {
					word, ok := s.list(p, &l)
					matches := l.Key.Space == space && scope.Contains(l.Key.Scope) && strings.HasPrefix(l.Key.Name, prefix)
					if ok && word&mask == want && matches && !yield(l, nil) {
						return
					}
				}
			}
			if err := errors.Join(ctx.Err(), t.errEnded()); err != nil {
				yield(store.Listing{}, err)
				return
			}
		}
	}
}

// list fills l from the record at p, and reports whether that is there and unexpired.
func (s *shard) list(p place, l *store.Listing) (word slot.Word, ok bool) {
	bucket, i := s.slot(p)
	for {
		stamp := bucket.Stamp(i)
		word = stamp.Word()
		ok = word.Address() != 0 && s.t.copyListing(word, l)
		cpu.Fence()
		if stamp.Valid() || word.Address() == 0 {
			return word, ok && l.Version != 0 && !s.t.expired(l.Expires) && s.t.errEnded() == nil
		}
	}
}

// copyListing fills l from the record that w names, and reports whether that
// made sense.
func (t *Table) copyListing(w slot.Word, l *store.Listing) bool {
	shared, ok := t.describe(w, &l.Entry)
	if !ok {
		return false
	}
	r := *shared // a copy does not change between the check and its use
	if !t.plausible(&r) {
		return false
	}
	c := t.open(w.Address(), &r)
	keyLen := r.keyShape.length()
	room := make([]byte, 0, keyLen+int(r.metaLen))
	l.Key, l.Size = readKey(&c, r.keyShape, room), int(r.valueLen)
	if l.Key.Space == store.Locks {
		l.Version = t.tokenOf(store.Locks, c.appendTo(nil, l.Size))
	} else {
		c.skip(l.Size)
	}
	l.Meta = c.appendTo(room[keyLen:keyLen], int(r.metaLen))
	return !c.lost
}

// readKey reads the key at the cursor. The key's strings use room, if they fit there.
func readKey(c *cursor, shape keyShape, room []byte) store.Key {
	both := text(c.appendTo(room, shape.length()))
	cut := min(shape.scopeLen(), len(both))
	return store.Key{Space: shape.space(), Scope: store.Scope(both[:cut]), Name: both[cut:]}
}

// Flush implements store.Store. It holds each lock only briefly, and goes on
// to the other shards if one is unavailable.
func (t *Table) Flush(ctx context.Context, scope store.Scope) error {
	var first error
	for i := range t.shards {
		first = cmp.Or(first, t.shards[i].flush(ctx, scope))
	}
	return first
}

func (s *shard) flush(ctx context.Context, scope store.Scope) error {
	// Leases go first. A load that ended during a single pass could put its
	// entry in a bucket that was done already.
	for _, kind := range [...]slot.Word{slot.Lease, 0} {
		for from := 0; from < len(s.buckets); from += batchBuckets {
			more, err := s.flushBatch(ctx, scope, kind, from)
			if err != nil {
				return err
			}
			if !more {
				break
			}
		}
	}
	return nil
}

// flushBatch removes a scope's entries or leases from one batch of buckets. It reports
// whether the shard has any record of that kind left.
func (s *shard) flushBatch(ctx context.Context, scope store.Scope, kind slot.Word, from int) (more bool, err error) {
	if err := s.acquire(ctx); err != nil {
		return false, err
	}
	defer s.unlock(&err)
	for p, w := range s.occupied(from, from+batchBuckets) {
		if w&slot.Lease != kind {
			continue
		}
		r := s.t.record(w.Address())
		if !r.keyShape.space().Flushed() || r.keyShape.scopeLen() < len(scope) {
			continue
		}
		if c := s.t.open(w.Address(), r); c.consume(string(scope)) {
			s.remove(p)
		}
	}
	if kind == slot.Lease {
		return s.leases > 0, nil
	}
	return s.records > 0, nil
}
