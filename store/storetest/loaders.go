package storetest

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/larder/larder"
)

var errOrigin = errors.New("the origin is down")

// requestKey is the key of a context value that a loader looks for.
type requestKey struct{}

type loader[V any] = func(context.Context) (V, error)

func constant[V any](v V) loader[V] {
	return func(context.Context) (V, error) { return v, nil }
}

func failing(err error) loader[string] {
	return func(context.Context) (string, error) { return "", err }
}

func counted[V any](calls *atomic.Int64, v V) loader[V] {
	return func(context.Context) (V, error) {
		calls.Add(1)
		return v, nil
	}
}

// pausedLoader runs once: it closes started, and waits until the test closes resume.
type pausedLoader struct{ started, resume chan struct{} }

func newPausedLoader() pausedLoader {
	return pausedLoader{started: make(chan struct{}), resume: make(chan struct{})}
}

func (p pausedLoader) load(value string) loader[string] { return pauseBefore(p, constant(value)) }

func pauseBefore[V any](p pausedLoader, load loader[V]) loader[V] {
	return func(ctx context.Context) (V, error) {
		close(p.started)
		select {
		case <-p.resume:
			return load(ctx)
		case <-ctx.Done():
			return *new(V), ctx.Err()
		}
	}
}

// resultOf is what a call returned.
type resultOf[V any] struct {
	value V
	err   error
}

type result = resultOf[string]

// goRemember starts a Remember in a goroutine of its own.
func goRemember(ctx context.Context, c *larder.Cache, key string, load loader[string], opts ...larder.Option) <-chan result {
	return loadCall[string](remember[string]).start(ctx, c, key, load, opts...)
}

// loadCall is a call that loads on a miss, reduced to one key and a ttl of an hour.
type loadCall[V any] func(ctx context.Context, c *larder.Cache, key string, load loader[V], opts ...larder.Option) (V, error)

// start makes the call in a goroutine of its own.
func (call loadCall[V]) start(ctx context.Context, c *larder.Cache, key string, load loader[V], opts ...larder.Option) <-chan resultOf[V] {
	done := make(chan resultOf[V], 1)
	go func() {
		v, err := call(ctx, c, key, load, opts...)
		done <- resultOf[V]{v, err}
	}()
	return done
}

func remember[V any](ctx context.Context, c *larder.Cache, key string, load loader[V], opts ...larder.Option) (V, error) {
	return larder.Remember(ctx, c, key, time.Hour, load, opts...)
}

func flexible[V any](ctx context.Context, c *larder.Cache, key string, load loader[V], opts ...larder.Option) (V, error) {
	return larder.Flexible(ctx, c, key, time.Hour, time.Hour, load, opts...)
}

func rememberAsBatch[V any](ctx context.Context, c *larder.Cache, key string, load loader[V], opts ...larder.Option) (V, error) {
	values, err := larder.RememberMany(ctx, c, []string{key}, time.Hour, func(ctx context.Context, _ []string) (map[string]V, error) {
		v, err := load(ctx)
		return map[string]V{key: v}, err
	}, opts...)
	return values[key], err
}

// forEachLoadCall runs a subtest for each of the calls that follow the rules on loads.
func forEachLoadCall[V any](t cacheTests, test func(t cacheTests, call loadCall[V])) {
	t.run("Remember", func(t cacheTests) { test(t, remember[V]) })
	t.run("RememberMany", func(t cacheTests) { test(t, rememberAsBatch[V]) })
	t.run("Flexible", func(t cacheTests) { test(t, flexible[V]) })
}
