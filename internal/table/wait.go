package table

import (
	"context"
	"sync"
	"time"

	"github.com/larder/larder/internal/slot"
	"github.com/larder/larder/store"
)

// A waiter marks the slot of the lease that it waits for, by counting a use.
// Whoever changes a marked slot advances wakeSeq, which is a futex, and wakes
// the sleepers that share the slot's wakeBit. So a lease that nobody waits for
// costs no system call, and one that some wait for disturbs few others.
//
// Each process has one sleeper, the watcher, for all of its waits. A holder that
// dies wakes nobody, so the watcher also checks on holders at each timeout.
//
// The first release marks nothing, and wakes everybody if wakeSeq is odd. So the
// watcher makes it odd, and it advances by two.

// waits is the leases that this attachment's goroutines wait for.
type waits struct {
	mu      sync.Mutex
	leases  map[leaseID]*wait
	bits    uint32 // what wakes the watcher, or 0 if none runs
	watcher sync.WaitGroup
}

type leaseID struct {
	key   store.Key
	token uint64
}

type wait struct {
	stamp   slot.Stamp
	expires store.Instant
	changed chan struct{}
	waiters int
}

// wakeBit is one of the futex's lower 16 bits, which stand for keys.
func wakeBit(w slot.Word) uint16 { return 1 << (w >> slot.FingerprintShift % 16) }

// ownBit is one of the upper 16, by which an attachment wakes its own watcher.
func (t *Table) ownBit() uint32 { return 1 << (16 + t.self%16) }

// Await implements store.Store.
func (t *Table) Await(ctx context.Context, key store.Key, token uint64) error {
	id := leaseID{key, token}
	for ctx.Err() == nil {
		w := t.addWaiter(id)
		if w == nil {
			return t.errEnded()
		}
		lapse := time.NewTimer(w.expires.Sub(store.Now()))
		select {
		case <-w.changed:
		case <-lapse.C:
		case <-ctx.Done():
		}
		lapse.Stop()
		t.waits.mu.Lock()
		w.waiters--
		if w.waiters == 0 && t.waits.leases[id] == w {
			delete(t.waits.leases, id)
		}
		t.waits.mu.Unlock()
	}
	return ctx.Err()
}

// addWaiter returns the wait for a lease, or nil if the lease has ended.
func (t *Table) addWaiter(id leaseID) *wait {
	t.waits.mu.Lock()
	defer t.waits.mu.Unlock()
	stamp, expires := t.markAwaited(id)
	if expires == 0 {
		return nil
	}
	w := t.waits.leases[id]
	if w == nil {
		w = &wait{stamp: stamp, expires: expires, changed: make(chan struct{})}
		t.waits.leases[id] = w
	}
	w.waiters++
	switch bit := uint32(wakeBit(stamp.Word())); {
	case t.config.Peers == nil: // whoever ends the lease closes w.changed
	case t.waits.bits == 0:
		t.waits.bits = bit
		t.waits.watcher.Go(t.watch)
	case t.waits.bits&bit == 0:
		t.wakeWaiters(t.ownBit()) // so that it sleeps on this bit too
	}
	return w
}

// markAwaited marks a lease's slot. It returns the slot's stamp and the lease's
// expiry, which is 0 if the lease has ended.
func (t *Table) markAwaited(id leaseID) (slot.Stamp, store.Instant) {
	for {
		var e store.Entry
		stamp, found := t.read(&id.key, t.hash(&id.key), slot.Lease, nil, &e)
		if !found || t.tokenOf(id.key.Space, e.Value) != id.token || id.token == 0 || t.errEnded() != nil {
			return stamp, 0
		}
		stamp.Use()
		if stamp.Valid() { // so whoever changes the slot sees the mark
			return stamp, e.Expires
		}
	}
}

// notify ends the waits whose slots have changed and, if thorough, those whose
// leases have changed in any other way. It returns the wake bits of the rest.
// The caller holds waits.mu.
func (t *Table) notify(thorough bool) (bits uint32) {
	for id, w := range t.waits.leases {
		changed := !w.stamp.Valid()
		if thorough && !changed {
			_, expires := t.markAwaited(id)
			changed = expires != w.expires
		}
		if changed {
			close(w.changed)
			delete(t.waits.leases, id)
		} else {
			bits |= uint32(wakeBit(w.stamp.Word()))
		}
	}
	return bits
}

// watch is the watcher. It runs until no wait is left.
func (t *Table) watch() {
	for timeout := false; ; {
		seq := t.control.wakeSeq.Or(1) | 1 // before we look, or a wake could be missed
		t.waits.mu.Lock()
		bits := t.notify(timeout)
		t.waits.bits = bits
		t.waits.mu.Unlock()
		if bits == 0 {
			return
		}
		timeout = t.config.Peers.Sleep(&t.control.wakeSeq, seq, bits|t.ownBit())
	}
}

func (t *Table) wakeWaiters(bits uint32) {
	if t.config.Peers != nil {
		t.control.wakeSeq.Add(2)
		t.config.Peers.Wake(&t.control.wakeSeq, bits)
		return
	}
	t.waits.mu.Lock()
	defer t.waits.mu.Unlock()
	t.notify(false)
}

// endWaits follows the end of the table, after which every lease seems ended.
func (t *Table) endWaits() {
	t.waits.mu.Lock()
	t.notify(true)
	t.waits.mu.Unlock()
	t.waits.watcher.Wait()
}
