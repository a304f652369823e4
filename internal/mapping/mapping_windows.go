package mapping

import (
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Private returns zeroed memory that takes up room only as it is touched.
func Private(size int) (*Mapping, error) {
	address, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	if err != nil {
		return nil, os.NewSyscallError("VirtualAlloc", err)
	}
	return adopt(unsafe.Slice((*byte)(unsafe.Add(nil, address)), size)), nil
}

// Discard lets the system drop the pages. Their addresses stay valid.
func (m *Mapping) Discard() error {
	_, err := windows.VirtualAlloc(start(m.Bytes), uintptr(len(m.Bytes)), windows.MEM_RESET, windows.PAGE_READWRITE)
	return os.NewSyscallError("VirtualAlloc", err)
}

func unmap(mem []byte) { _ = windows.VirtualFree(start(mem), 0, windows.MEM_RELEASE) }

func start(mem []byte) uintptr { return uintptr(unsafe.Pointer(&mem[0])) }
