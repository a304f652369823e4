package cpu

import (
	"runtime"
	"time"
)

// Nap sleeps, and returns for about how long. Under synctest it only yields, or
// a race for a lock would move the test's clock.
func Nap(d time.Duration) time.Duration {
	switch {
	case Simulated(time.Now()):
		runtime.Gosched()
		return 100 * time.Nanosecond
	case d < time.Millisecond:
		sleepBriefly(d)
	default:
		time.Sleep(d)
	}
	return d
}
