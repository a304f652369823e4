//go:build linux

package proof

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/larder/larder/internal/table"
	"github.com/larder/larder/store/shm"
)

func mentions(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Fatalf("%q does not mention %q", text, want)
	}
}

// spoil edits the file of a table with some entries, which no process has open.
func spoil(keep bool, edit func([]byte) []byte) func(*testing.T, string) {
	return func(t *testing.T, path string) {
		o := inTempDir(t, shm.Options{Size: oneShard.Size, Keep: keep})
		open(t, o).fill(10, 100)
		check(os.WriteFile(path, edit(must(os.ReadFile(fileOf(o)))), 0o600))
	}
}

func cutShort(image []byte) []byte { return image[:len(image)/2] }
func garbage(image []byte) []byte  { return bytes.Repeat([]byte("junk"), len(image)/4) }

func header(edit func(*table.Header)) func([]byte) []byte {
	return func(image []byte) []byte { return withHeader(image, edit) }
}

func TestABadFileGivesItsCauseOrACleanTable(t *testing.T) {
	for name, c := range map[string]struct {
		cause   string // none for a clean table
		prepare func(t *testing.T, path string)
	}{
		"no directory": {"no such file or directory", func(_ *testing.T, path string) { check(os.Remove(filepath.Dir(path))) }},
		"symlink":      {"is a symlink", func(_ *testing.T, path string) { check(os.Symlink(path+".target", path)) }},
		"directory":    {"is a directory", func(_ *testing.T, path string) { check(os.Mkdir(path, 0o700)) }},
		"pipe":         {"wrong kind of file", func(_ *testing.T, path string) { check(unix.Mkfifo(path, 0o600)) }},
		"open to others": {"open to other users", func(_ *testing.T, path string) {
			check(os.WriteFile(path, nil, 0o600))
			check(os.Chmod(path, 0o666))
		}},
		"someone else's": {"another owner", func(t *testing.T, path string) {
			check(os.WriteFile(path, nil, 0o600))
			if err := os.Chown(path, os.Geteuid()+1, -1); err != nil {
				t.Skipf("only root can give a file away: %v", err)
			}
		}},
		"garbage":                   {"", spoil(false, garbage)},
		"cut short":                 {"", spoil(false, cutShort)},
		"kept and cut short":        {"cut short", spoil(true, cutShort)},
		"kept in a later format":    {"format version", spoil(true, header(func(h *table.Header) { h.Version++ }))},
		"kept with a broken header": {"header is damaged", spoil(true, header(func(h *table.Header) { h.Shards = 0 }))},
		"garbage and in use": {"not a Larder table", func(t *testing.T, path string) {
			s := must(shm.Open(tableName, shm.Options{Dir: filepath.Dir(path)}))
			t.Cleanup(func() { check(s.Close()) })
			f := must(os.OpenFile(path, os.O_WRONLY, 0))
			must(f.WriteString("junk"))
			check(f.Close())
		}},
	} {
		t.Run(name, func(t *testing.T) {
			o := inTempDir(t, oneShard)
			c.prepare(t, fileOf(o))
			if c.cause == "" {
				equal(t, "entries", open(t, o).stats().Entries, 0)
				return
			}
			_, err := shm.Open(tableName, o)
			mentions(t, fmt.Sprint(err), c.cause)
		})
	}
}

type mount struct {
	Dir   string
	Flags uintptr
}

// mountSmall runs in an isolated worker, so no other process sees the mount.
var mountSmall = define("mount", func(m mount) bool { return unix.Mount("tmpfs", m.Dir, "tmpfs", m.Flags, "size=1m") == nil })

func TestAFullOrReadOnlyDirectoryGivesItsCause(t *testing.T) {
	for cause, flags := range map[string]uintptr{"no space left": 0, "read-only file system": unix.MS_RDONLY} {
		o, w := inTempDir(t, shm.Options{}), launch(t, true)
		if !mountSmall.call(w, mount{o.Dir, flags}) {
			t.Skip("this host does not permit a private mount")
		}
		mentions(t, tryOpen.call(w, o), cause)
		if flags == 0 {
			o.Size = oneShard.Size
			equal(t, "Open's error for a size that fits", tryOpen.call(w, o), "")
		}
	}
}
