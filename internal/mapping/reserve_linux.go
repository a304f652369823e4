package mapping

import "golang.org/x/sys/unix"

// Without noReserve, Linux refuses a mapping that is larger than the host's memory.
const noReserve = unix.MAP_NORESERVE
