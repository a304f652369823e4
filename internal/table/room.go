package table

import (
	"fmt"

	"github.com/larder/larder/internal/slot"
	"github.com/larder/larder/store"
)

// reapLimit is how many leaves of the expiry trees a write may visit without
// finding anything, before it evicts.
const reapLimit = 256

// allocRequest describes a record that needs room.
type allocRequest struct {
	place     place // of the unexpired record that it replaces, which must stay until then
	word      slot.Word
	size      extent
	hasMemory bool // the record is in the table already, and is only being pinned
}

// resource names the limit that blocks an allocation.
type resource int

const (
	noResource resource = iota // nothing blocks it
	pinnedQuota
	leaseQuota
	indexSlots
	dataPages
	rowQuota
)

// makeRoom reclaims expired records, then evicts, until the request is met. It
// takes the record's row, so the caller must go on to publish.
//
// It holds its own shard's lock and only tries those of others, so writers
// never wait for each other in a circle. The pages that it gathers are out of
// others' reach, which is why the largest value bounds the number of shards.
func (c *change) makeRoom(r *allocRequest) error {
	if r.place == nowhere {
		ghost, _ := c.ghostOf(c.hash)
		prefetch(&c.ghosts[ghost]) // insert needs these two
		prefetch(&c.expiryTree[c.leafOf(placeAt(c.home(c.hash), 0))])
		if c.due(c.now) {
			c.reap(c.now)
		}
	}
	var wait backoff
	for fruitless, rounds := 0, 0; ; rounds++ {
		lack, err := c.reserve(r)
		if lack == noResource || err != nil {
			return err
		}
		if rounds > len(c.t.data)/blockSize+reapLimit {
			panic(damage("eviction frees nothing"))
		}
		if fruitless < reapLimit {
			if due, freed := c.reapAnywhere(lack); due {
				if !freed {
					fruitless++
				}
				continue
			}
		}
		switch lack {
		case pinnedQuota:
			return fmt.Errorf("%w: what is never evicted (counters, pinned entries, locks and intervals) has used up its share of the table", store.ErrFull)
		case leaseQuota:
			return fmt.Errorf("%w: too many loads are under way", store.ErrFull)
		}
		switch freed, busy := c.evictAnywhere(r, lack); {
		case freed:
		case busy:
			// The writers that hold the busy shards may be waiting for this shard's pages.
			c.releasePages(0)
			if err := wait.wait(c.ctx); err != nil {
				return err
			}
		default:
			return fmt.Errorf("%w: nothing is left that may be evicted", store.ErrFull)
		}
	}
}

// reserve takes the pages and the row that a request needs, or returns the
// resource that it lacks.
func (c *change) reserve(r *allocRequest) (resource, error) {
	isNew := r.place == nowhere
	switch {
	case r.word&slot.Pinned != 0 && !c.mayPin(r):
		return pinnedQuota, nil
	case isNew && r.word&(slot.Pinned|slot.Lease) == slot.Lease && int(c.leases) >= len(c.buckets)*slot.PerBucket/2:
		return leaseQuota, nil
	case isNew && int(c.records) >= len(c.buckets)*slot.PerBucket*7/8: // searches grow long in a fuller index
		return indexSlots, nil
	}
	if !r.hasMemory && !c.hasMemory(r.size) {
		if err := c.takePages(c.ctx, c.pagesFor(r.size)-c.freePages.count); err != nil || !c.hasMemory(r.size) {
			return dataPages, err
		}
	}
	if isNew && isRow(r.word, c.key.Space) && !c.takeRow() {
		return rowQuota, nil
	}
	return noResource, nil
}

// mayPin reports whether the pinned records would stay within their quota.
// Counters and pinned entries may fill it to half of the rows and a quarter of
// the memory. Locks may go a step beyond that and intervals a further step, so
// each always finds room that those before it cannot take. Writers in other
// shards may race it by a record each.
func (c *change) mayPin(r *allocRequest) bool {
	had, blocks := c.pinnedAt(r.place), r.size.totalBlocks()
	if had >= blocks {
		return true
	}
	sum := tally{pinnedBlocks: blocks - had}
	for i := range c.t.shards {
		s := &c.t.shards[i]
		sum.pinned += s.pinned
		sum.pinnedRows += s.pinnedRows
		sum.pinnedBlocks += s.pinnedBlocks
	}
	rows, allBlocks := c.t.header.Rows, uint32(len(c.t.data)/blockSize)
	maxCount, maxBlocks := max(rows/2, minPinned), allBlocks/4
	extra := max(rows/8, minReserve)
	switch {
	case c.reserved:
		maxCount, maxBlocks = maxCount+2*extra, maxBlocks+allBlocks/32+allBlocks/16
	case c.key.Space == store.Locks:
		maxCount, maxBlocks = maxCount+extra, maxBlocks+allBlocks/32
	case had == 0 && c.key.Space == store.Entries && sum.pinnedRows >= max(rows/2, 1):
		return false // minPinned must not cost a tiny table all of its rows
	}
	return sum.pinnedBlocks <= maxBlocks && (had > 0 || sum.pinned < maxCount)
}

// pinnedAt returns the blocks of the record at p if it is pinned, and else 0.
func (s *shard) pinnedAt(p place) uint32 {
	if p == nowhere || s.load(p)&slot.Pinned == 0 {
		return 0
	}
	return s.recordAt(p).extent().totalBlocks()
}

// Even a table of a few rows has room for some counters, locks and intervals.
const minPinned, minReserve = 4, 16

// reapAnywhere reaps once in a shard that is due, starting with the key's. Another
// shard is no help if what is lacking is counted for each shard.
func (c *change) reapAnywhere(lack resource) (due, freed bool) {
	if c.due(c.now) {
		return true, c.reap(c.now)
	}
	if lack == leaseQuota || lack == indexSlots {
		return false, false
	}
	for i := range c.t.shards {
		if s := &c.t.shards[i]; s != c.shard && s.due(c.now) && s.tryLocked(lack, func() { freed = s.reap(c.now) }) {
			return true, freed
		}
	}
	return false, false
}

// evictAnywhere evicts from the key's shard if that holds about its share of what is
// lacking, else from the shard that holds most, else from any. If it frees nothing,
// busy says whether it had to pass over a shard that was locked.
func (c *change) evictAnywhere(r *allocRequest, lack resource) (freed, busy bool) {
	share := len(c.t.data) / blockSize / len(c.t.shards) * 3 / 4
	if lack == rowQuota {
		share = len(c.ghosts) * 7 / 8
	}
	evictFrom := func(s *shard) bool {
		if s == c.shard {
			freed = s.evictFor(lack, r.place)
		} else if !s.tryLocked(lack, func() { freed = s.evictFor(lack, nowhere) }) {
			busy = true
		}
		return freed
	}
	richest := c.shard
	if lack != indexSlots && c.reclaimable(lack) < share {
		for i := range c.t.shards {
			if s := &c.t.shards[i]; s.reclaimable(lack) > richest.reclaimable(lack) {
				richest = s
			}
		}
	}
	if evictFrom(richest) || evictFrom(c.shard) || lack == indexSlots {
		return freed, false
	}
	for i := range c.t.shards {
		if evictFrom(&c.t.shards[i]) {
			break
		}
	}
	// Even with nothing evicted, tryLocked has sent the shards' free pages to the pool.
	return freed || (lack == dataPages && c.t.control.pool.free.count > 0), busy
}

// reclaimable returns how much of what is lacking the shard could give up.
func (s *shard) reclaimable(lack resource) int {
	if lack == rowQuota {
		return int(s.rows - s.pinnedRows)
	}
	return int(s.blocks - s.pinnedBlocks)
}

// evictFor evicts one record or, if memory is lacking and none may be evicted, drops
// the spare chunks. It reports whether it freed anything.
func (s *shard) evictFor(lack resource, keep place) bool {
	if lack == rowQuota {
		return s.reclaimable(rowQuota) > 0 && s.evict(keep, true)
	}
	if s.evictable() > 0 && s.evict(keep, false) {
		return true
	}
	had := s.freePages.count
	s.dropSpares()
	return s.freePages.count > had
}

// tryLocked runs f under the lock of another shard than the caller's, if that can
// be had at once. It gives way to no starved writer: that would mean sleeping
// under the caller's own lock.
func (s *shard) tryLocked(lack resource, f func()) (ran bool) {
	taken, fromDead := s.t.tryLock(&s.lock, &backoff{})
	if !taken {
		return false
	}
	defer func() { s.release(recover(), new(error)) }() // the next writer repairs any damage
	if fromDead {
		s.rebuild()
	}
	f()
	if lack == dataPages && s.freePages.count > 0 {
		s.releasePages(0)
	}
	return true
}
