package table

import (
	"context"
	"time"

	"github.com/larder/larder/store"
)

// Throttle implements store.Store. The record is empty, and expires when its
// backlog has drained, so a call on a known key changes only that expiry.
func (t *Table) Throttle(ctx context.Context, key store.Key, step, window time.Duration) (backlog time.Duration, added bool, err error) {
	var c change
	if err := c.begin(ctx, t, &key); err != nil {
		return 0, false, err
	}
	defer c.unlock(&err)
	// A time from before the lock could be older than the last caller's. The
	// backlog would look too long, and cutting it to window would give some away.
	now := store.Now()
	p, stamp := c.shard.find(&c.key, c.hash, 0)
	if p != nowhere {
		backlog = min(max(c.recordAt(p).expires.Sub(now), 0), window)
	}
	added = step <= window-backlog
	if added {
		backlog += step
	}
	if p != nowhere {
		stamp.Use()
		c.setExpiry(p, now.Add(backlog))
	} else if added {
		if _, err := c.put(nowhere, 0, &store.Item{}, now, now.Add(backlog)); err != nil {
			return 0, false, err
		}
	}
	return backlog, added, nil
}
