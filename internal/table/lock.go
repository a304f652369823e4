package table

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/larder/larder/internal/cpu"
	"github.com/larder/larder/store"
)

// lock is 0 or the id of the attachment that holds it. A dead holder's lock is
// taken at once, and what it guards is rebuilt. A live holder's never is.
type lock struct {
	atomic.Uint64

	overtaken atomic.Uint32 // set by a reader that writers keep overtaking
	starved   bool          // set by a writer that keeps finding the lock held
	_         bool          // the first release's form of wake
	wake      uint16        // the wakeBit of each awaited lease that the holder has changed
}

// abandoned is an id that no attachment has. A writer that meets damage leaves
// it in the lock, so that the next one rebuilds.
const abandoned = 1

const (
	// lockTimeout is how long a writer waits for a live holder.
	lockTimeout = time.Second

	// starvation is how long a writer waits before it asks others to give way.
	// A sleeper would rarely find a lock free that is retaken without pause.
	starvation = 4 * time.Millisecond

	wakeAll = math.MaxUint16
)

var errPassive = errors.New("the table was opened only to be looked at")

// backoff spins, then yields, then sleeps for longer and longer.
type backoff struct {
	tries int
	slept time.Duration // what was asked for, so a pause of this whole process does not count
}

const spins, yields = 64, 16

func (b *backoff) pause() {
	b.tries++
	switch {
	case b.tries <= spins:
		cpu.Relax()
	case b.tries <= spins+yields:
		runtime.Gosched()
	default:
		// Two writers that slept alike would wake together, and find each other in the way again.
		jitter := rand.N(min(b.slept, 2*time.Millisecond) + 1)
		b.slept += cpu.Nap(min(max(b.slept, 20*time.Microsecond), time.Millisecond) + jitter)
	}
}

// wait pauses, or gives the reason to stop waiting.
func (b *backoff) wait(ctx context.Context) error {
	if b.slept >= lockTimeout {
		return fmt.Errorf("%w: another writer has held part of the table for %v; is a worker stopped?", store.ErrUnavailable, lockTimeout)
	}
	if b.slept >= time.Millisecond && ctx.Err() != nil {
		return ctx.Err()
	}
	b.pause()
	return nil
}

// tryLock takes a lock if it is free now or within a few spins, or if its holder
// is dead.
func (t *Table) tryLock(l *lock, wait *backoff) (taken, fromDead bool) {
	for ; wait.tries < spins; wait.pause() {
		if l.Load() == 0 && l.CompareAndSwap(0, t.self) {
			return true, false
		}
	}
	holder := l.Load()
	taken = (holder == 0 || !t.alive(holder)) && l.CompareAndSwap(holder, t.self)
	return taken, taken && holder != 0
}

// waitForLock takes a lock, and reports whether its last holder had died.
func (t *Table) waitForLock(ctx context.Context, l *lock) (fromDead bool, err error) {
	for wait := (backoff{}); err == nil; err = wait.wait(ctx) {
		taken, fromDead := t.tryLock(l, &wait)
		if wait.slept >= starvation {
			l.starved = !taken
		}
		if taken {
			return fromDead, nil
		}
	}
	return false, err
}

func (l *lock) free() {
	crashPoint()
	cpu.Publish(&l.Uint64, 0)
}

// release frees a lock, given what its holder's deferred call recovered. Writers
// use addresses from the table under Go's bounds checks, so a runtime error
// means damage, and becomes *err.
func (l *lock) release(recovered any, err *error) {
	if recovered == nil {
		l.free()
		return
	}
	l.Store(abandoned)
	switch cause := recovered.(type) {
	case runtime.Error, damage:
		*err = damaged("%v", cause)
	default:
		panic(recovered)
	}
}

// giveBack releases a lock that was taken as the table closed. The mapping may
// vanish at any moment, so a dead writer's work is left for the next holder.
func (l *lock) giveBack(fromDead bool) {
	if fromDead {
		l.Store(abandoned)
	} else {
		l.Store(0)
	}
}

// giveWay lets an overtaken reader or a starved writer go first. The caller
// holds no lock, and waits only briefly, since the other may be dead or stopped.
func (l *lock) giveWay() {
	for wait := (backoff{}); (l.starved || l.overtaken.Load() != 0) && wait.slept < 5*time.Millisecond; {
		wait.pause()
	}
	l.starved = false
	l.overtaken.Store(0)
}

// damage is the panic of a writer that finds the table inconsistent.
type damage string

// acquire locks a shard for writing. The caller defers unlock.
func (s *shard) acquire(ctx context.Context) (err error) {
	if s.t.config.Passive {
		return errPassive
	}
	fromDead := false
	if !s.lock.CompareAndSwap(0, s.t.self) {
		if fromDead, err = s.t.waitForLock(ctx, &s.lock); err != nil {
			return err
		}
	}
	if err := s.t.errEnded(); err != nil {
		s.lock.giveBack(fromDead)
		return err
	}
	if fromDead {
		s.rebuild()
	}
	crashPoint()
	return nil
}

// unlock must be deferred directly, since it recovers. It may sleep, so it is
// only for a caller that holds no other lock.
func (s *shard) unlock(err *error) {
	recovered, othersWait := recover(), s.lock.starved || s.lock.overtaken.Load() != 0
	if recovered == nil && s.lock.wake == 0 && s.freePages.count <= s.t.freePageLimit {
		s.lock.free() // all that release would do, with no call
	} else {
		s.release(recovered, err)
	}
	if othersWait {
		s.lock.giveWay()
	}
}

// release frees the shard's lock, and wakes those who wait for what has changed.
func (s *shard) release(recovered any, err *error) {
	if recovered == nil && s.freePages.count > s.t.freePageLimit {
		s.releasePages(s.t.freePageLimit)
	}
	wake := s.lock.wake
	s.lock.wake = 0
	s.lock.release(recovered, err)
	if wake != 0 {
		s.t.wakeWaiters(uint32(wake))
	}
}
