//go:build linux

package proof

import (
	"encoding/binary"
	"log/slog"
	"math/rand/v2"
	"os"
	"runtime/metrics"
	"slices"
	"testing"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/store/shm"
)

func FuzzTableOfOneShard(f *testing.F)  { fuzzTable(f, "one-shard", scaled(150, 5000)) }
func FuzzTableOfTwoShards(f *testing.F) { fuzzTable(f, "two-shards", scaled(10, 500)) }

// A wound is 5 bytes of input: 3 that pick a place, and 2 to flip there.
const woundSize = 5

func fuzzTable(f *testing.F, fixture string, seeds int) {
	image, o := readFixture(f, fixture), inTempDir(f, fixtures[fixture])
	defer slog.SetLogLoggerLevel(slog.SetLogLoggerLevel(slog.LevelError)) // damaged sizes are logged
	// Most of a table is unused, so wounds go near the bytes that are not zero.
	var places []int
	for i, line := range slices.Collect(slices.Chunk(image, 32)) {
		for j := 0; j < len(line) && slices.Max(line) != 0; j += 2 {
			places = append(places, i*32+j)
		}
	}
	r := rand.NewChaCha8([32]byte{byte(*seed)})
	for i := range seeds {
		wounds := make([]byte, (1+i%20)*woundSize)
		must(r.Read(wounds))
		f.Add(wounds)
	}
	f.Fuzz(func(t *testing.T, wounds []byte) {
		damaged := slices.Clone(image)
		for ; len(wounds) >= woundSize; wounds = wounds[woundSize:] {
			at := places[int(binary.LittleEndian.Uint32(wounds)&0xffffff)%len(places)]
			damaged[at] ^= wounds[3]
			damaged[at+1] ^= wounds[4]
		}
		check(os.WriteFile(fileOf(o), damaged, 0o600))
		defer time.AfterFunc(hang, func() { panic("an endless loop") }).Stop()
		before := allocated()
		for _, opener := range []func(string, shm.Options) (*shm.Store, error){shm.Observe, shm.Open} {
			if s, err := opener(tableName, o); err == nil {
				exercise(s)
			}
		}
		if grew := allocated() - before; grew > 64<<20 {
			t.Fatalf("it allocated %d bytes", grew)
		}
	})
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// exercise makes every kind of call. Any may fail, but each must return.
func exercise(s *shm.Store) {
	c := must(larder.New(s, larder.Options{LockWait: time.Millisecond, OnError: func(error) {}}))
	defer c.Close()
	read := func() {
		for i := range fixtureSizes {
			_, _, _ = c.GetBytes(ctx, key(i), nil)
		}
		_, _, _ = larder.Get[plan](ctx, c.Scope("tenant"), "plan")
		for info, err := range c.Keys(ctx, "") {
			if err == nil {
				_, _, _ = c.Inspect(ctx, info.Key)
			}
		}
		_, _ = c.Locks(ctx)
		_, _ = c.Stats(ctx)
	}
	read()
	for i, size := range fixtureSizes {
		_ = larder.Set(ctx, c, key(i+1), sparse(size), time.Hour)
		_ = c.Delete(ctx, key(i))
	}
	_, _ = c.Increment(ctx, "counter", 1, time.Hour)
	_, _ = larder.Remember(ctx, c, "loaded", time.Hour, constant("value"))
	_, _ = c.TryLock(ctx, "lock", time.Hour)
	for i := range oneShard.Rows + 8 {
		_ = larder.Set(ctx, c, key(i), sparse(i*i*3), time.Hour)
	}
	read()
	_ = s.Check()
	_ = c.Flush(ctx)
}
