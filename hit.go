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
// refresh, it counts the hit and returns that value, which all readers share.
// Otherwise it returns nil, and a lookup must follow.
//
// The callers copy the value themselves. Passing it back would cost a fifth of a
// hit, since the processor stalls each time that Go copies a fresh copy. They leave
// the lookup to another function, whose frame would make a new goroutine's stack grow.
func tryHit[V any](c *Cache, name string, fresh time.Duration, opts []Option) (*V, probe) {
	p := probe{hash: c.hash(name)}
	if c.table != nil {
		c.table.Home(p.hash).Prefetch() // a hit checks its stamp there, and a lookup starts there
	}
	p.last = c.memo.Get(p.hash, string(c.scope), name)
	e := p.last
	if e == nil {
		return nil, p
	}
	tick := cpu.Ticks()
	v, isV := e.Value.(*V)
	if !isV || e.Sharing == codec.Opaque && !isReadOnly(opts) {
		return nil, p
	}

	until := e.FastUntil
	if fresh == untilExpiry {
		until = e.ValidUntil
	} else if fresh != untilRefresh {
		until = min(until, staleAt(&e.Info, fresh))
	}
	if !c.clock.Within(tick, int64(e.FastFrom), int64(until)) {
		if store.Instant(c.clock.Recent()) < e.FastFrom || c.clock.Passed(int64(until)) {
			return nil, p
		}
	}
	if !e.Stamp.Valid() || e.HasOthers && !e.UseOthers() {
		return nil, p
	}
	e.Stamp.Use()
	c.count(store.Hit)
	return v, p
}

// mustCopy reports whether the caller needs a deep copy of what tryHit returned.
func (p probe) mustCopy(opts []Option) bool {
	return p.last.Sharing != codec.Immutable && !isReadOnly(opts)
}
