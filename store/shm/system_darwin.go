package shm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"
)

// F_OFD_GETLK and F_OFD_SETLK, which package unix does not name for macOS.
const getLock, setLock = 92, 90

func defaultDir() (string, error) {
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("larder-%d", os.Geteuid()))
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	return dir, checkPrivate(dir, info, fs.ModeDir)
}

// bootID identifies this boot of the host, or is 0.
func bootID() uint64 {
	id, err := unix.Sysctl("kern.bootsessionuuid")
	if err != nil {
		return 0
	}
	return xxh3.HashString(id)
}

// madeSinceBoot reports whether a table is from this boot, given the boot id in
// its header and the present one. After a reboot, a table on a disk may be torn.
func (*file) madeSinceBoot(_ fs.FileInfo, made, present uint64) bool {
	return made != 0 && made == present
}

func reserve(f *os.File, size int64) error {
	space := unix.Fstore_t{Flags: unix.F_ALLOCATEALL, Posmode: unix.F_PEOFPOSMODE, Length: size}
	if err := unix.FcntlFstore(f.Fd(), unix.F_PREALLOCATE, &space); err != nil {
		return err
	}
	return f.Truncate(size)
}

// sleeper implements the Sleep and Wake of table.Peers. With no futex, it polls.
type sleeper struct{}

func (sleeper) Sleep(*atomic.Uint32, uint32, uint32) (timeout bool) {
	time.Sleep(time.Millisecond)
	return true
}

func (sleeper) Wake(*atomic.Uint32, uint32) {}
