package shm

import (
	"errors"
	"io/fs"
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

// bootID identifies this boot of the host. It is 0 where /proc hides it, as
// under systemd's ProcSubset=pid.
func bootID() uint64 {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return 0
	}
	return xxh3.Hash(id)
}

// madeSinceBoot reports whether a table is from this boot, given the boot id in
// its header and the present one. After a reboot, a table on a disk may be torn.
func (f *file) madeSinceBoot(info fs.FileInfo, made, present uint64) bool {
	if _, isTmpfs := statTmpfs(f.File); isTmpfs {
		return true // it ends with the boot, whatever boot id each container shows
	}
	if made != 0 && present != 0 {
		return made == present
	}
	return time.Since(info.ModTime()) < time.Duration(readClock(unix.CLOCK_BOOTTIME))
}

// statTmpfs describes a file's file system, and reports whether that is tmpfs.
func statTmpfs(f *os.File) (system unix.Statfs_t, isTmpfs bool) {
	err := unix.Fstatfs(int(f.Fd()), &system)
	return system, err == nil && system.Type == unix.TMPFS_MAGIC
}

func readClock(clock int32) (nanos int64) {
	var now unix.Timespec
	_ = unix.ClockGettime(clock, &now) // it fails only for an unknown clock
	return now.Nano()
}

func reserve(f *os.File, size int64) error {
	askForHugePages(f, size)
	return inPieces(size, func(offset, length int64) error { return unix.Fallocate(int(f.Fd()), 0, offset, length) })
}

// inPieces allocates size bytes. Before Linux 6.11 a signal undoes the whole
// call, so after each one it asks for less at a time. It asks for everything
// first, so that a size beyond the file system's fails before filling it.
func inPieces(size int64, allocate func(offset, length int64) error) error {
	for done, piece := int64(0), size; done < size; {
		switch err := allocate(done, min(piece, size-done)); {
		case err == nil:
			done += piece
		case errors.Is(err, unix.EINTR):
			piece = max(piece/2, 4096)
		default:
			return err
		}
	}
	return nil
}

const (
	futexWaitBitset, futexWakeBitset = 9, 10

	// sleepTimeout bounds how long a dead holder's lease goes unnoticed. Each
	// waiting process pays a wake-up for it.
	sleepTimeout = 15 * time.Millisecond
)

// sleeper implements the Sleep and Wake of table.Peers, on a futex.
type sleeper struct {
	deadline int64 // on the monotonic clock; wakes do not put it off
}

func (s *sleeper) Sleep(word *atomic.Uint32, was, bits uint32) (timeout bool) {
	if now := readClock(unix.CLOCK_MONOTONIC); now >= s.deadline {
		s.deadline = now + int64(sleepTimeout)
		return true
	}
	deadline := unix.NsecToTimespec(s.deadline)
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWaitBitset, uintptr(was), uintptr(unsafe.Pointer(&deadline)), 0, uintptr(bits))
	return false
}

func (*sleeper) Wake(word *atomic.Uint32, bits uint32) {
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWakeBitset, math.MaxInt32, 0, 0, uintptr(bits))
}
