package larder

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/larder/larder/store"
)

// Lock is a held lock. It ends at Release or when its ttl runs out, and not
// before, even if its process dies. It is never evicted.
type Lock struct {
	cache *Cache
	key   store.Key
	token uint64
}

// handoff shows the race detector, which cannot see inside a store, that a
// Release comes before the next holder's Lock.
var handoff atomic.Uint64

// Lock takes the named lock for ttl, waiting for it until ctx ends. Waiters
// are not served in order. Locks have names of their own, apart from keys.
func (c *Cache) Lock(ctx context.Context, name string, ttl time.Duration) (*Lock, error) {
	for {
		l, holder, err := c.tryLock(ctx, name, ttl)
		if l == nil && err == nil {
			err = c.store.Await(ctx, c.key(store.Locks, name), holder)
		}
		if l != nil || err != nil {
			return l, c.fail("lock", name, err)
		}
	}
}

// TryLock is Lock, but returns ErrLocked if the lock is held.
func (c *Cache) TryLock(ctx context.Context, name string, ttl time.Duration) (*Lock, error) {
	l, _, err := c.tryLock(ctx, name, ttl)
	if l == nil {
		return nil, c.fail("lock", name, cmp.Or(err, ErrLocked))
	}
	return l, nil
}

func (c *Cache) tryLock(ctx context.Context, name string, ttl time.Duration) (l *Lock, holder uint64, err error) {
	if err := cmp.Or(c.checkNames(name), checkLockTTL(ttl), ctx.Err()); err != nil {
		return nil, 0, err
	}
	key := c.key(store.Locks, name)
	lease, outcome, err := c.store.Acquire(ctx, key, store.Claim{TTL: ttl})
	if err != nil || outcome != store.Granted {
		return nil, lease.Token, err
	}
	handoff.Load()
	return &Lock{cache: c, key: key, token: lease.Token}, 0, nil
}

func checkLockTTL(ttl time.Duration) error {
	if ttl == Forever {
		return fmt.Errorf("%w: a lock's ttl cannot be Forever, or a dead holder would keep it", ErrInvalidTTL)
	}
	return checkDuration("the ttl", ttl)
}

// Release frees the lock, even if ctx has ended. It returns ErrLockLost if the
// lock had expired, and then leaves any new holder alone.
func (l *Lock) Release(ctx context.Context) error {
	handoff.Add(1)
	held, err := l.cache.store.Release(context.WithoutCancel(ctx), l.key, l.token)
	return l.outcome("release", held, err)
}

// Extend makes the lock end ttl from now, or returns ErrLockLost.
func (l *Lock) Extend(ctx context.Context, ttl time.Duration) error {
	if err := checkLockTTL(ttl); err != nil {
		return l.outcome("extend", false, err)
	}
	held, err := l.cache.store.Renew(ctx, l.key, l.token, ttl)
	return l.outcome("extend", held, err)
}

// Fence returns a number that grows with each holder of the lock, across
// restarts too. A resource that refuses a fence lower than the last it saw is
// safe from a holder that was paused past its ttl.
func (l *Lock) Fence() uint64 { return l.token }

func (l *Lock) outcome(op string, held bool, err error) error {
	if err == nil && !held {
		err = ErrLockLost
	}
	return l.cache.fail(op, l.key.Name, err)
}
