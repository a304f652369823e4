package table

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/larder/larder/internal/slot"
	"github.com/larder/larder/store"
)

// A lease is a record beside the key's entry. Its value is its token and the
// id of the attachment that took it.
const leaseSize = 16

// tokenOf returns the token in the value of an unexpired lease, or 0 if the
// lease ended with its process. A lock outlives its process.
func (t *Table) tokenOf(space store.Space, value []byte) uint64 {
	if len(value) != leaseSize || (space != store.Locks && !t.alive(binary.NativeEndian.Uint64(value[8:]))) {
		return 0
	}
	return binary.NativeEndian.Uint64(value)
}

// Holder implements store.Store.
func (t *Table) Holder(_ context.Context, key store.Key) (store.Lease, error) {
	var e store.Entry
	t.read(&key, t.hash(&key), slot.Lease, nil, &e)
	if token := t.tokenOf(key.Space, e.Value); token != 0 {
		return store.Lease{Token: token, Meta: e.Meta}, t.errEnded()
	}
	return store.Lease{}, t.errEnded()
}

// findLease returns the place of the key's lease, whether or not it stands.
func (c *change) findLease() place {
	if c.leases == 0 && c.key.Space != store.Locks { // the tally counts locks as pinned
		return nowhere
	}
	return c.find(slot.Lease)
}

// leaseAt returns the lease at p if it stands. Its Meta lies in the table.
func (c *change) leaseAt(p place) store.Lease {
	if c.live(p) == nil {
		return store.Lease{}
	}
	value, meta := c.contents(p)
	return store.Lease{Token: c.t.tokenOf(c.key.Space, value), Meta: meta}
}

// findToken returns the place of the key's lease if that stands and has token.
func (c *change) findToken(token uint64) place {
	if p := c.findLease(); token != 0 && c.leaseAt(p).Token == token {
		return p
	}
	return nowhere
}

// voidLease ends another caller's lease on the key. A write does this first, so
// that a death between the two cannot leave that caller's load standing.
func (c *change) voidLease() {
	if c.ownLease != nowhere {
		return
	}
	if p := c.findLease(); p != nowhere {
		c.remove(p)
	}
}

// endOwnLease comes after the write, so that a waiter who sees the lease gone
// finds the entry. Making room may have reclaimed the lease already.
func (c *change) endOwnLease() {
	if c.load(c.ownLease)&slot.Lease != 0 {
		c.remove(c.ownLease)
	}
}

// Acquire implements store.Store.
func (t *Table) Acquire(ctx context.Context, key store.Key, claim store.Claim) (_ store.Lease, _ store.Outcome, err error) {
	isLock, ttl := key.Space == store.Locks, claim.TTL
	if isLock {
		ttl = 0 // for the exact time, so that a lock never ends before its holder expects
	}
	var c change
	if err := c.begin(ctx, t, &key, t.hash(&key), ttl); err != nil {
		return store.Lease{}, 0, err
	}
	defer c.unlock(&err)
	if version := c.version(c.find(0)); version != 0 && version != claim.Seen {
		return store.Lease{}, store.Present, nil
	}
	p := c.findLease()
	if held := c.leaseAt(p); held.Token != 0 {
		return store.Lease{Token: held.Token, Meta: slices.Clone(held.Meta)}, store.Held, nil
	}
	token := uint64(c.nextVersion(c.now))
	if isLock {
		token = c.nextFence(c.now)
	}
	var value [leaseSize]byte
	binary.NativeEndian.PutUint64(value[:], token)
	binary.NativeEndian.PutUint64(value[8:], t.self)
	item := store.Item{Value: value[:], Meta: claim.Meta, Pinned: isLock}
	if _, err := c.put(p, slot.Lease, &item, c.now.Add(claim.TTL)); err != nil {
		return store.Lease{}, 0, err
	}
	return store.Lease{Token: token, Meta: claim.Meta}, store.Granted, nil
}

// nextFence returns a lock's token, which is the time in microseconds. It waits a little
// for the next of those: tokens that ran ahead of the clock would recur after a restart.
func (s *shard) nextFence(now store.Instant) uint64 {
	const micro, maxTries = store.Instant(time.Microsecond), 100
	for tries := 0; uint64(now/micro) == s.fence && tries < maxTries; tries++ {
		now = store.Now()
	}
	s.fence = max(s.fence+1, uint64(now/micro))
	crashPoint()
	return s.fence
}

// Renew implements store.Store.
func (t *Table) Renew(ctx context.Context, key store.Key, token uint64, ttl time.Duration) (stood bool, err error) {
	var c change
	if err := c.begin(ctx, t, &key, t.hash(&key), 0); err != nil {
		return false, err
	}
	defer c.unlock(&err)
	p := c.findToken(token)
	if p != nowhere {
		c.changeExpiry(p, c.now.Add(ttl))
		c.restamp(p) // waiters set their timers anew
	}
	return p != nowhere, nil
}

// Release implements store.Store.
func (t *Table) Release(ctx context.Context, key store.Key, token uint64) (stood bool, err error) {
	var c change
	if err := c.begin(ctx, t, &key, t.hash(&key), store.Forever); err != nil {
		return false, err
	}
	defer c.unlock(&err)
	p := c.findToken(token)
	if p != nowhere {
		c.remove(p)
	}
	return p != nowhere, nil
}
