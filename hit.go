package larder

import (
	"time"

	"github.com/larder/larder/internal/codec"
	"github.com/larder/larder/internal/cpu"
	"github.com/larder/larder/internal/memo"
	"github.com/larder/larder/store"
)

// probe is what a look at the memo leaves for the lookup that follows it.
type probe struct {
	hash uint64
	last *memo.Entry // the key's entry in the memo, valid or not, or nil
}

// These stand in for Flexible's fresh time in a call of tryHit.
const (
	untilExpiry  time.Duration = -1 // for Get, which never refreshes
	untilRefresh time.Duration = 0  // for Remember
)

// tryHit is the hit path. If the memo's value is surely current and needs no
// refresh, it sets *value and counts the hit. Otherwise a lookup must follow.
// Returning the value would cost a stall, as Go copies it in pieces of two sizes.
func tryHit[V any](c *Cache, name string, fresh time.Duration, opts []Option, value *V) (hit bool, p probe) {
	p.hash = c.hashAndPrefetch(name)
	tick := cpu.Ticks() // read here, it overlaps the waits for memory
	e := c.memo.Get(p.hash, string(c.scope), name)
	p.last = e
	if e == nil {
		return false, p
	}
	v, isV := e.Value.(*V)
	mustCopy := e.Sharing != codec.Immutable && !isReadOnly(opts)
	if !isV || mustCopy && e.Sharing == codec.Opaque {
		return false, p
	}

	until := e.FastUntil
	if fresh == untilExpiry {
		until = e.ValidUntil
	} else if fresh != untilRefresh {
		until = min(until, staleAt(&e.Info, fresh))
	}
	if !c.clock.Within(tick, int64(e.FastFrom), int64(until)) {
		if store.Instant(c.clock.Recent()) < e.FastFrom || c.clock.Passed(int64(until)) {
			return false, p
		}
	}
	if !e.Stamp.Valid() || e.HasOthers && !e.UseOthers() {
		return false, p
	}

	e.Stamp.Use()
	c.count(store.Hit)
	if mustCopy {
		*value = codec.For[V](c.codecs).Copy(v)
	} else {
		*value = *v
	}
	return true, p
}

// hashAndPrefetch returns a name's hash, and starts to bring in its bucket of the
// table. A hit checks its stamp there, and anything else looks there next.
func (c *Cache) hashAndPrefetch(name string) uint64 {
	hash := c.hash(name)
	if c.table != nil {
		c.table.Prefetch(hash)
	}
	return hash
}
