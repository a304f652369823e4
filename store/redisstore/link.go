package redisstore

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/larder/larder/internal/pause"
	"github.com/larder/larder/store"
)

// probeEvery is the pause between attempts to reach a server that is down.
const probeEvery = 50 * time.Millisecond

// link is the way to Redis, and its breaker. The first round trip that fails
// ends the current period, which fails every call at once. A probe in the
// background, so that no caller pays for it, starts the next.
type link struct {
	client  redis.UniversalClient // the caller's
	single  *redis.Client         // a view of it that obeys deadlines; nil for a cluster
	budget  time.Duration
	current atomic.Pointer[period]
	ahead   atomic.Int64 // microseconds by which the server's clock leads ours, at least

	life   context.Context // ends at close
	end    context.CancelFunc
	mu     sync.Mutex // keeps spawn from racing with close
	chores sync.WaitGroup
}

// period is a stretch of time in which Redis answers. Round trips that hang
// stay behind with it, and do not hold up the next.
type period struct {
	queue
	ctx     context.Context // its cause is why the period ended
	end     context.CancelCauseFunc
	tripped sync.Once
	recent  atomic.Pointer[limit]
}

type limit struct {
	ctx    context.Context
	cancel context.CancelFunc // not called: it ends by itself, or with its period
	made   time.Time
}

// limit returns a context that ends within the budget. Round trips that start
// close together share one, since a new timer costs a tenth of a local read.
func (p *period) limit(budget time.Duration) context.Context {
	l := p.recent.Load()
	if l == nil || time.Since(l.made) > budget/50 {
		l = &limit{made: time.Now()}
		l.ctx, l.cancel = context.WithTimeout(p.ctx, budget)
		p.recent.Store(l)
	}
	return l.ctx
}

func newLink(client redis.UniversalClient, budget time.Duration) *link {
	l := &link{client: client, budget: budget}
	if single, ok := client.(*redis.Client); ok {
		l.single = obeyingDeadlines(single)
	}
	l.life, l.end = context.WithCancel(context.Background())
	l.startPeriod()
	return l
}

// obeyingDeadlines returns a client with c's pool and hooks whose only time
// limit is the context's, which go-redis ignores by default. WithTimeout copies
// the options, so c is not changed.
func obeyingDeadlines(c *redis.Client) *redis.Client {
	view := c.WithTimeout(0)
	view.Options().ContextTimeoutEnabled = true
	return view
}

func (l *link) startPeriod() {
	p := new(period)
	p.ctx, p.end = context.WithCancelCause(context.Background())
	l.current.Store(p)
}

// admit returns the current period, or why a call must not be sent.
func (l *link) admit(ctx context.Context) (*period, error) {
	if l.life.Err() != nil {
		return nil, store.ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	p := l.current.Load()
	if p.ctx.Err() != nil {
		return nil, context.Cause(p.ctx)
	}
	return p, nil
}

// trip opens the breaker, and returns the error that callers get.
func (l *link) trip(p *period, cause error) error {
	p.tripped.Do(func() {
		if errors.Is(cause, context.DeadlineExceeded) {
			cause = fmt.Errorf("no answer within %v", l.budget)
		}
		p.end(classify(cause))
		l.spawn(l.probe)
	})
	return context.Cause(p.ctx)
}

func (l *link) probe() {
	for pause.For(l.life, probeEvery) {
		if _, err := within(l.life, l.budget, l.masters); !isOutage(err) {
			l.startPeriod()
			return
		}
	}
}

// masters returns the servers that hold keys, once each has answered.
func (l *link) masters(ctx context.Context) ([]*redis.Client, error) {
	if l.single != nil {
		return []*redis.Client{l.single}, l.single.Ping(ctx).Err()
	}
	var mu sync.Mutex
	var all []*redis.Client
	err := l.client.(*redis.ClusterClient).ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error {
		master = obeyingDeadlines(master)
		mu.Lock()
		all = append(all, master)
		mu.Unlock()
		return master.Ping(ctx).Err()
	})
	return all, err
}

// within returns what f does, or the context's error if the budget ends first.
func within[T any](ctx context.Context, budget time.Duration, f func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, budget)
	defer cancel()
	return awaitResult(ctx, func() (T, error) { return f(ctx) })
}

// awaitResult returns what f does, or leaves it running if ctx ends first.
func awaitResult[T any](ctx context.Context, f func() (T, error)) (T, error) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = f()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}

// guarded makes a round trip that cannot join a pipeline.
func guarded[T any](ctx context.Context, l *link, f func(context.Context) (T, error)) (T, error) {
	p, err := l.admit(ctx)
	if err != nil {
		return *new(T), err
	}
	// f does not get the caller's deadline, which must not open the breaker.
	return awaitResult(ctx, func() (T, error) {
		result, err := within(p.ctx, l.budget, f)
		if isOutage(err) {
			return result, l.trip(p, err)
		}
		return result, classify(err)
	})
}

// isOutage tells a server that cannot be used from one that refused a command.
func isOutage(err error) bool {
	if err == nil {
		return false
	}
	_, isReply := errors.AsType[redis.Error](err)
	return !isReply || redis.IsLoadingError(err) || redis.IsClusterDownError(err)
}

// classify keeps only the text of the cause, so that a timeout of ours is not
// taken for the caller's.
func classify(err error) error {
	switch {
	case err == nil:
		return nil
	case redis.IsOOMError(err):
		return fmt.Errorf("%w: Redis has reached its maxmemory", store.ErrFull)
	}
	return fmt.Errorf("%w: Redis: %s", store.ErrUnavailable, err.Error())
}

// spawn runs f in a goroutine that close waits for, unless the link is closed.
func (l *link) spawn(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.life.Err() == nil {
		l.chores.Go(f)
	}
}

func (l *link) close() {
	l.mu.Lock()
	l.end()
	l.mu.Unlock()
	l.chores.Wait()
	l.current.Load().end(store.ErrClosed)
}
