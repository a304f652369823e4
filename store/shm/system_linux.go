package shm

import (
	"errors"
	"math"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"
)

const getLock, setLock = unix.F_OFD_GETLK, unix.F_OFD_SETLK

func defaultDir() (string, error) { return "/dev/shm", nil }

func bootID() (uint64, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return xxh3.Hash(id), err
}

func reserve(f *os.File, size int64) error {
	for {
		if err := unix.Fallocate(int(f.Fd()), 0, 0, size); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

const futexWait, futexWake = 0, 1

func (*peers) Sleep(word *atomic.Uint32, was uint32) {
	timeout := unix.NsecToTimespec(int64(5 * time.Millisecond))
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWait, uintptr(was), uintptr(unsafe.Pointer(&timeout)), 0, 0)
}

func (*peers) Wake(word *atomic.Uint32) {
	_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWake, math.MaxInt32)
}
