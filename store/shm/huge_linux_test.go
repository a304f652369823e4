//go:build amd64 || arm64

package shm

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/larder/larder/internal/mapping"
)

// skipWithoutHugePages asks the kernel for one, apart from any table.
func skipWithoutHugePages(t *testing.T) {
	fd, err := unix.MemfdCreate("probe", 0)
	if err != nil {
		t.Skip(err)
	}
	f := os.NewFile(uintptr(fd), "probe")
	defer f.Close()
	if _, err := f.WriteAt([]byte{1}, mapping.HugePage-1); err != nil {
		t.Fatal(err)
	}
	m, err := mapping.Shared(f, mapping.HugePage)
	if err != nil {
		t.Fatal(err)
	}
	if err := unix.Madvise(m.Bytes, unix.MADV_COLLAPSE); err != nil || !hasHugePages(t, "memfd:probe") {
		t.Skipf("the kernel gives no huge pages: %v", err)
	}
}

// hasHugePages reports whether this process maps any huge page of the named file.
func hasHugePages(t *testing.T, name string) bool {
	maps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		t.Skip(err)
	}
	return regexp.MustCompile(regexp.QuoteMeta(name) + `.*\n(?:[A-Z].*\n)*ShmemPmdMapped: +[1-9]`).Match(maps)
}

func TestALargeTableHasHugePages(t *testing.T) {
	skipWithoutHugePages(t)
	name := fmt.Sprint("huge-", os.Getpid())
	s, err := Open(name, Options{Size: hugeFrom})
	if err != nil {
		t.Skip(err) // a container's /dev/shm may be smaller
	}
	defer s.Close()
	if !hasHugePages(t, name) {
		t.Error("the table is mapped in small pages")
	}
}
