package table

import "context"

// The pool holds the pages that no shard owns. A page's owner is the truth;
// the lists are rebuilt from the owners after a death.

const inPool = 0 // the owner of a page in the pool

// owner is what the shard's pages have as their owner.
func (s *shard) owner() uint32 { return s.number + 1 }

// A shard keeps free pages of its own, up to one part in freePageShare of its share, so
// that rewriting values of a few pages does not go through the pool's lock.
const freePageShare = 64

// transfer moves the first n pages of one list to the front of another, in
// their order, and gives them to owner.
func (t *Table) transfer(from, to *pageList, n, owner uint32) {
	if n == 0 {
		return
	}
	if n > uint32(len(t.pages)) {
		panic(damage("a list has more pages than the table"))
	}
	first, last := from.first, from.first
	for range n {
		last = from.first
		from.first = t.pages[last].next
		crashPoint()
		t.pages[last].owner = owner
		crashPoint()
	}
	t.pages[last].next = to.first
	crashPoint()
	to.first, to.count, from.count = first, to.count+n, from.count-n
	crashPoint()
}

// takePages moves up to n pages from the pool to the shard's free pages.
func (s *shard) takePages(ctx context.Context, n uint32) (err error) {
	pool := &s.t.control.pool
	if pool.lock.Load() == 0 && pool.free.count == 0 {
		return nil
	}
	fromDead, err := s.t.waitForLock(ctx, &pool.lock)
	if err != nil {
		return err
	}
	defer func() { pool.lock.release(recover(), &err) }()
	if fromDead {
		s.t.rebuildPool()
	}
	crashPoint()
	s.t.transfer(&pool.free, &s.freePages, min(n, pool.free.count), s.owner())
	return nil
}

// releasePages returns all but keep of the free pages to the pool. If that is busy
// they stay, for a later call.
func (s *shard) releasePages(keep uint32) {
	pool := &s.t.control.pool
	taken, fromDead := s.t.tryLock(&pool.lock, &backoff{})
	if !taken {
		return
	}
	defer func() {
		var err error
		pool.lock.release(recover(), &err)
		if err != nil {
			s.rebuild()
		}
	}()
	if fromDead {
		s.t.rebuildPool()
	}
	crashPoint()
	s.t.transfer(&s.freePages, &pool.free, s.freePages.count-keep, inPool)
}

func (t *Table) rebuildPool() {
	t.control.pool.free = t.listPages(func(p uint32) bool { return t.pages[p].owner == inPool })
	crashPoint()
}

// listPages chains the pages that belong, in order of address.
func (t *Table) listPages(belongs func(page uint32) bool) pageList {
	var list pageList
	for p := uint32(len(t.pages)) - 1; p > 0; p-- {
		if belongs(p) {
			t.pages[p].next = list.first
			crashPoint()
			list = pageList{p, list.count + 1}
		}
	}
	return list
}
