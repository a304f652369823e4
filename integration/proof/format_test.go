//go:build linux

package proof

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/internal/direct"
	"github.com/larder/larder/internal/table"
	"github.com/larder/larder/store/shm"
)

var update = flag.Bool("update", false, "write the fixtures of a new format version")

var fixtures = map[string]shm.Options{"one-shard": oneShard, "two-shards": twoShards}

// fixtureSizes gives records that lie in a page, straddle two, and have a body.
var fixtureSizes = []int{1, 100, 100, 100, 2500, 2500, 2500, 9000, 15_000}

// sparse is mostly zeros, so that most other bytes of a fixture are structure.
func sparse(size int) []byte {
	value := make([]byte, size)
	for i := 0; i < size; i += 1000 {
		value[i] = byte(1 + i/1000)
	}
	return value
}

type plan struct {
	Name  string
	Seats int
}

func fixturePath(version int, name string) string {
	return fmt.Sprintf("testdata/v%d-%s.gz", version, name)
}

func writeFixture(t *testing.T, name string) {
	const century = 100 * 365 * 24 * time.Hour
	o := inTempDir(t, fixtures[name])
	c := open(t, o)
	for i, size := range fixtureSizes {
		c.put(key(i), sparse(size))
	}
	c.put("deleted", sparse(100))
	check(c.Delete(ctx, "deleted"))
	c.add("counter", 42)
	must(c.TryLock(ctx, "lock", century))
	check(larder.Set(ctx, c.Scope("tenant"), "plan", plan{"pro", 5}, century, larder.Tags("plans")))
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	must(packer.Write(must(os.ReadFile(fileOf(o)))))
	check(packer.Close())
	check(os.WriteFile(fixturePath(table.FormatVersion, name), packed.Bytes(), 0o644))
}

// readFixture returns a fixture as if it had been made since the host's boot.
func readFixture(t testing.TB, name string) []byte {
	s := must(shm.Open(tableName, inTempDir(t, oneShard)))
	defer s.Close()
	image := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(fixturePath(1, name))))))))
	return withHeader(image, func(h *table.Header) { h.Boot = direct.Table(s).Header().Boot })
}

func withHeader(image []byte, edit func(*table.Header)) []byte {
	h := must(table.ReadHeader(bytes.NewReader(image), int64(len(image))))
	edit(&h)
	return append(must(binary.Append(nil, binary.NativeEndian, h)), image[table.HeaderSize:]...)
}

func TestAKeptTableOfFormatVersionOneOpensWhole(t *testing.T) {
	for name, o := range fixtures {
		t.Run(name, func(t *testing.T) {
			if *update {
				writeFixture(t, name)
			}
			o = inTempDir(t, o)
			check(os.WriteFile(fileOf(o), readFixture(t, name), 0o600))
			c := open(t, o)
			check(c.store.Check())
			for i, size := range fixtureSizes {
				equal(t, key(i)+" is whole", bytes.Equal(c.get(key(i)), sparse(size)), true)
			}
			equal(t, "the counter", c.add("counter", 1), 43)
			equal(t, "locks", len(must(c.Locks(ctx))), 1)
			got, _, err := larder.Get[plan](ctx, c.Scope("tenant"), "plan")
			equal(t, "the plan", must(got, err), plan{"pro", 5})
			c.hasCapacity(t, open(t, inTempDir(t, o)).capacity())
		})
	}
}
