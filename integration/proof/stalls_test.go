//go:build linux

package proof

import (
	"context"
	"encoding/binary"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/store"
	"github.com/larder/larder/store/shm"
)

// A stall is a matter of time, which a busy host makes a poor thing to assert.
// These tests look at the words in the table's file that cause one.
const (
	wakeSeqAt   = 3 * 64
	firstShard  = 73 * 64
	secondShard = firstShard + 18*64
	overtakenAt = 8 // within a shard
	starvedAt   = 12
)

type tableFile struct{ *os.File }

func openFile(t *testing.T, o shm.Options) tableFile {
	f := must(os.OpenFile(fileOf(o), os.O_RDWR, 0))
	t.Cleanup(func() { check(f.Close()) })
	return tableFile{f}
}

func (f tableFile) word(at int64) uint32 {
	var b [4]byte
	must(f.ReadAt(b[:], at))
	return binary.NativeEndian.Uint32(b[:])
}

func TestAReaderWhoseKeyIsDeletedHoldsUpNoWriter(t *testing.T) {
	o := inTempDir(t, shm.Options{Size: 1 << 20})
	c, f := open(t, o), openFile(t, o)
	var done atomic.Bool
	together(2, func(i int) {
		defer done.Store(true)
		value := make([]byte, 2000)
		for round := 0; round < scaled(100_000, 2_000_000) && !done.Load(); round++ {
			if i == 0 {
				c.put("key", value)
				c.put("key", value)
				c.put("key", value)
				check(c.Delete(ctx, "key"))
				continue
			}
			_, _, err := c.store.Get(ctx, store.Key{Name: "key"}, nil)
			if must(f.word(firstShard+overtakenAt), err) != 0 {
				t.Error("the read has ended, and still asks writers to wait for it")
				return
			}
		}
	})
}

func TestAWriterGivesWayInNoOtherShardThanItsOwn(t *testing.T) {
	o := inTempDir(t, twoShards)
	c, f := open(t, o), openFile(t, o)
	crowd := c.neighbours(twoShards.Rows, inSecondShard)
	for _, name := range crowd {
		c.put(name, []byte("value"))
	}
	must(f.WriteAt([]byte{1}, secondShard+starvedAt))
	c.put(c.neighbours(1, inFirstShard)[0], []byte("value"))
	equal(t, "evictions", c.stats().Evictions, 1)
	equal(t, "the request to give way, after a visit", f.word(secondShard+starvedAt), 1)
	c.put(crowd[len(crowd)-1], []byte("value"))
	equal(t, "the request to give way, after a write", f.word(secondShard+starvedAt), 0)
}

func TestOnlyAnAwaitedLeaseWakesAnybody(t *testing.T) {
	o := inTempDir(t, shm.Options{})
	c, f, awaited := open(t, o), openFile(t, o), store.Key{Name: "awaited"}
	lease, _, err := c.store.Acquire(ctx, awaited, store.Claim{TTL: time.Hour})
	check(err)
	woken := make(chan error)
	waiter := open(t, o)
	go func() { woken <- waiter.store.Await(context.Background(), awaited, lease.Token) }()
	eventually(func() bool { return f.word(wakeSeqAt) == 1 })
	for i := range 100 {
		must(larder.Remember(ctx, c.Cache, key(i), time.Hour, constant("value")))
	}
	equal(t, "the count of wakes, after other loads", f.word(wakeSeqAt), 1)
	must(c.store.Release(ctx, awaited, lease.Token))
	equal(t, "the count of wakes, after the awaited one", f.word(wakeSeqAt), 3)
	check(<-woken)
}
