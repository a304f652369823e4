// Package background starts goroutines, and ends them when their owner closes.
package background

import (
	"context"
	"sync"
	"time"
)

// Group is the goroutines of one owner.
type Group struct {
	ctx     context.Context
	cancel  context.CancelFunc
	mu      sync.Mutex // keeps Go from racing with Close
	running sync.WaitGroup
}

// NewGroup returns a group whose context ends with parent or at Close.
func NewGroup(parent context.Context) *Group {
	g := new(Group)
	g.ctx, g.cancel = context.WithCancel(parent)
	return g
}

// Context ends when the group is closed.
func (g *Group) Context() context.Context { return g.ctx }

// Closed reports whether the group's context has ended.
func (g *Group) Closed() bool { return g.ctx.Err() != nil }

// Go runs f in a goroutine that Close waits for. If the group is closed it
// returns false instead.
func (g *Group) Go(f func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.Closed() {
		return false
	}
	g.running.Go(f)
	return true
}

// Detach returns a context that has the values of ctx, and ends with the group
// instead of with ctx.
func (g *Group) Detach(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(g.ctx, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// Close ends the group's context, and waits up to patience for its goroutines.
// The wait is bounded because one may ignore its context, or may be the caller.
func (g *Group) Close(patience time.Duration) {
	g.mu.Lock()
	g.cancel()
	g.mu.Unlock()

	ended, cancel := context.WithTimeout(context.Background(), patience)
	go func() {
		g.running.Wait()
		cancel()
	}()
	<-ended.Done()
}

// Wait waits for the goroutines that have been started.
func (g *Group) Wait() { g.running.Wait() }

// Each calls f with 0 to n-1, up to width at a time, and waits for them all.
func Each(n, width int, f func(int)) {
	if n == 1 || width == 1 {
		for i := range n {
			f(i)
		}
		return
	}
	var workers sync.WaitGroup
	for first := range min(n, width) {
		workers.Go(func() {
			for i := first; i < n; i += width {
				f(i)
			}
		})
	}
	workers.Wait()
}
