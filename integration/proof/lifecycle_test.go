//go:build linux

package proof

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/larder/larder"
	"github.com/larder/larder/store/shm"
)

var closeOwn = define("close", func(bool) bool { return own.Close() == nil })

func exists(o shm.Options) bool { return len(must(shm.List(o))) > 0 }

// writer returns a process that has written ten keys.
func writer(t *testing.T, o shm.Options) *worker {
	w := spawn(t, 1, o)[0]
	fillUp.call(w, filling{10, 100})
	return w
}

func TestTheLastCloseFreesTheTable(t *testing.T) {
	o := inTempDir(t, shm.Options{})
	c, workers := open(t, o), spawn(t, 4, o)
	check(c.Close())
	equal(t, "exists while in use", exists(o), true)
	closeOwn.each(workers, true)
	equal(t, "exists afterwards", exists(o), false)
}

func TestACrashLeavesTheTableEmpty(t *testing.T) {
	o := inTempDir(t, shm.Options{})
	writer(t, o).kill(t)
	equal(t, "keys", open(t, o).count(10), 0)
}

func TestARollingRestartStaysWarm(t *testing.T) {
	o := inTempDir(t, shm.Options{})
	first, second := writer(t, o), spawn(t, 1, o)[0]
	closeOwn.call(first, true)
	spawn(t, 1, o)
	second.kill(t)
	equal(t, "keys", open(t, o).count(10), 10)
}

func TestAKeptTableStaysUntilRemove(t *testing.T) {
	o := inTempDir(t, oneShard)
	writer(t, o).kill(t)
	for _, o.Keep = range []bool{false, true} { // the table's own setting rules
		c := open(t, o)
		equal(t, "keys", c.count(10), 10)
		mentions(t, fmt.Sprint(shm.Remove(tableName, o)), "is open")
		check(c.Close())
	}
	check(shm.Remove(tableName, o))
	equal(t, "keys after Remove", open(t, o).count(10), 0)
}

func TestOpenJoinsATableOfAnotherSizeAndLogsBoth(t *testing.T) {
	var logged bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	o := inTempDir(t, shm.Options{Size: 1 << 20})
	old := writer(t, o)
	o.Size = 2 << 20
	c := open(t, o)
	equal(t, "keys", c.count(10), 10)
	mentions(t, logged.String(), "has.size=1048576")
	mentions(t, logged.String(), "asked.size=2097152")
	check(c.Close())
	closeOwn.call(old, true)
	equal(t, "the size after a full restart", open(t, o).store.Options().Size, o.Size)
}

func TestJoinNeverMakesATable(t *testing.T) {
	o := inTempDir(t, shm.Options{})
	refused := func(when string) {
		_, err := shm.Join(tableName, o)
		equal(t, "refused "+when, errors.Is(err, fs.ErrNotExist), true)
	}
	refused("with no file")
	equal(t, "exists", exists(o), false)
	w := writer(t, o)
	c := over(must(shm.Join(tableName, o)))
	equal(t, "keys", c.count(10), 10)
	check(c.Close())
	w.kill(t)
	refused("after a crash")
}

func TestObserveChangesNoByte(t *testing.T) {
	o := inTempDir(t, shm.Options{Size: 4 << 20})
	w := writer(t, o)
	startChurning.call(w, *seed)
	c := over(must(shm.Observe(tableName, o)))
	defer c.Close()
	eventually(func() bool { return c.number("counter") > 100 })
	w.kill(t)
	before := must(os.ReadFile(fileOf(o)))
	equal(t, "has keys", c.count(churnKeys) > 0 && len(c.contents()) > 0, true)
	check(c.store.Check())
	equal(t, "a write fails", larder.Set(ctx, c.Cache, "new", 1, time.Hour) != nil, true)
	equal(t, "unchanged", bytes.Equal(must(os.ReadFile(fileOf(o))), before), true)
	equal(t, "keys that an observer keeps alive", open(t, o).count(churnKeys), 0)
}

var takeFence = define("fence", func(times int) (fence uint64) {
	for range times {
		lock := must(own.TryLock(ctx, "lock", time.Hour))
		fence = lock.Fence()
		check(lock.Release(ctx))
	}
	return fence
})

func TestFencesGrowAcrossRestarts(t *testing.T) {
	o := inTempDir(t, shm.Options{})
	w := spawn(t, 1, o)[0]
	last := takeFence.call(w, 20_000)
	w.kill(t)
	if next := must(open(t, o).TryLock(ctx, "lock", time.Hour)).Fence(); next <= last {
		t.Fatalf("the fence went from %d to %d", last, next)
	}
}

// reopenOften reports whether it always shared its table with a second Open.
var reopenOften = define("reopen", func(o shm.Options) bool {
	for range 50 {
		first, second := over(must(shm.Open(tableName, o))), over(must(shm.Open(tableName, o)))
		if first.add("opens", 1) >= second.add("opens", 1) {
			return false
		}
		check(errors.Join(first.Close(), second.Close()))
	}
	return true
})

func TestRacingOpensShareOneTable(t *testing.T) {
	o := inTempDir(t, shm.Options{Size: 1 << 20})
	workers := spawn(t, 8, o)
	incrementOften.each(workers, 1)
	c := open(t, o)
	equal(t, "processes", len(c.stats().Processes), 9)
	equal(t, "the total", c.number("total"), 8)
	check(c.Close())
	closeOwn.each(workers, true)
	for _, shared := range reopenOften.each(workers, o) {
		equal(t, "shared while others open and close", shared, true)
	}
}

func TestAHundredCachesLeaveNothingBehind(t *testing.T) {
	o := inTempDir(t, shm.Options{})
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	addressSpace := func() (pages int) {
		must(fmt.Sscan(string(must(os.ReadFile("/proc/self/statm"))), &pages))
		return pages * os.Getpagesize()
	}
	descriptors, before := len(must(os.ReadDir("/proc/self/fd"))), addressSpace()
	for range 100 {
		c := over(must(shm.Open(tableName, o)))
		must(larder.Interval(c.Cache, "rates", time.Second, constant("value")))
		must(c.Lock(ctx, "lock", time.Millisecond))
		must(c.Lock(ctx, "lock", time.Millisecond)) // waits
		c.rememberInScope(constant("value"))
		check(c.Close())
	}
	equal(t, "more descriptors", len(must(os.ReadDir("/proc/self/fd"))) > descriptors, false)
	equal(t, "the file is mapped", strings.Contains(string(must(os.ReadFile("/proc/self/maps"))), o.Dir), false)
	// The addresses, 3,200 MiB in all, go when the collector finds them unused.
	eventually(func() bool {
		runtime.GC()
		return addressSpace() < before+1<<30
	})
}
