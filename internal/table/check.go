package table

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/larder/larder/internal/slot"
)

// Check verifies the whole structure, one shard at a time under its lock. It
// repairs what a dead writer left, as any writer would, unless it is passive.
func (t *Table) Check() error {
	err := t.check()
	return cmp.Or(t.errEnded(), err)
}

func (t *Table) check() error {
	for i := range t.shards {
		s := &t.shards[i]
		if err := t.examine(&s.lock, s.rebuild, s.checkRecords, s.checkAccounts); err != nil {
			return fmt.Errorf("shard %d: %w", i, err)
		}
	}
	sound := func() error { return nil }
	if err := t.examine(&t.control.pool.lock, t.rebuildPool, sound, t.checkPool); err != nil {
		return fmt.Errorf("the pool of pages: %w", err)
	}
	return t.checkRows(0, 0)
}

// examine runs two checks under a lock: always, of what holds after every
// step, and settled, of what holds between changes.
func (t *Table) examine(l *lock, rebuild func(), always, settled func() error) (err error) {
	if holder := l.Load(); t.config.Passive && holder != 0 && !t.alive(holder) {
		// Nothing changes under a dead writer's lock until someone takes it.
		if err := always(); l.Load() == holder {
			return err
		}
	}
	fromDead, err := t.take(context.Background(), l)
	if err != nil {
		return err
	}
	if err := t.errEnded(); err != nil {
		l.giveBack(fromDead)
		return err
	}
	if fromDead && t.config.Passive { // it died while we waited
		defer l.Store(abandoned)
		return always()
	}
	defer func() { l.release(recover(), &err) }()
	if fromDead {
		// Rebuilding would empty a damaged shard, and hide the damage.
		err = always()
		rebuild()
		if err != nil {
			return err
		}
	} else if err := always(); err != nil {
		return err
	}
	return settled()
}

// checkRecords verifies that each record is whole and is found under its key.
func (s *shard) checkRecords() error {
	if _, err := s.survey(); err != nil {
		return damaged("%v", err)
	}
	for p, w := range s.occupied(0, len(s.buckets)) {
		if err := s.checkRecord(p, w); err != nil {
			return err
		}
	}
	return nil
}

// checkAccounts verifies that what the shard keeps for speed matches a survey.
func (s *shard) checkAccounts() error {
	v, err := s.survey()
	if err != nil {
		return damaged("%v", err)
	}
	if v.tally != s.tally || s.owesRow(s.rows) {
		return damaged("the tally is %+v, but the records add up to %+v", s.tally, v.tally)
	}
	for b, n := range v.overflow {
		if s.buckets[b].Overflow() != n {
			return damaged("bucket %d has the overflow counts %#04x, not %#04x", b, s.buckets[b].Overflow(), n)
		}
	}
	for i, found := range v.classes {
		c, previous := s.classes[i], uint32(0)
		for _, p := range found.pages {
			if s.t.pages[p].previous != previous {
				return damaged("page %d does not link back", p)
			}
			previous = p
		}
		if c.last != previous || !slices.Equal(found.holes, slices.DeleteFunc([]uint32{c.spare}, func(a uint32) bool { return a == 0 })) {
			return damaged("the class of %d blocks has lost a chunk or a page", i+1)
		}
	}
	if _, err := s.follow(v, s.freePages.first, uint64(s.freePages.count)); err != nil {
		return damaged("the free pages: %v", err)
	}
	for p := range s.t.pages {
		if s.t.pages[p].owner == s.number+1 && !v.used.has(uint32(p)) {
			return damaged("page %d is lost", p)
		}
	}
	return s.checkExpiries()
}

func (s *shard) checkExpiries() error {
	for p := range s.occupied(0, len(s.buckets)) {
		if s.expiryTree[s.leafOf(p)] < urgencyOf(s.recordAt(p).expiry()) {
			return damaged("slot %d expires sooner than its leaf says", p)
		}
	}
	if s.t.control.soonest[s.number].Load() != s.expiryTree[1] {
		return damaged("the root of the expiry tree differs from its copy")
	}
	for node := 2; node < len(s.expiryTree); node++ {
		if s.expiryTree[node] > s.expiryTree[node/2] {
			return damaged("node %d of the expiry tree is more urgent than its parent", node)
		}
	}
	return nil
}

func (t *Table) checkPool() error {
	free, seen := t.control.pool.free, newBitset(len(t.pages))
	p := free.first
	for range free.count {
		if p == 0 || uint(p) >= uint(len(t.pages)) || t.pages[p].owner != 0 || !seen.add(p) {
			return damaged("page %d is listed but not free", p)
		}
		p = t.pages[p].next
	}
	for p := uint32(1); int(p) < len(t.pages); p++ {
		if owner := t.pages[p].owner; owner > t.header.Shards || owner == 0 && !seen.has(p) {
			return damaged("page %d is lost", p)
		}
	}
	return nil
}

// checkRows holds the locks of all shards from i on, and then compares the
// table-wide count of rows with the sum of theirs. It says nothing if a
// passive check finds one under a dead writer.
func (t *Table) checkRows(i int, sum uint64) error {
	if i == len(t.shards) {
		if counted := t.control.rows.Load() / oneRow; counted != sum {
			return damaged("it counts %d rows but has %d", counted, sum)
		}
		return nil
	}
	s := &t.shards[i]
	return t.examine(&s.lock, s.rebuild, func() error { return nil }, func() error { return t.checkRows(i+1, sum+uint64(s.rows)) })
}

func (s *shard) checkRecord(p place, w slot.Word) error {
	r := *s.t.record(w.Address())
	c := s.t.open(w.Address(), &r)
	key := readKey(&c, r.keyShape, nil)
	if at, _ := s.find(&key, r.hash, w&slot.Lease); at != p || s.t.hash(&key) != r.hash {
		return damaged("the record in slot %d is not found under its key", p)
	}
	return nil
}
