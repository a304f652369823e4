package cpu

import (
	"sync/atomic"
	"time"
)

// Lag bounds how far Clock.Recent is behind the real time.
const Lag = time.Millisecond

// Clock tells the time for a fraction of the cost of time.Now. It repeats its
// last real reading while the processor's counter shows that less than Lag has
// passed. The counter runs on while a process is stopped, so unlike a clock fed
// by a ticker it is right after a pause. The zero value is ready for use.
type Clock struct {
	tick     atomic.Uint64 // the counter just before the reading; stored after nanos
	nanos    atomic.Int64
	updating atomic.Bool // one updater at a time, or a new tick could pair with an old reading
}

// Recent returns a time in Unix nanoseconds that is at most Lag ago.
func (c *Clock) Recent() int64 {
	if tick := Ticks(); tick-c.tick.Load() >= window {
		return c.update(tick)
	}
	return c.nanos.Load()
}

// Passed reports whether the real time has reached deadline.
func (c *Clock) Passed(deadline int64) bool {
	return c.Recent()+int64(Lag) >= deadline && time.Now().UnixNano() >= deadline
}

// Far reports that deadline had surely not come when Ticks returned tick. It is
// small enough to inline, so hot paths ask it before they ask Passed.
func (c *Clock) Far(tick uint64, deadline int64) bool {
	return tick-c.tick.Load() < window && c.nanos.Load()+int64(Lag) < deadline
}

// Last returns the last real reading. It is recent if Far has just reported true.
func (c *Clock) Last() int64 { return c.nanos.Load() }

func (c *Clock) update(tick uint64) int64 {
	if window == 0 || !c.updating.CompareAndSwap(false, true) {
		return time.Now().UnixNano()
	}
	defer c.updating.Store(false)
	// The reading comes after the swap. One from before it could be as old as a
	// pause, and would pair with the fresh tick of an updater that ran meanwhile.
	now := time.Now()
	if !Simulated(now) { // under synctest, an hour passes in microseconds
		c.nanos.Store(now.UnixNano())
		c.tick.Store(tick)
	}
	return now.UnixNano()
}

// Simulated reports whether a result of time.Now came from inside a synctest
// bubble, where a time has no monotonic part.
func Simulated(now time.Time) bool { return now == now.Round(0) } //nolint:staticcheck // Equal ignores that part
