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
func Private(size int) (*Mapping, error) { return private(size, readWrite) }

func private(size, access int) (*Mapping, error) {
	mem, err := unix.Mmap(-1, 0, size, access, anonymous)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	return adopt(mem), nil
}

// HugePage is the size of a huge page on the usual kernels.
const HugePage = 2 << 20

// Shared maps the start of a file for reading and writing. The address is a
// multiple of HugePage, or the file's huge pages would be mapped as small ones.
func Shared(f *os.File, size int) (*Mapping, error) {
	m, err := private(size+HugePage, unix.PROT_NONE) // addresses alone, which no limit on memory counts
	if err != nil {
		return nil, err
	}
	m.Bytes = m.Bytes[-uintptr(unsafe.Pointer(&m.Bytes[0]))%HugePage:][:size:size]
	if err := m.replace(int(f.Fd()), unix.MAP_SHARED); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *Mapping) replace(fd, flags int) error {
	_, err := unix.MmapPtr(fd, 0, unsafe.Pointer(&m.Bytes[0]), uintptr(len(m.Bytes)), readWrite, flags|unix.MAP_FIXED)
	return os.NewSyscallError("mmap", err)
}

// Discard gives the memory back at once. Untouched private pages take its
// place in one step, so a goroutine that is still reading sees zeros and no
// fault, and one that is still writing harms nobody.
func (m *Mapping) Discard() error { return m.replace(-1, anonymous) }

func unmap(mem []byte) { _ = unix.Munmap(mem) }
