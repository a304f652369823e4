package larder

import (
	"github.com/larder/larder/internal/codec"
	"github.com/larder/larder/internal/cpu"
	"github.com/larder/larder/internal/memo"
	"github.com/larder/larder/store"
)

// Get, Remember and Flexible begin alike: find the key's entry in the memo, see that
// its value has their type, and ask whether it serves. Three things shape that code:
//
//   - The steps are not generic, since Go inlines little into generic code.
//   - The callers copy the value themselves. Passing it back would cost a fifth of
//     a hit, since the processor stalls each time that Go copies a fresh copy.
//   - They leave the lookup to another function, whose frame would make a new
//     goroutine's stack grow.

// probe is a look at the memo.
type probe struct {
	hash uint64
	last *memo.Entry // the key's entry in the memo, valid or not, or memo.None
}

// serves reports whether e is surely current, and the time is before until. If
// so, it counts the hit. Otherwise a lookup must follow.
func (c *core) serves(e *memo.Entry, until store.Instant, opts []Option) bool {
	if e.Sharing == codec.Opaque && !isReadOnly(opts) {
		return false
	}
	if !c.clock.Far(cpu.Ticks(), int64(until)) || c.clock.Last() < int64(e.FastFrom) {
		if c.clock.Recent() < int64(e.FastFrom) || c.clock.Passed(int64(until)) {
			return false
		}
	}
	if !e.Stamp.Valid() || e.HasOthers && !e.UseOthers() {
		return false
	}
	e.Stamp.Use()
	c.count(store.Hit)
	return true
}

// mustCopy reports whether the caller needs a deep copy of the value that served.
func (p probe) mustCopy(opts []Option) bool {
	return p.last.Sharing != codec.Immutable && !isReadOnly(opts)
}
