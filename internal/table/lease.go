package table

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/larder/larder/internal/slot"
	"github.com/larder/larder/store"
)

// A lease is a record beside the key's entry. Its value is its token and the
// id of the attachment that took it.
const leaseSize = 16

// Holder implements store.Store.
func (t *Table) Holder(_ context.Context, key store.Key) (store.Lease, error) {
	return t.holder(&key), t.errClosed()
}

func (t *Table) holder(key *store.Key) store.Lease {
	var e store.Entry
	if _, found := t.read(key, t.hash(key), slot.Lease, make([]byte, 0, leaseSize), &e); !found || len(e.Value) != leaseSize {
		return store.Lease{}
	}
	if key.Space != store.Locks && !t.alive(binary.NativeEndian.Uint64(e.Value[8:])) {
		return store.Lease{}
	}
	return store.Lease{Token: binary.NativeEndian.Uint64(e.Value), Meta: e.Meta}
}

// leased returns the place of the key's lease if that stands and has token.
func (c *change) leased(token uint64) place {
	if token == 0 || c.t.holder(&c.key).Token != token {
		return nowhere
	}
	return c.find(slot.Lease)
}

// endLease ends the key's lease. A write that voids another's load does this
// first, so that a death between the two cannot leave the load standing.
func (c *change) endLease() {
	if c.leases == 0 {
		return
	}
	if p := c.find(slot.Lease); p != nowhere {
		c.remove(p)
	}
}

// Acquire implements store.Store.
func (t *Table) Acquire(ctx context.Context, key store.Key, claim store.Claim) (_ store.Lease, _ store.Outcome, err error) {
	var c change
	if err := c.begin(ctx, t, &key); err != nil {
		return store.Lease{}, 0, err
	}
	defer c.unlock(&err)
	if r := c.live(c.find(0)); r != nil && uint64(r.version) != claim.Seen {
		return store.Lease{}, store.Present, nil
	}
	if held := t.holder(&key); held.Token != 0 {
		return held, store.Held, nil
	}
	now, isLock := store.Now(), key.Space == store.Locks
	token := uint64(max(now, c.stamp+1))
	if isLock {
		token = c.nextFence(now)
	}
	var value [leaseSize]byte
	binary.NativeEndian.PutUint64(value[:], token)
	binary.NativeEndian.PutUint64(value[8:], t.self)
	item := store.Item{Value: value[:], Meta: claim.Meta, Pinned: isLock}
	if _, err := c.put(c.find(slot.Lease), slot.Lease, &item, now, now.Add(claim.TTL)); err != nil {
		return store.Lease{}, 0, err
	}
	return store.Lease{Token: token, Meta: claim.Meta}, store.Granted, nil
}

// nextFence returns a lock's token. It lets the clock move on first: tokens
// that ran ahead of the clock would be given out again after a restart.
func (s *shard) nextFence(now store.Instant) uint64 {
	for tries := 0; uint64(now/1000) == s.fence && tries < 100; tries++ {
		now = store.Now()
	}
	s.fence = max(s.fence+1, uint64(now/1000))
	step()
	return s.fence
}

// Renew implements store.Store.
func (t *Table) Renew(ctx context.Context, key store.Key, token uint64, ttl time.Duration) (bool, error) {
	return t.withLease(ctx, &key, token, func(s *shard, p place) {
		expires := store.Now().Add(ttl)
		s.noteExpiry(p, expires)
		step()
		s.recordAt(p).expires, s.lock.ring = expires, true
	})
}

// Release implements store.Store.
func (t *Table) Release(ctx context.Context, key store.Key, token uint64) (bool, error) {
	return t.withLease(ctx, &key, token, (*shard).remove)
}

func (t *Table) withLease(ctx context.Context, key *store.Key, token uint64, f func(*shard, place)) (stood bool, err error) {
	var c change
	if err := c.begin(ctx, t, key); err != nil {
		return false, err
	}
	defer c.unlock(&err)
	p := c.leased(token)
	if p != nowhere {
		f(c.shard, p)
	}
	return p != nowhere, nil
}
