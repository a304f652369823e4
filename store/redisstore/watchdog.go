package redisstore

import (
	"context"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// watchdog ends an epoch when its server has been silent for Timeout. A round
// trip that is merely slow is no outage:
//
//   - A large reply may still be arriving. So the watchdog sends a probe on
//     another connection, and any answer counts.
//   - A new connection takes four round trips before its first command. So each
//     step of the probe counts too.
//   - The reply may have come, while its reader waits in Go's run queue. So
//     silence is counted in ticks, and the watchdog goes to the back of that queue
//     at each. A process that is busy, throttled or stopped misses ticks.
type watchdog struct {
	expected atomic.Int32  // round trips under way
	signs    atomic.Uint32 // of life
	running  atomic.Bool
	probing  atomic.Bool
}

const (
	ticksPerTimeout = 20

	// ticksBeforeProbe is about how many pass before the probe's first step.
	ticksBeforeProbe = 2

	// maxAttempts is how often a round trip is tried. A connection can be dead
	// while its server is not.
	maxAttempts = 3
)

// expect tells the watchdog that a round trip begins. The caller calls settle.
func (e *epoch) expect() {
	w := &e.watchdog
	w.expected.Add(1)
	if !w.running.Load() && w.running.CompareAndSwap(false, true) {
		go e.watch()
	}
}

// settle tells the watchdog that a round trip has ended.
func (e *epoch) settle() { e.watchdog.expected.Add(-1) }

func (e *epoch) signOfLife() { e.watchdog.signs.Add(1) }

// watch runs until the epoch ends, or has been idle for some time.
func (e *epoch) watch() {
	w := &e.watchdog
	tick := max(e.store.options.Timeout/ticksPerTimeout, time.Millisecond)
	limit := max(int(e.store.options.Timeout/tick)-ticksBeforeProbe, 1)
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var signs uint32
	for silent, idle := 0, 0; ; {
		select {
		case <-ticker.C:
		case <-e.ctx.Done():
			return
		}
		runtime.Gosched()
		latest := w.signs.Load()
		switch {
		case latest != signs:
			signs, silent, idle = latest, 0, 0
		case w.expected.Load() == 0:
			silent = 0
			idle++
		default:
			silent++
		}
		switch {
		case silent >= limit:
			e.end(os.ErrDeadlineExceeded)
			return
		case silent > 0 && w.probing.CompareAndSwap(false, true):
			go e.probe()
		case idle >= ticksPerTimeout:
			w.running.Store(false)
			// A round trip that began just before that store has started no watchdog.
			if w.expected.Load() == 0 || !w.running.CompareAndSwap(false, true) {
				return
			}
		}
	}
}

// probe asks for the time, and ends the epoch if that fails. The caller has set
// the probing flag.
func (e *epoch) probe() {
	defer e.watchdog.probing.Store(false)
	// The patience only frees the connection: the watchdog gives up much sooner.
	ctx := &stepContext{Context: e.ctx, patience: 4 * e.store.options.Timeout, onStep: e.signOfLife}
	var err error
	for range maxAttempts {
		if err = e.askTime(ctx); err == nil {
			e.signOfLife()
			return
		}
	}
	e.end(err)
}

// awaitProbe makes an epoch's first round trip.
func (e *epoch) awaitProbe() error {
	e.watchdog.probing.Store(true)
	return e.await(e.ctx, func() error {
		e.probe()
		return e.err()
	})
}

func (e *epoch) askTime(ctx *stepContext) error {
	_, err := e.timed(ctx, e.view.Pipeline())
	return err
}

// timed runs a pipeline with TIME at its end, and gives that to the clock.
func (e *epoch) timed(ctx context.Context, pipe redis.Pipeliner) (micros, error) {
	now := pipe.Time(ctx)
	sent := monotonic()
	if err := exec(ctx, pipe); err != nil {
		return 0, err
	}
	if now.Err() != nil {
		return 0, now.Err()
	}
	reading := micros(now.Val().UnixMicro())
	e.clock.observe(reading, sent, monotonic())
	return reading, nil
}

// stepContext gives each step of a round trip a time limit of its own. It relies
// on go-redis asking for the deadline before each write and each read.
type stepContext struct {
	context.Context
	patience time.Duration
	onStep   func()    // may be nil
	limit    time.Time // if it is set, one limit for all steps instead
}

func (c *stepContext) Deadline() (time.Time, bool) {
	if !c.limit.IsZero() {
		return c.limit, true
	}
	if c.onStep != nil {
		c.onStep()
	}
	return time.Now().Add(c.patience), true
}

// patience is how long an attempt may wait at one step before its connection is
// given up. It allows for a link of 4 MB/s.
func (e *epoch) patience(attempt, bytes int) time.Duration {
	return e.store.options.Timeout<<attempt + time.Duration(bytes)*250*time.Nanosecond
}

// exchange makes a round trip that cannot join a batch. It may call f again if
// the connection fails, and f may still be running when ctx ends.
func (e *epoch) exchange(ctx context.Context, f func(*stepContext) error) error {
	return e.await(ctx, func() error {
		var err error
		for attempt := 0; attempt < maxAttempts && e.err() == nil; attempt++ {
			err = f(&stepContext{Context: e.ctx, patience: e.patience(attempt, maxBatchBytes)})
			if !isOutage(err) {
				e.signOfLife()
				return unavailable(err)
			}
			if !mayRetry(err) {
				break
			}
		}
		e.end(err)
		return e.err()
	})
}

// await runs f under the watchdog, and leaves it running if ctx or the epoch ends.
func (e *epoch) await(ctx context.Context, f func() error) error {
	done := make(chan error, 1)
	e.expect()
	go func() {
		defer e.settle()
		done <- f()
	}()
	select {
	case err := <-done:
		return err
	case <-e.ctx.Done():
		return e.err()
	case <-ctx.Done():
		return ctx.Err()
	}
}
