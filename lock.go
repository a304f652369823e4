package larder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/larder/larder/internal/background"
	"github.com/larder/larder/internal/load"
	"github.com/larder/larder/store"
)

// Lock is a held lock. It ends at Release or when its ttl runs out, and not
// before, even if its process dies. It is never evicted.
type Lock struct {
	cache *Cache
	key   store.Key
	token uint64
	asked time.Time // when the claim that won was made; its grant may have been slow to arrive
}

// handoff shows the race detector, which cannot see inside a store, that a
// Release comes before the next holder's Lock.
var handoff atomic.Uint64

// withLockTTL is how long WithLock's lock outlives a holder that dies.
const withLockTTL = 8 * time.Second

// WithLock runs f under the named lock. It waits for the lock until ctx ends,
// renews it while f runs, and releases it afterwards, on a panic too. A dead
// holder's lock ends within 10 s. The fence is as for Lock.Fence.
//
// It returns f's error as it is. If the lock is lost, or cannot be renewed in
// time, f's context ends with the cause ErrLockLost, and that is returned too.
func (c *Cache) WithLock(ctx context.Context, name string, f func(ctx context.Context, fence uint64) error) (err error) {
	const op = "with lock"
	start := c.startTime()
	l, err := c.acquire(ctx, name, withLockTTL, true)
	if err != nil {
		return c.finish(ctx, start, op, name, Done, err)
	}
	held := false
	defer func() {
		releaseErr := l.release(ctx)
		if !held || errors.Is(releaseErr, ErrLockLost) {
			err = errors.Join(c.fail(op, name, ErrLockLost), err)
		} else {
			c.report(op, l.key, releaseErr) // f's work stands, and the lock will expire
		}
		err = c.observe(ctx, start, op, name, Done, err)
	}()
	held = background.WhileRenewing(ctx, l.asked, withLockTTL, l.extend, ErrLockLost, func(ctx context.Context) {
		held = true // in case f panics
		err = f(ctx, l.token)
	})
	return err
}

// Lock takes the named lock for ttl, waiting for it until ctx ends. Waiters
// are not served in order. Locks have names of their own, apart from keys.
func (c *Cache) Lock(ctx context.Context, name string, ttl time.Duration) (*Lock, error) {
	start := c.startTime()
	l, err := c.acquire(ctx, name, ttl, true)
	return l, c.finish(ctx, start, "lock", name, Done, err)
}

// TryLock is Lock, but returns ErrLocked if the lock is held.
func (c *Cache) TryLock(ctx context.Context, name string, ttl time.Duration) (*Lock, error) {
	start := c.startTime()
	l, err := c.acquire(ctx, name, ttl, false)
	return l, c.finish(ctx, start, "try lock", name, Done, err)
}

func (c *Cache) acquire(ctx context.Context, name string, ttl time.Duration, wait bool) (*Lock, error) {
	if err := cmp.Or(c.checkNames(name), checkLockTTL(ttl), ctx.Err()); err != nil {
		return nil, err
	}
	for key := c.key(store.Locks, name); ; {
		asked := time.Now()
		lease, outcome, err := c.store.Acquire(ctx, key, store.Claim{TTL: ttl})
		switch {
		case err != nil:
			return nil, err
		case outcome == store.Granted:
			handoff.Load()
			return &Lock{cache: c, key: key, token: lease.Token, asked: asked}, nil
		case !wait:
			return nil, ErrLocked
		}
		if err := cmp.Or(c.store.Await(ctx, key, lease.Token), ctx.Err()); err != nil {
			return nil, err
		}
	}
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
	start := l.cache.startTime()
	return l.cache.finish(ctx, start, "release", l.key.Name, Done, l.release(ctx))
}

func (l *Lock) release(ctx context.Context) error {
	handoff.Add(1)
	return lostUnless(l.cache.store.Release(load.WithoutCancel(ctx), l.key, l.token))
}

// Extend makes the lock end ttl from now, or returns ErrLockLost.
func (l *Lock) Extend(ctx context.Context, ttl time.Duration) error {
	start := l.cache.startTime()
	return l.cache.finish(ctx, start, "extend", l.key.Name, Done, l.extend(ctx, ttl))
}

func (l *Lock) extend(ctx context.Context, ttl time.Duration) error {
	if err := checkLockTTL(ttl); err != nil {
		return err
	}
	return lostUnless(l.cache.store.Renew(ctx, l.key, l.token, ttl))
}

// Fence returns a number that grows with each holder of the lock, across
// restarts too. A resource that refuses a fence lower than the last it saw is
// safe from a holder that was paused past its ttl.
func (l *Lock) Fence() uint64 { return l.token }

func lostUnless(held bool, err error) error {
	if err == nil && !held {
		return ErrLockLost
	}
	return err
}
