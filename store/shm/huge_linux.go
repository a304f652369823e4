package shm

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/larder/larder/internal/mapping"
)

const (
	// hugeFrom is the size from which a table outgrows the processor's cache of
	// addresses, so that each read or write would also wait for page tables.
	hugeFrom = 64 << 20

	// hugePatience bounds the time that the kernel may spend on compacting memory.
	hugePatience = 2 * time.Second
)

// askForHugePages makes a new file in memory of huge pages, for as long as the
// kernel gives them. The rest gets small pages, which are only slower.
//
// Linux gives them from 6.1 on, unless shmem_enabled is "deny". It makes each out
// of a range that has some page already, so one byte of each is allocated first.
func askForHugePages(f *os.File, size int64) {
	start := time.Now()
	if size < hugeFrom {
		return
	}
	// A size that does not fit is to fail before it has filled the file system.
	if system, isTmpfs := statTmpfs(f); !isTmpfs || int64(system.Bavail) < size/int64(system.Bsize) { //nolint:unconvert // its type varies with the processor
		return
	}
	if err := f.Truncate(size); err != nil {
		return
	}
	m, err := mapping.Shared(f, int(size))
	if err != nil {
		return
	}
	defer m.Unmap()
	for at := int64(0); at+mapping.HugePage <= size && time.Since(start) < hugePatience; at += mapping.HugePage {
		if err := unix.Fallocate(int(f.Fd()), 0, at, 1); err != nil {
			return
		}
		if err := unix.Madvise(m.Bytes[at:][:mapping.HugePage], unix.MADV_COLLAPSE); err != nil {
			return
		}
	}
}
