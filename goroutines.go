package larder

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"time"
)

// spawn runs f in a goroutine that Close waits for, unless the cache is closed.
func (c *core) spawn(f func()) bool {
	c.spawning.Lock()
	defer c.spawning.Unlock()
	if c.life.Err() != nil {
		return false
	}
	c.background.Go(f)
	return true
}

// waitBriefly is bounded because a loader may ignore its context, or may be
// the very caller that is waiting.
func (c *core) waitBriefly(group *sync.WaitGroup) {
	ctx, cancel := context.WithTimeout(context.Background(), c.options.LockWait)
	go func() {
		group.Wait()
		cancel()
	}()
	<-ctx.Done()
}

// untilClosed returns a context that also ends when the cache is closed.
func (c *core) untilClosed(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(c.life, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// contained returns a producer for one key that cannot harm its caller: it
// turns a panic or runtime.Goexit into an error, and gives up at LoadTimeout
// even if the loader ignores its context.
func (c *core) contained(produce producer) producer {
	return func(ctx context.Context, flights []*flight) error {
		ctx, cancel := context.WithTimeout(ctx, c.options.LoadTimeout)
		defer cancel()
		// A loader that overruns writes to this stand-in, not to the flight.
		standIn, done := &flight{key: flights[0].key}, make(chan error, 1)
		go func() {
			err := errGoexit
			defer func() {
				if cause := recover(); cause != nil {
					err = fmt.Errorf("the loader panicked: %v\n%s", cause, debug.Stack())
				}
				done <- err
			}()
			err = produce(ctx, []*flight{standIn})
		}()
		timer := time.NewTimer(c.options.LoadTimeout)
		defer timer.Stop()
		select {
		case err := <-done:
			flights[0].result, flights[0].storeErr = standIn.result, cmp.Or(flights[0].storeErr, standIn.storeErr)
			return err
		case <-timer.C:
			return fmt.Errorf("the loader took longer than LoadTimeout (%v): %w", c.options.LoadTimeout, context.DeadlineExceeded)
		}
	}
}

// fanOut is how many calls of a batch a remote store gets at once.
const fanOut = 128

// each calls f with 0 to n-1, concurrently if that saves round trips.
func (c *core) each(n int, f func(int)) {
	if c.traits.Remote {
		concurrently(n, f)
		return
	}
	for i := range n {
		f(i)
	}
}

func concurrently(n int, f func(int)) {
	if n == 1 {
		f(0)
		return
	}
	var group sync.WaitGroup
	for first := range min(n, fanOut) {
		group.Go(func() {
			for i := first; i < n; i += fanOut {
				f(i)
			}
		})
	}
	group.Wait()
}
