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
	if err := c.begin(ctx, t, &key, t.hash(&key)); err != nil {
		return 0, false, err
	}
	defer c.unlock(&err)
	c.now = c.readClock(0)
	p, stamp := c.shard.find(&key, c.hash, 0)
	if p != nowhere {
		backlog = min(max(c.recordAt(p).expiry().Sub(c.now), 0), window)
	}
	added = step <= window-backlog
	if added {
		backlog += step
	}
	if p != nowhere {
		stamp.Use()
		c.changeExpiry(p, c.now.Add(backlog))
	} else if added {
		if _, err := c.put(nowhere, 0, &store.Item{}, c.now.Add(backlog)); err != nil {
			return 0, false, err
		}
	}
	return backlog, added, nil
}
