// Package table is the engine of the shm and memory stores: a cache in one
// flat mapping, which many processes may read and write, and which stays valid
// when any of them is stopped or killed at any instruction.
//
// Two rules give that. Nothing that a slot names is overwritten, and a change
// is published by one store to a slot. docs/table.md has the format and the
// invariants.
package table

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/larder/larder/internal/cpu"
	"github.com/larder/larder/internal/mapping"
	"github.com/larder/larder/internal/slot"
	"github.com/larder/larder/store"
)

// Peers is a table's view of the processes that share it.
type Peers interface {
	// Self returns the id of this attachment, which is above 1 and is never
	// given to another.
	Self() uint64

	// Alive reports whether another attachment exists, running or stopped.
	Alive(id uint64) bool

	// Processes returns the ids of the processes that have the table open.
	Processes() []int

	// Sleep waits until Wake, or until a few milliseconds have passed, unless
	// word differs from was.
	Sleep(word *atomic.Uint32, was uint32)

	// Wake ends every process's Sleep on word.
	Wake(word *atomic.Uint32)

	// Close ends this attachment.
	Close() error
}

// Config says how a process uses a table.
type Config struct {
	Peers   Peers  // nil if the table is private
	Passive bool   // only look: no writes, no uses, no counts, no repairs
	Raise   string // the option to raise for a value that is too large
}

// Table is one attachment to a table. It implements store.Store.
type Table struct {
	header     Header // a private copy, which no other process can damage
	control    *control
	shards     []shard
	pages      []page
	data       []byte
	counters   *store.Counters
	self       uint64
	looseLimit uint32 // see pool.go
	config     Config
	closed     atomic.Bool
	clock      cpu.Clock

	mapping *mapping.Mapping
	waits   waits
	close   func() error
}

// shard is the part of the index, and the pages, behind one lock.
type shard struct {
	*shardState
	t       *Table
	number  uint32
	buckets []slot.Bucket
	urgency []uint64 // see expiry.go
	tickets []uint32 // see evict.go
	ghosts  []uint16
}

// Create makes an empty table in zeroed memory and attaches to it.
func Create(m *mapping.Mapping, h Header, c Config) *Table {
	t := Attach(m, h, c)
	h.Magic = 0
	t.control.header = h
	step()
	t.rebuildPool()
	step()
	t.control.header.Magic = magic
	return t
}

// Attach joins the table in m, whose header came from ReadHeader.
func Attach(m *mapping.Mapping, h Header, c Config) *Table {
	t := &Table{header: h, mapping: m, config: c, self: abandoned + 1}
	t.lay(m.Bytes)
	t.counters, t.looseLimit = &t.control.counters, uint32(len(t.pages))/h.Shards/looseShare
	if c.Passive {
		t.counters = new(store.Counters)
	}
	if c.Peers != nil {
		t.self = c.Peers.Self()
	}
	t.waits.leases = map[awaited]*wait{}
	t.close = sync.OnceValue(t.detach)
	return t
}

// Traits implements store.Store.
func (t *Table) Traits() store.Traits { return store.Traits{Counters: t.counters} }

// Usage implements store.Store.
func (t *Table) Usage(context.Context) (store.Usage, error) {
	u := store.Usage{Counters: &t.control.counters, MaxEntries: int(t.header.Rows), MaxBytes: t.header.Size}
	for i := range t.shards {
		u.Writes += t.shards[i].writes
		u.Entries += int(t.shards[i].rows)
		u.Bytes += int64(t.shards[i].blocks) * blockSize
	}
	if t.config.Peers != nil {
		u.Processes = t.config.Peers.Processes()
	}
	return u, t.errClosed()
}

// Close implements store.Store. Calls that are under way finish or return
// store.ErrClosed.
func (t *Table) Close() error { return t.close() }

func (t *Table) detach() error {
	t.closed.Store(true)
	t.endWaits()
	// A writer checks the flag once it has its lock, so after this loop none
	// is changing the table. Only damage makes a lock look ours for good.
	for i := range t.shards {
		for wait := (backoff{}); t.shards[i].lock.Load() == t.self && wait.slept < 10*patience; {
			wait.pause()
		}
	}
	// The mapping goes first: once the attachment ends, others take our locks.
	err := t.mapping.Discard()
	if t.config.Peers != nil && err == nil {
		err = t.config.Peers.Close()
	}
	return err
}

// errClosed comes last in a read: what was read before it is then from the
// table and not from the zeros that replace it, and t was kept reachable.
func (t *Table) errClosed() error {
	if t.closed.Load() {
		return store.ErrClosed
	}
	return nil
}

func (t *Table) alive(id uint64) bool {
	return id == t.self || id != abandoned && t.config.Peers != nil && t.config.Peers.Alive(id)
}

func (t *Table) expired(at store.Instant) bool { return t.clock.Passed(int64(at)) }

// Step marks a point outside this package at which a process may die.
func Step() { step() }

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: the table is damaged: %s", store.ErrUnavailable, fmt.Sprintf(format, args...))
}
