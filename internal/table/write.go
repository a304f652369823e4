package table

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/larder/larder/internal/cpu"
	"github.com/larder/larder/internal/slot"
	"github.com/larder/larder/store"
)

// change is a write to one key, made under its shard's lock.
type change struct {
	*shard
	ctx  context.Context
	key  store.Key
	hash uint64

	// reserved lets a pinned record use the room that is kept for intervals.
	reserved bool

	// fulfils says that the lease is the writer's own. It then ends only once
	// the entry is published, so that a waiter who sees it gone finds the entry.
	fulfils bool
}

// begin locks the key's shard. The caller defers unlock.
func (c *change) begin(ctx context.Context, t *Table, key *store.Key) error {
	c.aim(ctx, t, key.Space, key.Scope, key.Name, t.hash(key))
	return c.acquire(ctx)
}

func (c *change) aim(ctx context.Context, t *Table, space store.Space, scope store.Scope, name string, hash uint64) {
	c.shard, c.ctx, c.hash = t.shardOf(hash), ctx, hash
	c.key.Space, c.key.Scope, c.key.Name = space, scope, name
}

// find returns the place of the key's entry or lease, expired or not.
func (c *change) find(kind slot.Word) place {
	p, _ := c.shard.find(&c.key, c.hash, kind)
	return p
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
	return t.write(ctx, key.Space, key.Scope, key.Name, t.hash(&key), &w, 0)
}

// Write is a shortcut for Set in the Entries space. hash is the name's Hash.
// It counts the write, in Usage.
func (t *Table) Write(ctx context.Context, scope store.Scope, name string, hash uint64, w *store.Write) (uint64, error) {
	return t.write(ctx, store.Entries, scope, name, hash, w, 1)
}

func (t *Table) write(ctx context.Context, space store.Space, scope store.Scope, name string, hash uint64, w *store.Write, count uint64) (version uint64, err error) {
	var c change
	c.aim(ctx, t, space, scope, name, hash)
	if len(w.Value) > int(t.header.Bytes) && space.HoldsValues() {
		return 0, t.tooLarge(len(w.Value))
	}
	now := t.now(w.TTL)
	if err := c.acquire(ctx); err != nil {
		return 0, err
	}
	defer c.unlock(&err)
	p := c.find(0)
	if !c.meets(p, w.If, w.Match) {
		return 0, nil
	}
	c.writes += count
	c.reserved = w.Reserved
	return c.put(p, 0, &w.Item, now, now.Add(w.TTL))
}

// meets reports whether a condition holds for the key, whose entry is at p.
func (c *change) meets(p place, condition store.Condition, match uint64) bool {
	switch condition {
	case store.IfAbsent:
		version := c.version(p)
		return version == 0 || version == match
	case store.IfVersion:
		return c.version(p) == match
	case store.IfLeased:
		c.fulfils = c.leased(match) != nowhere
		return c.fulfils
	}
	return true
}

// version returns the version of the unexpired record at p, or 0.
func (c *change) version(p place) uint64 {
	if r := c.live(p); r != nil {
		return uint64(r.version)
	}
	return 0
}

func (t *Table) tooLarge(size int) error {
	return fmt.Errorf("%w: it has %d bytes and the limit is %d; raise %s", store.ErrValueTooLarge, size, t.header.Bytes, t.config.Raise)
}

// put writes a record and publishes it at p, or in a new slot if p is nowhere.
func (c *change) put(p place, kind slot.Word, item *store.Item, now, expires store.Instant) (uint64, error) {
	s, w := c.shard, slot.TagOf(c.hash)|kind
	if item.Pinned {
		w |= slot.Pinned
	}
	size := extentOf(len(c.key.Scope)+len(c.key.Name), uint64(len(item.Value)+len(item.Meta)))
	if p == nowhere || !s.hasMemory(size) || item.Pinned && s.pinnedAt(p) < size.totalBlocks() {
		if err := c.makeRoom(&need{place: p, word: w, size: size, now: now}); err != nil {
			return 0, err
		}
	}
	if kind == 0 && s.leases != 0 && !c.fulfils {
		c.endLease()
	}
	version := max(now, s.stamp+1)
	s.stamp = version
	address, body := s.allocate(size)
	r, room := s.t.inPage(address)
	r.version, r.expires, r.hash, r.body = version, expires, c.hash, body
	r.keyShape, r.valueLen, r.metaLen, r.format = shapeOf(c.key.Space, c.key.Scope, c.key.Name), uint32(len(item.Value)), uint16(len(item.Meta)), item.Format
	step()
	if size.pages == 0 && int(size.blocks)*blockSize-recordSize <= room {
		c.fillInPage(r.bytes(0, room), item)
	} else {
		c.fill(address, item)
	}
	step()
	if p == nowhere {
		s.insert(address, w, r)
	} else {
		s.replace(p, address, w, r, size)
	}
	if c.fulfils {
		c.endLease()
	}
	return uint64(version), nil
}

func (c *change) fillInPage(b []byte, item *store.Item) {
	if c.key.Scope != "" {
		b = b[copy(b, c.key.Scope):]
	}
	b = b[copy(b, c.key.Name):]
	if b = b[copy(b, item.Value):]; len(item.Meta) > 0 {
		copy(b, item.Meta)
	}
}

func (c *change) fill(address uint32, item *store.Item) {
	to := c.t.open(address, c.t.record(address))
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

func (s *shard) replace(p place, address uint32, w slot.Word, r *record, size extent) {
	bucket, i := s.slot(p)
	was := bucket.Load(i)
	old := s.t.record(was.Address())
	if w |= was & slot.Uses; w&slot.Pinned == 0 {
		w |= was & slot.Probation
	}
	if r.expires < old.expires {
		s.noteExpiry(p, r.expires)
	}
	step()
	bucket.Point(i, address, w)
	step()
	oldSize := old.extent()
	if (w^was)&slot.Pinned != 0 || size != oldSize {
		s.count(was, old, minusOne)
		s.count(w, r, 1)
	}
	s.free(was.Address(), oldSize)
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
	if isRow(was, r.keyShape.space()) {
		s.returnRow()
	}
	s.lock.ring = s.lock.ring || was&slot.Lease != 0
	s.free(was.Address(), r.extent())
}

// Delete implements store.Store.
func (t *Table) Delete(ctx context.Context, keys ...store.Key) error {
	var failures error
	var stuck uint64 // shards that have failed once are not waited for again
	for i := range keys {
		s, _ := t.locate(&keys[i])
		if stuck>>s.number&1 != 0 {
			continue
		}
		if _, err := t.DeleteIf(ctx, keys[i], store.Always, 0); err != nil {
			failures, stuck = errors.Join(failures, err), stuck|1<<s.number
		}
	}
	return failures
}

// DeleteIf implements store.Store.
func (t *Table) DeleteIf(ctx context.Context, key store.Key, condition store.Condition, match uint64) (held bool, err error) {
	var c change
	if err := c.begin(ctx, t, &key); err != nil {
		return false, err
	}
	defer c.unlock(&err)
	p := c.find(0)
	if !c.meets(p, condition, match) {
		return false, nil
	}
	if !c.fulfils {
		c.endLease()
	}
	if p != nowhere {
		c.remove(p)
	}
	c.endLease()
	return true, nil
}

// Extend implements store.Store.
func (t *Table) Extend(ctx context.Context, key store.Key, x store.Extension) (version uint64, err error) {
	now := t.now(x.TTL)
	var c change
	if err := c.begin(ctx, t, &key); err != nil {
		return 0, err
	}
	defer c.unlock(&err)
	p := c.find(0)
	version = c.version(p)
	if version == 0 || x.Version != 0 && x.Version != version {
		return 0, nil
	}
	if x.Pin && c.load(p)&slot.Pinned == 0 {
		c.reserved = x.Reserved
		if err := c.makeRoom(&need{place: p, word: slot.Pinned, size: c.recordAt(p).extent(), hasMemory: true, now: now}); err != nil {
			return 0, err
		}
		c.reflag(p, c.load(p)&^slot.Probation|slot.Pinned)
	}
	bucket, i := c.slot(p)
	bucket.Mark(i, c.load(p)|slot.Uses)
	step()
	if expires := now.Add(x.TTL); x.Exact || expires > c.recordAt(p).expires {
		c.setExpiry(p, expires)
	}
	return version, nil
}

// setExpiry changes when the record at p expires. If that is sooner than before
// it invalidates the slot's stamps, because their holders trust the old expiry.
func (s *shard) setExpiry(p place, expires store.Instant) {
	r := s.recordAt(p)
	if expires >= r.expires {
		r.expires = expires
		return
	}
	s.noteExpiry(p, expires)
	r.expires = expires
	step()
	s.restamp(p)
}

// restamp invalidates the stamps of the slot at p, and leaves its record in place.
func (s *shard) restamp(p place) {
	bucket, i := s.slot(p)
	w := bucket.Load(i)
	bucket.Point(i, w.Address(), w)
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
