//go:build linux

package proof

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/larder/larder"
	"github.com/larder/larder/internal/table"
	"github.com/larder/larder/store/shm"
)

func TestWorkersFailWithTheCauseOnceTheirFileIsDeleted(t *testing.T) {
	o := inTempDir(t, shm.Options{})
	old := over(must(shm.Open(tableName, o)))
	defer old.Close()
	check(larder.Set(ctx, old.Cache, "price", "old", time.Hour))
	price := func() (string, error) {
		value, _, err := larder.Get[string](ctx, old.Cache, "price")
		return value, err
	}
	for range 100 { // so that it is in the memo
		equal(t, "the price", must(price()), "old")
	}
	held := must(old.TryLock(ctx, "job", time.Hour))
	waited := make(chan error)
	go func() {
		_, err := old.Lock(ctx, "job", time.Hour)
		waited <- err
	}()

	check(os.Remove(fileOf(o)))
	successor := open(t, o)
	check(larder.Set(ctx, successor.Cache, "price", "new", time.Hour))
	var readErr error
	eventually(func() bool {
		_, readErr = price()
		return readErr != nil
	})

	_, lockErr := old.TryLock(ctx, "another", time.Hour)
	for _, err := range []error{readErr, lockErr, held.Extend(ctx, time.Hour), <-waited} {
		mentions(t, fmt.Sprint(err), fileOf(o)+" was deleted")
		equal(t, "unavailable, and not closed", errors.Is(err, larder.ErrUnavailable) && !errors.Is(err, larder.ErrClosed), true)
	}
	equal(t, "a load", must(larder.Remember(ctx, old.Cache, "price", time.Hour, constant("loaded"))), "loaded")
	check(old.Close())
	equal(t, "the successor's file is still there", exists(o), true)
}

// onDisk gives o a directory that would survive a reboot.
func onDisk(t *testing.T, o shm.Options) shm.Options {
	o.Dir = t.TempDir()
	if inMemory(o.Dir) {
		t.Skip("the temporary directory is in memory")
	}
	return o
}

func onTmpfs(t *testing.T, o shm.Options) shm.Options {
	o = inTempDir(t, o)
	if !inMemory(o.Dir) {
		t.Skip("/dev/shm is missing or small")
	}
	return o
}

func inMemory(dir string) bool {
	var system unix.Statfs_t
	check(unix.Statfs(dir, &system))
	return system.Type == unix.TMPFS_MAGIC
}

// These two run in an isolated worker, so no other process sees their mounts.
var (
	hideBootID = define("hide boot id", func(string) bool { return unix.Mount("proc", "/proc", "proc", 0, "subset=pid") == nil })
	fakeBootID = define("fake boot id", func(file string) bool {
		return unix.Mount(file, "/proc/sys/kernel/random/boot_id", "", unix.MS_BIND, "") == nil
	})
)

var countTenKeys = define("count", func(bool) int { return own.count(10) })

func TestAKeptTableOpensWithoutTheHostsBootID(t *testing.T) {
	for name, test := range map[string]struct {
		place    func(*testing.T, shm.Options) shm.Options
		mount    task[string, bool]
		rebooted bool
		keys     int
	}{
		"hidden, in memory":             {onTmpfs, hideBootID, false, 10},
		"a container's own, in memory":  {onTmpfs, fakeBootID, false, 10},
		"hidden, on disk":               {onDisk, hideBootID, false, 10},
		"hidden, on disk, and a reboot": {onDisk, hideBootID, true, 0},
	} {
		t.Run(name, func(t *testing.T) {
			o := test.place(t, oneShard)
			writer(t, o).kill(t)
			if test.rebooted {
				check(os.Chtimes(fileOf(o), time.Time{}, time.Unix(1, 0)))
			}
			id, w := filepath.Join(t.TempDir(), "boot_id"), launch(t, true)
			check(os.WriteFile(id, []byte("another\n"), 0o600))
			if !test.mount.call(w, id) {
				t.Skip("this host does not permit a private mount")
			}
			equal(t, "Open's error", tryOpen.call(w, o), "")
			equal(t, "keys", countTenKeys.call(w, true), test.keys)
		})
	}
}

func TestATableOnDiskIsNotKeptAcrossAReboot(t *testing.T) {
	o := onDisk(t, oneShard)
	spoil(true, header(func(h *table.Header) { h.Boot++ }))(t, fileOf(o))
	equal(t, "entries", open(t, o).stats().Entries, 0)
}

var becomeUser = define("become user", func(uid int) bool { return syscall.Seteuid(uid) == nil })

func TestAnotherUsersTableIsAnErrorThatNamesBoth(t *testing.T) {
	o, w := onTmpfs(t, oneShard), launch(t, false)
	open(t, o)
	check(os.Chmod(o.Dir, 0o777))
	if os.Geteuid() != 0 || !becomeUser.call(w, 54321) {
		t.Skip("only root can become another user")
	}
	mentions(t, tryOpen.call(w, o), "another owner, root (user 0), and this process runs as user 54321")
}
