//go:build linux

package proof

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/larder/larder"
	"github.com/larder/larder/store/shm"
)

var (
	long = flag.Bool("long", false, "run at full length")
	seed = flag.Uint64("seed", 1, "seed for random choices")
)

const (
	tableName = "proof"

	// hang is how long anything may take before it counts as stuck.
	hang = time.Minute
)

var ctx = context.Background()

func TestMain(m *testing.M) {
	if os.Getenv(workerVariable) != "" {
		serve()
		return
	}
	m.Run()
}

// scaled picks a count for the short run or the long one.
func scaled(short, full int) int {
	if *long {
		return full
	}
	return short
}

func random(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// report logs a line that scripts/soak repeats in its summary.
func report(t *testing.T, format string, args ...any) {
	t.Helper()
	t.Log("result: " + fmt.Sprintf(format, args...))
}

// check and must panic, so that they serve in workers too.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[V any](v V, err error) V {
	check(err)
	return v
}

func equal[V comparable](t *testing.T, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func eventually(holds func() bool) {
	for start := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(start) > hang {
			panic("waited in vain")
		}
	}
}

// inTempDir gives o a directory of its own, in memory where the host allows.
func inTempDir(t testing.TB, o shm.Options) shm.Options {
	var room unix.Statfs_t
	if unix.Statfs("/dev/shm", &room) != nil || room.Bavail*uint64(room.Bsize) < 1<<30 {
		o.Dir = t.TempDir()
		return o
	}
	o.Dir = must(os.MkdirTemp("/dev/shm", "larder-proof-"))
	t.Cleanup(func() { check(os.RemoveAll(o.Dir)) })
	return o
}

func fileOf(o shm.Options) string { return filepath.Join(o.Dir, "larder."+tableName) }

// cache is a cache with its store, whose methods it would otherwise hide.
type cache struct {
	*larder.Cache
	store *shm.Store
}

// over makes a cache whose callers never tire of waiting for a load.
func over(s *shm.Store) cache {
	return cache{must(larder.New(s, larder.Options{LockWait: hang})), s}
}

// open opens a table, and checks and closes it when the test ends.
func open(t *testing.T, o shm.Options) cache {
	c := over(must(shm.Open(tableName, o)))
	t.Cleanup(func() {
		if err := c.store.Check(); err != nil && !errors.Is(err, larder.ErrClosed) {
			t.Error(err)
		}
		check(c.Close())
	})
	return c
}

func (c cache) stats() larder.Stats { return must(c.Stats(ctx)) }

func (c cache) put(key string, value []byte) {
	check(larder.Set(ctx, c.Cache, key, value, larder.Forever))
}

// get returns nil for a miss.
func (c cache) get(key string) []byte {
	value, _, err := c.GetBytes(ctx, key, nil)
	return must(value, err)
}

func (c cache) add(counter string, by int64) int64 {
	return must(c.Increment(ctx, counter, by, larder.Forever))
}

// number returns 0 for a miss.
func (c cache) number(key string) int64 {
	n, _, err := larder.Get[int64](ctx, c.Cache, key)
	return must(n, err)
}

// meet returns once n callers, in any processes, have called it with name.
func (c cache) meet(name string, n int64) {
	c.add(name, 1)
	eventually(func() bool { return c.number(name) >= n })
}

// together runs n calls of f at once.
func together(n int, f func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { f(i) })
	}
	group.Wait()
}

func constant(value string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return value, nil }
}
