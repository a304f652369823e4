package table

import (
	"context"
	"sync"
	"time"

	"github.com/larder/larder/internal/slot"
	"github.com/larder/larder/store"
)

// The bell is a shared counter, odd while someone waits for a lease to end.
// Whoever ends one then makes it even and wakes each process's watcher, which
// also looks every few milliseconds for holders that have died.

// waits is the leases that this attachment's goroutines wait for.
type waits struct {
	mu       sync.Mutex
	leases   map[awaited]*wait
	watching bool
	watcher  sync.WaitGroup
}

type awaited struct {
	key   store.Key
	token uint64
}

type wait struct {
	expires store.Instant
	changed chan struct{}
	waiters int
}

// Await implements store.Store.
func (t *Table) Await(ctx context.Context, key store.Key, token uint64) error {
	lease := awaited{key, token}
	for ctx.Err() == nil {
		w := t.enrol(lease)
		if w == nil {
			return t.errClosed()
		}
		lapse := time.NewTimer(w.expires.Sub(store.Now()))
		select {
		case <-w.changed:
		case <-lapse.C:
		case <-ctx.Done():
		}
		lapse.Stop()
		t.waits.mu.Lock()
		if w.waiters--; w.waiters == 0 && t.waits.leases[lease] == w {
			delete(t.waits.leases, lease)
		}
		t.waits.mu.Unlock()
	}
	return ctx.Err()
}

// enrol adds a waiter, or returns nil if the lease has ended.
func (t *Table) enrol(lease awaited) *wait {
	t.waits.mu.Lock()
	defer t.waits.mu.Unlock()
	t.control.bell.Or(1) // before we look, or the lease could end unheard
	expires := t.expiryOf(lease)
	if expires == 0 {
		return nil
	}
	w := t.waits.leases[lease]
	if w == nil {
		w = &wait{expires: expires, changed: make(chan struct{})}
		t.waits.leases[lease] = w
	}
	w.waiters++
	if t.config.Peers != nil && !t.waits.watching {
		t.waits.watching = true
		t.waits.watcher.Go(t.watch)
	}
	return w
}

// expiryOf returns when a lease will lapse, or 0 if it has ended.
func (t *Table) expiryOf(lease awaited) store.Instant {
	var e store.Entry
	if _, found := t.read(&lease.key, t.hash(&lease.key), slot.Lease, nil, &e); !found || t.holder(&lease.key).Token != lease.token || t.closed.Load() {
		return 0
	}
	return e.Expires
}

// review wakes those whose lease has changed. It returns the bell as it was
// before it looked, and whether anyone still waits.
func (t *Table) review(byWatcher bool) (bell uint32, waiting bool) {
	t.waits.mu.Lock()
	defer t.waits.mu.Unlock()
	if len(t.waits.leases) > 0 {
		bell = t.control.bell.Or(1) | 1
	}
	for lease, w := range t.waits.leases {
		if t.expiryOf(lease) != w.expires {
			close(w.changed)
			delete(t.waits.leases, lease)
		}
	}
	waiting = len(t.waits.leases) > 0
	if byWatcher {
		t.waits.watching = waiting
	}
	return bell, waiting
}

func (t *Table) watch() {
	for bell, waiting := t.review(true); waiting; bell, waiting = t.review(true) {
		t.config.Peers.Sleep(&t.control.bell, bell)
	}
}

func (t *Table) ringBell() {
	// Adding 0 orders this load after the stores that ended the lease.
	bell := &t.control.bell
	if was := bell.Add(0); was&1 == 0 || !bell.CompareAndSwap(was, was+1) {
		return
	}
	if t.config.Peers == nil {
		t.review(false)
	} else {
		t.config.Peers.Wake(bell)
	}
}

func (t *Table) endWaits() {
	t.review(false)
	t.waits.watcher.Wait()
}
