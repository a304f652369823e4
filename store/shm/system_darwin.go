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

func bootID() (uint64, error) {
	id, err := unix.Sysctl("kern.bootsessionuuid")
	return xxh3.HashString(id), err
}

func reserve(f *os.File, size int64) error {
	space := unix.Fstore_t{Flags: unix.F_ALLOCATEALL, Posmode: unix.F_PEOFPOSMODE, Length: size}
	if err := unix.FcntlFstore(f.Fd(), unix.F_PREALLOCATE, &space); err != nil {
		return err
	}
	return f.Truncate(size)
}

// With no futex, the watcher polls.
func (*peers) Sleep(*atomic.Uint32, uint32) { time.Sleep(time.Millisecond) }

func (*peers) Wake(*atomic.Uint32) {}
