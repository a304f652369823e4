package cpu

import (
	"time"

	"golang.org/x/sys/unix"
)

// sleepBriefly blocks the thread. In an idle process time.Sleep waits in epoll,
// which rounds up to a millisecond.
func sleepBriefly(d time.Duration) {
	_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(d))), nil)
}
