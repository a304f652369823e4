//go:build linux

package values

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/internal/direct"
	"github.com/larder/larder/internal/table"
	"github.com/larder/larder/internal/testredis"
	"github.com/larder/larder/store"
	"github.com/larder/larder/store/redisstore"
	"github.com/larder/larder/store/shm"
)

func readSamples(t *testing.T, s store.Store) *larder.Cache {
	c := must(larder.New(s, larder.Options{}))
	t.Cleanup(func() { check(c.Close()) })
	for _, sample := range samples() {
		sample.read(t, c)
	}
	return c
}

func TestATableThatTheFirstReleaseKeptReadsWhole(t *testing.T) {
	image := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile("testdata/e2c54f0-table.gz")))))))
	o := shm.Options{Dir: t.TempDir(), Size: 1 << 20}

	// A table from before the host's last boot would be started afresh.
	fresh := must(shm.Open("fresh", o))
	defer fresh.Close()
	header := must(table.ReadHeader(bytes.NewReader(image), int64(len(image))))
	header.Boot = direct.Table(fresh).Header().Boot
	must(binary.Encode(image, binary.NativeEndian, header))

	check(os.WriteFile(filepath.Join(o.Dir, "larder.kept"), image, 0o600))
	c := readSamples(t, must(shm.Open("kept", o)))
	equal(t, must(larder.Remember(ctx, c, "tagged", time.Hour, constant(Audit{}))).By, "ada")
}

func TestRedisEntriesOfTheFirstReleaseReadWhole(t *testing.T) {
	var records []struct{ Key, Value []byte }
	check(json.Unmarshal(must(os.ReadFile("testdata/e2c54f0-redis.json")), &records))
	client := testredis.Start(t).Client(t)
	for _, r := range records {
		check(client.Set(ctx, string(r.Key), r.Value, 0).Err())
	}
	readSamples(t, must(redisstore.New(client, "shop", redisstore.Options{Timeout: time.Minute})))
}
