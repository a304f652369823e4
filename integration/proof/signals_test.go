//go:build linux

package proof

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/larder/larder"
	"github.com/larder/larder/store"
	"github.com/larder/larder/store/shm"
)

// placement is where a writer runs, seen from the process that signals it.
type placement struct {
	name                string
	sameCore, namespace bool
	percent             int // of the signals
}

var placements = []placement{
	{"another core", false, false, 60},
	{"the same core", true, false, 20},
	{"another core and PID namespace", false, true, 15},
	{"the same core and another PID namespace", true, true, 5},
}

// arena is a table whose writers get signals.
type arena struct {
	cache
	placement
	t       *testing.T
	options shm.Options
	rand    *rand.Rand
	cores   [2]unix.CPUSet // this thread's and the writers'
	counter int64
	rival   *churner
}

// inEachPlacement runs f with its share of some signals, and then checks what
// must have outlasted them.
func inEachPlacement(t *testing.T, signals int, f func(a *arena, signals int)) {
	for i, p := range placements {
		t.Run(p.name, func(t *testing.T) {
			o := inTempDir(t, twoShards)
			a := &arena{cache: open(t, o), placement: p, t: t, options: o, rand: random(*seed + uint64(i))}
			a.rival = newChurner(a.cache, a.rand.Uint64())
			a.pickCores()
			fresh := open(t, inTempDir(t, o)).capacity()
			lock := must(a.TryLock(ctx, "held", time.Hour))
			f(a, signals*p.percent/100)
			check(a.store.Check())
			check(lock.Release(ctx))
			a.hasCapacity(t, fresh)
		})
	}
}

func (a *arena) pickCores() {
	runtime.LockOSThread()
	var allowed unix.CPUSet
	check(unix.SchedGetaffinity(0, &allowed))
	a.t.Cleanup(func() {
		check(unix.SchedSetaffinity(0, &allowed))
		runtime.UnlockOSThread()
	})
	if allowed.Count() < 2 && !a.sameCore {
		a.t.Skip("this host has one core")
	}
	for core, picked := 0, 0; picked < min(2, allowed.Count()); core++ {
		if allowed.IsSet(core) {
			a.cores[picked].Set(core)
			picked++
		}
	}
	if a.sameCore {
		a.cores[1] = a.cores[0]
	}
}

func (a *arena) startWriter() *worker {
	// A child takes the cores of the thread that starts it.
	check(unix.SchedSetaffinity(0, &a.cores[1]))
	w := launch(a.t, a.namespace)
	check(unix.SchedSetaffinity(0, &a.cores[0]))
	equal(a.t, "Open's error", tryOpen.call(w, a.options), "")
	startChurning.call(w, a.rand.Uint64())
	return w
}

// dally lets a random moment pass, in which it races the writer if it can.
func (a *arena) dally() {
	moment := time.Duration(a.rand.Int64N(int64(2 * time.Millisecond)))
	if a.sameCore {
		time.Sleep(moment)
		return
	}
	for start := time.Now(); time.Since(start) < moment; {
		a.rival.churn()
	}
}

// readAll checks every value, and that the counter has not gone back.
func (a *arena) readAll() {
	a.count(churnKeys)
	was := a.counter
	a.counter = a.number("counter")
	if a.counter < was {
		a.t.Fatalf("the counter went from %d to %d", was, a.counter)
	}
}

// isLocked reports whether someone holds a part of the table, which a write
// whose context has ended does not wait for.
func (a *arena) isLocked() bool {
	ended, cancel := context.WithCancel(ctx)
	cancel()
	return errors.Is(a.store.Flush(ended, store.Scope("").Child("unused")), context.Canceled)
}

// readWithoutWaiting allows each read a third of the shortest sleep that a
// wait for a lock takes. A busy host may spoil a try, but not all of them.
func (a *arena) readWithoutWaiting() {
	for range 10 {
		start := time.Now()
		a.readAll()
		if time.Since(start) < churnKeys*time.Millisecond/3 {
			return
		}
	}
	a.t.Fatal("reads wait for a stopped writer")
}

func TestKilledWritersLeaveNoTornValueAndLoseNoCapacity(t *testing.T) {
	inEachPlacement(t, scaled(100, 10_000), func(a *arena, kills int) {
		for i := range kills {
			w := a.startWriter()
			a.dally()
			w.kill(a.t)
			a.readAll()
			if i%2 == 0 { // else the repair falls to the next writer
				check(a.store.Check())
			}
		}
		report(a.t, "%d kills from %s", kills, a.name)
	})
}

func TestStoppedWritersDelayNoRead(t *testing.T) {
	inEachPlacement(t, scaled(100, 1000), func(a *arena, stops int) {
		w, locked := a.startWriter(), 0
		for range stops {
			a.dally()
			w.whileStopped(func() {
				if a.isLocked() {
					locked++
				}
				a.readWithoutWaiting()
			})
		}
		w.kill(a.t)
		report(a.t, "%d stops from %s, %d of them under a lock", stops, a.name, locked)
	})
}

func TestAWriterStoppedForThreeSecondsKeepsItsLock(t *testing.T) {
	t.Parallel()
	o := inTempDir(t, twoShards)
	a, w := &arena{cache: open(t, o), t: t}, spawn(t, 1, o)[0]
	startChurning.call(w, *seed)
	eventually(func() (caught bool) {
		w.whileStopped(func() {
			caught = a.isLocked()
			if !caught {
				return
			}
			resume := time.After(3 * time.Second)
			if err := a.Flush(ctx); !errors.Is(err, larder.ErrUnavailable) {
				t.Errorf("a write beside the stopped writer gave %v", err)
			}
			<-resume
			a.readWithoutWaiting()
		})
		return caught
	})
	eventually(func() bool { return a.number("counter") > a.counter })
	a.readAll()
	w.kill(t)
}
