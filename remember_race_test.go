package larder_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/larder/larder"
	"github.com/larder/larder/store"
)

// race is readers and a writer of a few keys, on a store whose calls take a
// random time and sometimes fail. The origin's value is a number that only grows.
type race struct {
	*pair
	origin    atomic.Int64
	announced atomic.Int64 // the last value after which the cache was told of the change

	mu     sync.Mutex
	random *rand.Rand
}

var raceKeys = []string{"x", "y"}

func (r *race) draw(n int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.random.IntN(n)
}

// dawdle mostly takes milliseconds, and now and then longer than LockWait.
func (r *race) dawdle() {
	if r.draw(100) == 0 {
		time.Sleep(3 * time.Second)
	}
	time.Sleep(time.Duration(r.draw(10)) * time.Millisecond)
}

// The shapes in which two releases keep the number.
type (
	oldCount struct{ Count int64 }
	newCount struct{ Total int64 }
)

// readInRace makes one call of a random kind, which must not return what was
// outdated before it began.
func readInRace[V any](r *race, c *larder.Cache, wrap func(int64) V, unwrap func(V) int64) {
	load := func(context.Context) (V, error) {
		r.dawdle()
		defer r.dawdle()
		if r.draw(10) == 0 {
			return *new(V), errOrigin
		}
		return wrap(r.origin.Load()), nil
	}
	opts := []larder.Option{
		[]larder.Option{larder.Tags("t"), larder.TagsFrom(func(V) []string { return []string{"t"} })}[r.draw(2)],
		[]larder.Option{{}, {}, larder.Timeout(time.Minute), larder.TTLFrom(func(V) time.Duration { return 0 })}[r.draw(4)],
	}
	ctx, cancel := context.WithTimeout(r.ctx, time.Duration(1+r.draw(100))*40*time.Millisecond)
	defer cancel()

	key, ttl, floor := raceKeys[r.draw(len(raceKeys))], 100*time.Millisecond, r.announced.Load()
	got := map[string]V{}
	var err error
	switch r.draw(3) {
	case 0:
		got[key], err = larder.Remember(ctx, c, key, ttl, load, opts...)
	case 1:
		got[key], err = larder.Flexible(ctx, c, key, ttl/4, time.Hour, load, opts...)
	default:
		got, err = larder.RememberMany(ctx, c, raceKeys, ttl, func(ctx context.Context, missing []string) (map[string]V, error) {
			v, err := load(ctx)
			return map[string]V{missing[0]: v, missing[len(missing)-1]: v}, err
		}, opts...)
		if err == nil && len(got) != len(raceKeys) {
			r.Errorf("a batch gave only %v", got)
		}
	}
	if errors.Is(err, errOrigin) || errors.Is(err, context.DeadlineExceeded) {
		return
	}
	wantError(r, err, nil)
	for _, v := range got {
		if unwrap(v) < floor {
			r.Errorf("after %v: got %+v, though %d had been announced", time.Since(r.start), v, floor)
		}
	}
}

func (r *race) write(c *larder.Cache) {
	next := r.origin.Add(1)
	switch r.draw(4) {
	case 0:
		wantError(r, c.Delete(r.ctx, raceKeys...), nil)
	case 1:
		wantError(r, c.Invalidate(r.ctx, "t"), nil)
	case 2:
		wantError(r, c.Flush(r.ctx), nil)
	default:
		values := map[string]oldCount{raceKeys[0]: {next}, raceKeys[1]: {next}}
		wantError(r, larder.SetMany(r.ctx, c, values, time.Hour, larder.Tags("t")), nil)
	}
	r.announced.Store(next)
}

func (r *race) run() {
	r.faults.before(func(context.Context) error {
		r.dawdle()
		return nil
	}, commonMethods...)
	r.faults.before(func(context.Context) error {
		r.dawdle()
		if r.draw(8) == 0 {
			return store.ErrFull
		}
		return nil
	}, "Acquire")

	workers := []*larder.Cache{r.a, r.b}
	r.write(r.a)
	var all sync.WaitGroup
	repeat := func(step func()) {
		all.Go(func() {
			for time.Since(r.start) < 10*time.Second && !r.Failed() {
				step()
				time.Sleep(time.Duration(1+r.draw(30)) * time.Millisecond)
			}
		})
	}
	repeat(func() {
		r.write(workers[r.draw(2)])
		time.Sleep(time.Duration(r.draw(150)) * time.Millisecond)
	})
	for _, c := range slices.Repeat(workers, 3) {
		repeat(func() {
			readInRace(r, c, func(n int64) oldCount { return oldCount{n} }, func(v oldCount) int64 { return v.Count })
		})
		repeat(func() {
			readInRace(r, c, func(n int64) newCount { return newCount{n} }, func(v newCount) int64 { return v.Total })
		})
	}
	all.Wait()
}

func TestNoLoadReturnsWhatWasOutdatedBeforeItBegan(t *testing.T) {
	for seed := range uint64(5) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inPair(t, func(p *pair) { (&race{pair: p, random: rand.New(rand.NewPCG(seed, 0))}).run() })
		})
	}
}
