//go:build amd64 || arm64

package shm

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"strconv"
	"testing"
	"time"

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

// privateMemory returns the bytes that count against a limit on data, as ulimit -d sets.
func privateMemory(t *testing.T) int {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		t.Skip(err)
	}
	kilobytes, err := strconv.Atoi(string(regexp.MustCompile(`VmData:\s+(\d+)`).FindSubmatch(status)[1]))
	if err != nil {
		t.Fatal(err)
	}
	return kilobytes << 10
}

func TestOpeningATableTakesNoPrivateMemoryOfItsSize(t *testing.T) {
	const size = 4 * hugeFrom
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	time.Sleep(100 * time.Millisecond) // for other tests' mappings to be unmapped
	before := privateMemory(t)
	s, err := Open(fmt.Sprint("private-", os.Getpid()), Options{Size: size})
	if err != nil {
		t.Skip(err) // a container's /dev/shm may be smaller
	}
	defer s.Close()
	if grown := privateMemory(t) - before; grown > size/2 {
		t.Errorf("private memory grew by %d MiB", grown>>20)
	}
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
