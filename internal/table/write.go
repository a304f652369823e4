package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/larder/larder/internal/cpu"
	"github.com/larder/larder/internal/slot"
	"github.com/larder/larder/store"
)

// change is a write to one key, made under its shard's lock.
type change struct {
	*shard
	ctx  context.Context
	key  *store.Key
	hash uint64
}

// begin locks the key's shard. The caller defers unlock.
func (c *change) begin(ctx context.Context, t *Table, key *store.Key) error {
	c.ctx, c.key = ctx, key
	c.shard, c.hash = t.locate(key)
	return c.acquire(ctx)
}

// find returns the place of the key's entry or lease, expired or not.
func (c *change) find(kind slot.Word) place {
	var w slot.Witness
	return c.shard.find(c.key, c.hash, kind, &w)
}

// live returns the record at p unless there is none or it has expired.
func (c *change) live(p place) *record {
	if p == nowhere || c.t.expired(c.recordAt(p).expires) {
		return nil
	}
	return c.recordAt(p)
}

// now returns the time from which to count a ttl: a recent one where the lag
// is under a thousandth of the ttl.
func (t *Table) now(ttl time.Duration) store.Instant {
	if ttl < 1000*cpu.Lag {
		return store.Now()
	}
	return store.Instant(t.clock.Recent())
}

// Set implements store.Store.
func (t *Table) Set(ctx context.Context, key store.Key, w store.Write) (uint64, error) {
	return t.Write(ctx, &key, &w)
}

// Write is Set without the copies of its arguments.
func (t *Table) Write(ctx context.Context, key *store.Key, w *store.Write) (version uint64, err error) {
	if len(w.Value) > int(t.header.Bytes) && key.Space == store.Entries {
		return 0, fmt.Errorf("%w: it has %d bytes and the limit is %d; raise %s",
			store.ErrValueTooLarge, len(w.Value), t.header.Bytes, t.config.Raise)
	}
	now := t.now(w.TTL)
	var c change
	if err := c.begin(ctx, t, key); err != nil {
		return 0, err
	}
	defer c.unlock(&err)
	p := c.find(0)
	switch w.If {
	case store.IfAbsent:
		if r := c.live(p); r != nil && uint64(r.version) != w.Match {
			return 0, nil
		}
	case store.IfLeased:
		if c.leased(w.Match) == nowhere {
			return 0, nil
		}
	}
	return c.put(p, 0, &w.Item, now, now.Add(w.TTL))
}

// put writes a record and publishes it at p, or in a new slot if p is nowhere.
func (c *change) put(p place, kind slot.Word, item *store.Item, now, expires store.Instant) (uint64, error) {
	r := record{
		version: max(now, c.stamp+1), expires: expires, hash: c.hash, keyShape: shapeOf(c.key),
		valueLen: uint32(len(item.Value)), metaLen: uint16(len(item.Meta)), format: item.Format,
	}
	w := slot.TagOf(c.hash) | kind
	if item.Pinned {
		w |= slot.Pinned
	}
	size := r.extent()
	if p == nowhere || item.Pinned || !c.hasMemory(size) {
		if err := c.makeRoom(&need{place: p, word: w, record: &r, size: size, now: now}); err != nil {
			return 0, err
		}
	}
	if kind == 0 {
		c.endLease()
	}
	c.stamp = r.version
	step()
	address := c.allocate(size, &r)
	c.fill(address, &r, item)
	step()
	if p == nowhere {
		c.insert(address, w, &r)
	} else {
		c.replace(p, address, w, &r)
	}
	return uint64(r.version), nil
}

func (c *change) fill(address uint32, r *record, item *store.Item) {
	*c.t.record(address) = *r
	step()
	if b := c.t.inPage(address, int(r.length())-recordSize); b != nil {
		if c.key.Scope != "" {
			b = b[copy(b, c.key.Scope):]
		}
		b = b[copy(b, c.key.Name):]
		if b = b[copy(b, item.Value):]; len(b) > 0 {
			copy(b, item.Meta)
		}
		return
	}
	to := c.t.open(address, r)
	for _, part := range [...]string{string(c.key.Scope), c.key.Name, text(item.Value), text(item.Meta)} {
		to.write(part)
		step()
	}
}

func (s *shard) insert(address uint32, w slot.Word, r *record) {
	p := s.vacancy(r.hash)
	w = s.admit(p, w, r)
	s.noteExpiry(p, r.expires)
	step()
	bucket, i := s.slot(p)
	bucket.Point(i, address, w)
	step()
	s.count(w, r, 1)
}

func (s *shard) replace(p place, address uint32, w slot.Word, r *record) {
	was := s.load(p)
	old := s.t.record(was.Address())
	if w |= was & slot.Uses; w&slot.Pinned == 0 {
		w |= was & slot.Probation
	}
	if r.expires < old.expires {
		s.noteExpiry(p, r.expires)
	}
	step()
	bucket, i := s.slot(p)
	bucket.Point(i, address, w)
	step()
	if (w^was)&slot.Pinned != 0 || r.extent() != old.extent() {
		s.count(was, old, minusOne)
		step()
		s.count(w, r, 1)
		step()
	}
	s.free(was.Address())
}

// remove unpublishes the record at p and frees its memory.
func (s *shard) remove(p place) {
	was := s.load(p)
	r := s.t.record(was.Address())
	bucket, i := s.slot(p)
	bucket.Point(i, 0, 0)
	step()
	s.addOverflow(r.hash, p.bucket(), -slot.Passing(was))
	s.count(was, r, minusOne)
	step()
	if isRow(was, r) {
		s.returnRow()
	}
	s.lock.ring = s.lock.ring || was&slot.Lease != 0
	s.free(was.Address())
}

// Delete implements store.Store.
func (t *Table) Delete(ctx context.Context, keys ...store.Key) error {
	var first error
	var stuck uint64 // shards that have failed once are not waited for again
	for i := range keys {
		s, _ := t.locate(&keys[i])
		if stuck>>s.number&1 != 0 {
			continue
		}
		if err := t.delete(ctx, &keys[i]); err != nil {
			first, stuck = errors.Join(first, err), stuck|1<<s.number
		}
	}
	return first
}

func (t *Table) delete(ctx context.Context, key *store.Key) (err error) {
	var c change
	if err := c.begin(ctx, t, key); err != nil {
		return err
	}
	defer c.unlock(&err)
	c.endLease()
	if p := c.find(0); p != nowhere {
		c.remove(p)
	}
	return nil
}

// Increment implements store.Store.
func (t *Table) Increment(ctx context.Context, key store.Key, by int64, ttl time.Duration, meta []byte) (sum int64, err error) {
	now := t.now(ttl)
	var c change
	if err := c.begin(ctx, t, &key); err != nil {
		return 0, err
	}
	defer c.unlock(&err)
	var digits [20]byte
	item := store.Item{Format: store.JSON, Pinned: true}
	p, expires := c.find(0), now.Add(ttl)
	if r := c.live(p); r != nil {
		from := t.open(c.load(p).Address(), r)
		from.skip(r.keyShape.length())
		value := from.appendTo(digits[:0], min(int(r.valueLen), len(digits)))
		from.skip(int(r.valueLen) - len(value))
		has := from.appendTo(nil, int(r.metaLen))
		if from.lost || !t.plausible(r) {
			// No read finds this entry, so after ErrConflict the caller would retry for ever.
			panic(damage("a counter cannot be read"))
		}
		if !bytes.Equal(has, meta) {
			return 0, store.ErrConflict
		}
		if sum, err = strconv.ParseInt(text(value), 10, 64); err != nil || r.format != store.JSON || len(value) < int(r.valueLen) {
			return 0, fmt.Errorf("%w: it is not an integer", store.ErrWrongType)
		}
		item.Meta, expires = meta, r.expires
	}
	if (sum+by > sum) != (by > 0) {
		return 0, fmt.Errorf("%w: %d%+d", store.ErrOverflow, sum, by)
	}
	item.Value = strconv.AppendInt(digits[:0], sum+by, 10)
	if _, err := c.put(p, 0, &item, now, expires); err != nil {
		return 0, err
	}
	return sum + by, nil
}

// Extend implements store.Store.
func (t *Table) Extend(ctx context.Context, key store.Key, version uint64, ttl time.Duration, pin bool) (_ uint64, err error) {
	now := t.now(ttl)
	var c change
	if err := c.begin(ctx, t, &key); err != nil {
		return 0, err
	}
	defer c.unlock(&err)
	p := c.find(0)
	if r := c.live(p); r == nil || version != 0 && version != uint64(r.version) {
		return 0, nil
	}
	if was := c.load(p); pin && was&slot.Pinned == 0 {
		r := *c.recordAt(p)
		if err := c.makeRoom(&need{place: p, word: slot.Pinned, record: &r, now: now}); err != nil {
			return 0, err
		}
		c.reflag(p, c.load(p)&^slot.Probation|slot.Pinned)
	}
	bucket, i := c.slot(p)
	bucket.Mark(i, c.load(p)|slot.Uses)
	step()
	r := c.recordAt(p)
	r.expires = max(r.expires, now.Add(ttl))
	return uint64(r.version), nil
}

// reflag changes the flags of the slot at p.
func (s *shard) reflag(p place, w slot.Word) {
	r := s.recordAt(p)
	s.count(s.load(p), r, minusOne)
	step()
	bucket, i := s.slot(p)
	bucket.Mark(i, w)
	step()
	s.count(w, r, 1)
}
