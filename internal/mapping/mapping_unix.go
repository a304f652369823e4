//go:build unix

package mapping

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	readWrite = unix.PROT_READ | unix.PROT_WRITE
	anonymous = unix.MAP_PRIVATE | unix.MAP_ANON | noReserve
)

// Private returns zeroed memory that takes up room only as it is touched.
func Private(size int) (*Mapping, error) {
	return mmap(-1, size, anonymous)
}

// Shared maps the start of a file for reading and writing.
func Shared(f *os.File, size int) (*Mapping, error) {
	return mmap(int(f.Fd()), size, unix.MAP_SHARED)
}

func mmap(fd, size, flags int) (*Mapping, error) {
	mem, err := unix.Mmap(fd, 0, size, readWrite, flags)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	return adopt(mem), nil
}

// Discard gives the memory back at once. Untouched private pages take its
// place in one step, so a goroutine that is still reading sees zeros and no
// fault, and one that is still writing harms nobody.
func (m *Mapping) Discard() error {
	_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(&m.Bytes[0]), uintptr(len(m.Bytes)),
		readWrite, anonymous|unix.MAP_FIXED)
	return os.NewSyscallError("mmap", err)
}

func unmap(mem []byte) { _ = unix.Munmap(mem) }
