package table

import (
	"fmt"

	"github.com/larder/larder/internal/slot"
)

// survey is a shard's state as worked out from what is true after every step
// of every change: the slots, the records that they name, the pages' owners,
// and each class's first page and count.
type survey struct {
	tally    tally
	overflow []slot.Overflow
	used     []bool // for each page, whether a class or a record reaches it
	classes  [blocksPerPage]struct {
		pages []uint32
		holes []uint32 // chunks that no slot names, in their order
	}
}

// survey reads the whole shard and changes nothing. An error means damage,
// which no death of a writer can cause.
func (s *shard) survey() (*survey, error) {
	t := s.t
	v := &survey{overflow: make([]slot.Overflow, len(s.buckets)), used: make([]bool, len(t.pages))}
	named := map[uint32]uint64{} // for each page, the blocks at which a named record starts
	for p, w := range s.occupied(0, len(s.buckets)) {
		address := w.Address()
		if int64(address)*blockSize >= int64(len(t.data)) {
			return nil, damaged("slot %d points outside the table", p)
		}
		r := *t.record(address)
		if t.shardOf(r.hash) != s || slot.FingerprintOf(r.hash) != w&slot.Fingerprint {
			return nil, damaged("slot %d names another key's record", p)
		}
		if _, err := t.follow(r.body, uint64(r.extent().pages), s.owner(), v.used); err != nil {
			return nil, damaged("the record of slot %d: %v", p, err)
		}
		named[address/blocksPerPage] |= 1 << (address % blocksPerPage)
		v.tally.count(w, &r, 1)
		for b := s.home(r.hash); b != p.bucket(); b = s.nextBucket(b, r.hash) {
			v.overflow[b] += slot.OverflowOf(w)
		}
	}
	var inClasses uint32
	for i, c := range s.classes {
		blocks, found := uint64(i+1), &v.classes[i]
		end := uint64(c.count) * blocks
		var err error
		if found.pages, err = t.follow(c.first, (end+blocksPerPage-1)/blocksPerPage, s.owner(), v.used); err != nil {
			return nil, damaged("the class of %d blocks: %v", blocks, err)
		}
		for at := uint64(0); at < end; at += blocks {
			page, block := found.pages[at/blocksPerPage], uint32(at%blocksPerPage)
			switch address := page*blocksPerPage + block; {
			case named[page]>>block&1 == 0:
				found.holes = append(found.holes, address)
			case uint64(t.record(address).extent().blocks) == blocks:
				inClasses++
			}
		}
	}
	if inClasses != v.tally.records {
		return nil, damaged("%d slots are in use, but they name %d chunks of the right size", v.tally.records, inClasses)
	}
	return v, nil
}

// follow marks as used the chain of n pages that starts at p, and returns them.
// Each must belong to owner.
func (t *Table) follow(p uint32, n uint64, owner uint32, used []bool) ([]uint32, error) {
	var chain []uint32
	for range n {
		if p == 0 || uint(p) >= uint(len(t.pages)) || t.pages[p].owner != owner {
			return nil, fmt.Errorf("page %d has another owner, or does not exist", p)
		}
		if used[p] {
			return nil, fmt.Errorf("page %d is used twice", p)
		}
		used[p] = true
		chain, p = append(chain, p), t.pages[p].next
	}
	return chain, nil
}
