package table

import (
	"github.com/zeebo/xxh3"

	"github.com/larder/larder/store"
)

// keyShape packs a key's space and the lengths of its scope and name.
type keyShape uint32

func shapeOf(key *store.Key) keyShape {
	return keyShape(key.Space)<<24 | keyShape(len(key.Scope))<<12 | keyShape(len(key.Name))
}

func (k keyShape) space() store.Space { return store.Space(k >> 24) }
func (k keyShape) scopeLen() int      { return int(k >> 12 & 0xfff) }
func (k keyShape) length() int        { return k.scopeLen() + int(k&0xfff) }

// Hash returns the hash of a scope and a name. Keys that differ only in their
// space share it.
func Hash(scope store.Scope, name string, seed uint64) uint64 {
	if scope != "" {
		seed = xxh3.HashStringSeed(string(scope), seed)
	}
	return xxh3.HashStringSeed(name, seed)
}

// extent is the memory that a record takes: a chunk, then whole pages.
type extent struct{ blocks, pages uint32 }

func (e extent) totalBlocks() uint32 { return e.blocks + e.pages*blocksPerPage }

func (r *record) length() int64 {
	return recordSize + int64(r.keyShape.length()) + int64(r.valueLen) + int64(r.metaLen)
}

func (r *record) extent() extent {
	last := uint64(r.length() - 1)
	return extent{blocks: uint32(last%pageSize/blockSize) + 1, pages: uint32(last / pageSize)}
}

const errBrokenChain damage = "a chain of pages breaks off"

// cursor walks a record's bytes, from the chunk, which may straddle two pages,
// on to the body. Whatever the memory holds, it stays inside the data area.
type cursor struct {
	t     *Table
	at    int // offset in the data area
	chunk int // bytes left in the chunk
	body  uint32
	run   int  // bytes that can be taken at at
	lost  bool // a link led out of the data area
}

// open returns a cursor just past the header r, which lies at address.
func (t *Table) open(address uint32, r *record) cursor {
	c := t.openChunk(address, r.extent().blocks)
	c.body = r.body
	c.next(recordSize)
	return c
}

func (t *Table) openChunk(address, blocks uint32) cursor {
	at, size := int(address)*blockSize, int(blocks)*blockSize
	run := min(size, pageSize-at%pageSize)
	return cursor{t: t, at: at, run: run, chunk: size - run}
}

// next returns the next run of at most n bytes, or nil if the cursor is lost.
func (c *cursor) next(n int) []byte {
	if c.run == 0 && !c.turnPage(n) {
		return nil
	}
	n = min(n, c.run)
	c.at, c.run = c.at+n, c.run-n
	return c.t.data[c.at-n : c.at]
}

func (c *cursor) turnPage(want int) bool {
	pages := c.t.pages
	to := pages[(c.at-1)/pageSize].next
	if c.chunk == 0 && c.body != 0 {
		to, c.body = c.body, 0
	}
	if c.lost = c.lost || to == 0 || uint(to) >= uint(len(pages)); c.lost {
		return false
	}
	c.at = int(to) * pageSize
	if c.chunk > 0 {
		c.run, c.chunk = c.chunk, 0
		return true
	}
	// Pages that follow each other in memory make one run.
	for c.run = pageSize; c.run < want && pages[to].next == to+1 && int(to)+1 < len(pages); to++ {
		c.run += pageSize
	}
	return true
}

func (c *cursor) skip(n int) {
	for n > 0 && !c.lost {
		n -= len(c.next(n))
	}
}

func (c *cursor) appendTo(dst []byte, n int) []byte {
	for n > 0 && !c.lost {
		run := c.next(n)
		dst, n = append(dst, run...), n-len(run)
	}
	return dst
}

// consume reads len(s) bytes and reports whether they are s.
func (c *cursor) consume(s string) bool {
	for s != "" {
		run := c.next(len(s))
		if c.lost || text(run) != s[:len(run)] {
			return false
		}
		s = s[len(run):]
	}
	return true
}

func (c *cursor) write(s string) {
	for s != "" {
		if s = s[copy(c.next(len(s)), s):]; c.lost {
			panic(errBrokenChain)
		}
	}
}

// inPage returns the first n bytes after the header at address, or nil if they
// do not lie in the header's page. It spares most records the cursor.
func (t *Table) inPage(address uint32, n int) []byte {
	at := int(address)*blockSize + recordSize
	if at%pageSize+n > pageSize {
		return nil
	}
	return t.data[at : at+n]
}

// hasKey reports whether the record at address, which may be garbage, has key.
func (t *Table) hasKey(address uint32, key *store.Key) bool {
	if !t.inRange(address) {
		return false
	}
	r := t.record(address)
	if r.keyShape != shapeOf(key) {
		return false
	}
	if b := t.inPage(address, len(key.Scope)+len(key.Name)); b != nil && r.length() <= pageSize {
		return text(b[len(key.Scope):]) == key.Name && (key.Scope == "" || text(b[:len(key.Scope)]) == string(key.Scope))
	}
	c := t.open(address, r)
	return c.consume(string(key.Scope)) && c.consume(key.Name)
}

func (t *Table) inRange(address uint32) bool {
	return uint(address) < uint(len(t.data))/blockSize
}
