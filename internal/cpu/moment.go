package cpu

import (
	"sync/atomic"
	"time"
)

// Moment is a reading of the monotonic clock. It costs half as much as time.Now,
// and takes one register where a time.Time takes three.
type Moment time.Duration

var origin = time.Now()

// Now returns the current Moment.
func Now() Moment { return Moment(time.Since(origin)) }

// Elapsed returns the time since m.
func (m Moment) Elapsed() time.Duration { return time.Duration(Now() - m) }

// reference pairs a Moment with its time of day.
type reference struct {
	moment Moment
	time   time.Time
}

var latest atomic.Pointer[reference]

// Time returns the time of day at m, by a reading of it that is within a second
// of m or is made now.
func (m Moment) Time() time.Time {
	r := latest.Load()
	if r == nil || time.Duration(m-r.moment).Abs() > time.Second {
		now := time.Now()
		r = &reference{Moment(now.Sub(origin)), now}
		latest.Store(r)
	}
	return r.time.Add(time.Duration(m - r.moment))
}
