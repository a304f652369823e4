package local

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coocood/freecache"

	"github.com/larder/larder"
	"github.com/larder/larder/bench/internal/measure"
	"github.com/larder/larder/store/shm"
)

// Misses times reads of absent keys, and loads with an instant loader.
func Misses() {
	measure.SpeedTable("Misses, on keys of 20 to 40 bytes")
	absentKeys("among 10,000", 10_000)
	absentKeys("in a full table", 500_000)

	// The keys come round again only long after both caches have evicted them.
	names := keysNamed(1_000_000, uniform, realKey).strings
	c, peer := newMemory(10_000), newOtter[string, flat](10_000)
	defer c.Close()
	theirs := eachInTurn(names, func(key string) {
		v, err := peer.Get(ctx, key, otterLoader)
		measure.Expect(err == nil && v.Seats == flatValue.Seats)
	})
	ours := rememberMisses(c, names)
	for goroutines := 1; goroutines <= 2; goroutines++ {
		t := measure.Compare(goroutines, ours, theirs)
		measure.SpeedRow("`Remember` miss in a full cache"+by(goroutines), t[0], "otter", t[1], 0.6)
	}
	besideWaiters(names)
}

func absentKeys(where string, written int) {
	const size = 32 << 20
	c, free, value := newShm(size), freecache.NewCache(size), randomBytes(100)
	defer c.Close()
	for i := range written {
		measure.Check(larder.Set(ctx, c, realKey(i), value, ttl))
		measure.Check(free.Set([]byte(realKey(i)), value, int(ttl.Seconds())))
	}
	absent := keysNamed(10_000, uniform, func(i int) string { return realKey(written + i) })
	t := measure.Compare(1, func(from, n int) {
		for i := range n {
			_, found, _ := larder.Get[flat](ctx, c, absent.str(from+i))
			measure.Expect(!found)
		}
	}, func(from, n int) {
		for i := range n {
			_, found, _ := c.GetBytes(ctx, absent.str(from+i), nil)
			measure.Expect(!found)
		}
	}, func(from, n int) {
		for i := range n {
			_, err := free.Get(absent.raw(from + i))
			measure.Expect(err != nil)
		}
	})
	measure.SpeedRow("`Get` of an absent key "+where, t[0], "freecache", t[2], 1.5)
	measure.SpeedRow("`GetBytes` of an absent key "+where, t[1], "freecache", t[2], 0)
}

// eachInTurn makes a Loop that goes on through names from where any goroutine
// left off.
func eachInTurn(names []string, op func(key string)) measure.Loop {
	var next atomic.Int64
	return func(_, n int) {
		first := int(next.Add(int64(n))) - n
		for i := range n {
			op(names[(first+i)%len(names)])
		}
	}
}

func rememberMisses(c *larder.Cache, names []string) measure.Loop {
	load := constant(flatValue)
	return eachInTurn(names, func(key string) {
		v, err := larder.Remember(ctx, c, key, ttl, load)
		measure.Expect(err == nil && v.Seats == flatValue.Seats)
	})
}

// besideWaiters times a miss while other processes wait for a load of another key.
func besideWaiters(names []string) {
	const processes = 200
	table := tableName()
	c := openTable(table, shm.Options{})
	defer c.Close()
	children, finish := startChildren(processes, "wait", table)
	defer finish()
	misses := rememberMisses(c, names)
	misses(0, len(names))
	alone := func() measure.Nanos { return measure.Time(misses, 1, 50_000) }
	crowded := func() (took measure.Nanos) {
		waits := stats(c).Waits
		measure.Must(larder.Remember(ctx, c, "awaited", ttl, func(context.Context) (int, error) {
			for _, child := range children {
				child.tell("awaited")
			}
			for stats(c).Waits < waits+processes {
				time.Sleep(time.Millisecond)
			}
			var apart sync.WaitGroup // so that the loads are not nested in this one
			apart.Go(func() { took = alone() })
			apart.Wait()
			return 1, nil
		}))
		for _, child := range children {
			child.hear()
		}
		measure.Check(c.Delete(ctx, "awaited"))
		return took
	}
	t := measure.Alternate(7, alone, crowded)
	measure.CostTable("A miss beside waiters")
	measure.CostRow("A `Remember` miss while 200 processes wait for another key", t[1], "the miss alone", t[0], 2)
}

// waitChild reads each key that it is told, which another process is loading.
func waitChild(c *larder.Cache) {
	for {
		var key string
		if _, err := fmt.Scanln(&key); err != nil {
			return
		}
		measure.Expect(measure.Must(larder.Remember(ctx, c, key, ttl, constant(0))) == 1)
		fmt.Println("done")
	}
}
