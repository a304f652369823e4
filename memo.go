package larder

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/larder/larder/internal/codec"
	"github.com/larder/larder/internal/slot"
	"github.com/larder/larder/store"
)

const (
	memoBytes  = 24 << 20
	memoWindow = 8 // a key lies in one of this many cells from its own

	// A full memo takes in one new value in this many. Hot keys soon get in,
	// and a scan of cold ones costs little and displaces little.
	memoAdmission = 16

	noteCost = 240 // a note and its share of the cells
	tagCost  = 72
)

// memo keeps decoded values, so that a hit need not decode. It is never the
// truth: a note is used only while the store holds that very version. Readers
// take no lock.
type memo struct {
	cells atomic.Pointer[[]memoCell] // a power of two of them
	_     [56]byte                   // keeps writers off the readers' cache line

	mu    sync.Mutex
	notes int
	hand  int
	bytes atomic.Int64
}

type memoCell struct {
	hash atomic.Uint64
	note atomic.Pointer[note]
}

// note is a decoded value and what is known of its entry. It never changes.
type note struct {
	name    string
	value   any // *V
	witness slot.Stamp
	calm    store.Instant // until then it is trusted, and too early to refresh
	scope   store.Scope
	sharing codec.Sharing
	tagged  bool // spares a hit the cache line that the tags are in
	cost    int32
	trusted store.Instant // until then it is current if its witnesses hold
	facts
}

// facts is what policy needs to know of an entry.
type facts struct {
	version          uint64
	written, expires store.Instant
	meta
}

// holds reports whether the entry and its tags are unchanged, and counts a use.
func (n *note) holds() bool {
	if !n.witness.Valid() {
		return false
	}
	n.witness.Use()
	for i := 0; n.tagged && i < len(n.tags); i++ {
		if !n.tags[i].witness.Valid() {
			return false
		}
		n.tags[i].witness.Use()
	}
	return true
}

func (m *memo) reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cells.Store(new(make([]memoCell, 64)))
	m.notes = 0
	m.bytes.Store(0)
}

// recall returns the note on a key, current or not, or nil.
func (c *Cache) recall(name string) *note {
	hash := c.hash(name)
	cells := *c.memo.cells.Load()
	for i := range uint64(memoWindow) {
		cell := &cells[(hash+i)&uint64(len(cells)-1)]
		if cell.hash.Load() == hash {
			if n := cell.note.Load(); n != nil && n.name == name && n.scope == c.scope {
				return n
			}
		}
	}
	return nil
}

// admits reports whether a key that has no note is worth one.
func (m *memo) admits() bool {
	return m.bytes.Load() < memoBytes*7/8 || rand.N(memoAdmission) == 0
}

// keep stores a note in place of the key's last, unless another goroutine is
// storing one: a reader never waits.
func (c *Cache) keep(n *note) {
	m := &c.memo
	if !m.mu.TryLock() {
		return
	}
	defer m.mu.Unlock()
	cells := *m.cells.Load()
	if m.notes*3 > len(cells) {
		cells = m.grow(cells)
	}
	m.place(cells, c.hash(n.name), n)
	for m.bytes.Load() > memoBytes {
		m.hand = (m.hand + 1) % len(cells)
		m.fill(&cells[m.hand], 0, nil)
	}
}

func (m *memo) grow(old []memoCell) []memoCell {
	cells := make([]memoCell, 2*len(old))
	for i := range old {
		if n := old[i].note.Load(); n != nil {
			m.account(n, -1)
			m.place(cells, old[i].hash.Load(), n)
		}
	}
	m.cells.Store(&cells)
	return cells
}

// place prefers the key's own cell, then the first empty one, then any.
func (m *memo) place(cells []memoCell, hash uint64, n *note) {
	mask := uint64(len(cells) - 1)
	best := &cells[(hash+rand.Uint64N(memoWindow))&mask]
	for i := uint64(memoWindow); i > 0; i-- {
		cell := &cells[(hash+i-1)&mask]
		if cell.hash.Load() == hash {
			best = cell
			break
		}
		if cell.note.Load() == nil {
			best = cell
		}
	}
	m.fill(best, hash, n)
}

func (m *memo) fill(cell *memoCell, hash uint64, n *note) {
	m.account(cell.note.Swap(n), -1)
	cell.hash.Store(hash)
	m.account(n, 1)
}

func (m *memo) account(n *note, sign int) {
	if n != nil {
		m.notes += sign
		m.bytes.Add(int64(sign) * int64(n.cost))
	}
}
