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
	used     bitset // pages that a class or a record reaches
	classes  [blocksPerPage]struct {
		pages []uint32
		holes []uint32 // chunks that no slot names, in their order
	}
}

type bitset []uint64

func newBitset(n int) bitset { return make(bitset, n/64+1) }

func (b bitset) has(i uint32) bool { return b[i/64]>>(i%64)&1 != 0 }

// add sets a bit and reports whether it was clear.
func (b bitset) add(i uint32) bool {
	had := b.has(i)
	b[i/64] |= 1 << (i % 64)
	return !had
}

// survey reads the whole shard and changes nothing. An error means damage,
// which no death of a writer can cause.
func (s *shard) survey() (*survey, error) {
	t := s.t
	v := &survey{overflow: make([]slot.Overflow, len(s.buckets)), used: newBitset(len(t.pages))}
	named := map[uint32]uint64{} // for each page, the blocks at which a named record starts
	for p, w := range s.occupied(0, len(s.buckets)) {
		address := w.Address()
		if int64(address)*blockSize >= int64(len(t.data)) {
			return nil, fmt.Errorf("slot %d points outside the table", p)
		}
		r := *t.record(address)
		if t.shardOf(r.hash) != s || slot.FingerprintOf(r.hash) != w&slot.Fingerprint {
			return nil, fmt.Errorf("slot %d names another key's record", p)
		}
		if _, err := s.follow(v, r.body, uint64(r.extent().pages)); err != nil {
			return nil, fmt.Errorf("the record of slot %d: %w", p, err)
		}
		named[address/blocksPerPage] |= 1 << (address % blocksPerPage)
		v.tally.count(w, &r, 1)
		for b := s.home(r.hash); b != p.bucket(); b = s.after(b, r.hash) {
			v.overflow[b] += slot.Passing(w)
		}
	}
	var inClasses uint32
	for i, c := range s.classes {
		blocks, found := uint64(i+1), &v.classes[i]
		end := uint64(c.count) * blocks
		var err error
		if found.pages, err = s.follow(v, c.first, (end+blocksPerPage-1)/blocksPerPage); err != nil {
			return nil, fmt.Errorf("the class of %d blocks: %w", blocks, err)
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
		return nil, fmt.Errorf("%d slots are in use, but they name %d chunks of the right size", v.tally.records, inClasses)
	}
	return v, nil
}

// follow marks a chain of n pages as used, and returns them.
func (s *shard) follow(v *survey, p uint32, n uint64) ([]uint32, error) {
	var chain []uint32
	for ; n > 0; n-- {
		if p == 0 || uint(p) >= uint(len(s.t.pages)) || s.t.pages[p].owner != s.number+1 {
			return nil, fmt.Errorf("page %d is not the shard's", p)
		}
		if !v.used.add(p) {
			return nil, fmt.Errorf("page %d is used twice", p)
		}
		chain, p = append(chain, p), s.t.pages[p].next
	}
	return chain, nil
}
