package table

import (
	"context"
	"errors"
	"fmt"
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

	// Notes for the holder.
	overtook atomic.Uint32 // from a reader that writers keep overtaking
	starved  bool          // from a writer that keeps finding the lock held
	ring     bool          // from itself: a lease has changed, so unlock rings the bell
}

// abandoned is an id that no attachment has. A writer that meets damage leaves
// it in the lock, so that the next one rebuilds.
const abandoned = 1

// patience is how long a writer waits for a live holder.
const patience = time.Second

// starvation is how long a writer waits before it asks the holder to give way.
// A sleeper would rarely find a lock free that is retaken without pause.
const starvation = 4 * time.Millisecond

var errPassive = errors.New("the table was opened only to be looked at")

// backoff spins, then yields, then sleeps.
type backoff struct {
	tries int
	slept time.Duration // what was asked for, so a pause of this whole process does not count
}

const spins, yields = 64, 16

func (b *backoff) pause() {
	switch b.tries++; {
	case b.tries <= spins:
		cpu.Relax()
	case b.tries <= spins+yields:
		runtime.Gosched()
	default:
		b.slept += nap(time.Millisecond)
	}
}

// nap sleeps, and returns for about how long. Under synctest it only yields, or
// a race for a lock would move the test's clock.
func nap(d time.Duration) time.Duration {
	if cpu.Simulated(time.Now()) {
		runtime.Gosched()
		return 100 * time.Nanosecond
	}
	time.Sleep(d)
	return d
}

// wait pauses, or gives the reason to stop waiting.
func (b *backoff) wait(ctx context.Context) error {
	if b.slept >= patience {
		return fmt.Errorf("%w: another writer has held part of the table for %v; is a worker stopped?", store.ErrUnavailable, patience)
	}
	if b.slept > 0 && ctx.Err() != nil {
		return ctx.Err()
	}
	b.pause()
	return nil
}

// try takes a lock if it is free now or within a few spins, or if its holder
// is dead.
func (t *Table) try(l *lock, wait *backoff) (taken, fromDead bool) {
	for ; wait.tries < spins; wait.pause() {
		if l.Load() == 0 && l.CompareAndSwap(0, t.self) {
			return true, false
		}
	}
	holder := l.Load()
	taken = (holder == 0 || !t.alive(holder)) && l.CompareAndSwap(holder, t.self)
	return taken, taken && holder != 0
}

func (t *Table) take(ctx context.Context, l *lock) (fromDead bool, err error) {
	for wait := (backoff{}); err == nil; err = wait.wait(ctx) {
		if taken, fromDead := t.try(l, &wait); taken {
			return fromDead, nil
		}
		if wait.slept >= starvation {
			l.starved = true
		}
	}
	return false, err
}

// release is deferred by a lock's holder. Writers use addresses from the table
// under Go's bounds checks, so a runtime error means damage: it becomes *err.
func (l *lock) release(recovered any, err *error) {
	if recovered == nil {
		step()
		starved := l.starved
		cpu.Publish(&l.Uint64, 0)
		if starved {
			l.starved = false
			nap(2 * time.Millisecond) // longer than a waiter sleeps
		}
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
func (l *lock) giveBack(fromDead bool) error {
	if fromDead {
		l.Store(abandoned)
	} else {
		l.Store(0)
	}
	return store.ErrClosed
}

// damage is the panic of a writer that finds the table inconsistent.
type damage string

// acquire locks a shard for writing. The caller defers unlock.
func (s *shard) acquire(ctx context.Context) error {
	if s.t.config.Passive {
		return errPassive
	}
	fromDead := false
	if !s.lock.CompareAndSwap(0, s.t.self) {
		var err error
		if fromDead, err = s.t.take(ctx, &s.lock); err != nil {
			return err
		}
	}
	if s.t.closed.Load() {
		return s.lock.giveBack(fromDead)
	}
	if fromDead {
		s.rebuild()
	}
	if s.lock.overtook.Load() != 0 {
		s.letReaderFinish()
	}
	step()
	return nil
}

// letReaderFinish waits, briefly since the reader may be dead or stopped.
func (s *shard) letReaderFinish() {
	for wait := (backoff{}); s.lock.overtook.Load() != 0 && wait.slept < 5*time.Millisecond; {
		wait.pause()
	}
	s.lock.overtook.Store(0)
}

// unlock must be deferred directly, since it recovers.
func (s *shard) unlock(err *error) {
	recovered := recover()
	if recovered == nil && s.loose.count > s.t.looseLimit {
		s.shed(s.t.looseLimit)
	}
	ring := s.lock.ring
	s.lock.ring = false
	s.lock.release(recovered, err)
	if ring {
		s.t.ringBell()
	}
}
