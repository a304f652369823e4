package larder_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/larder/larder"
)

type requestKey struct{}

// observed returns a cache, and a function that takes the events so far.
func observed(t *testing.T) (*larder.Cache, func() []larder.Event) {
	var events []larder.Event
	c := open(t, larder.Options{Observe: func(ctx context.Context, e larder.Event) {
		if ctx.Value(requestKey{}) == nil {
			t.Errorf("%+v came without its caller's context", e)
		}
		events = append(events, e)
	}})
	return c, func() []larder.Event {
		taken := events
		events = nil
		return taken
	}
}

func requestContext(t *testing.T) context.Context {
	return context.WithValue(t.Context(), requestKey{}, true)
}

func TestAnEventDescribesItsCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, events := observed(t)
		ctx, start := requestContext(t), time.Now()
		c := root.Scope("tenant").Named("plans").Scope("7")
		_, err := larder.Remember(ctx, c, "k", time.Hour, failingAfter(time.Second, errOrigin))
		wantError(t, err, errOrigin)
		_, _, err = larder.Get[string](ctx, root, "other")
		must(t, err)

		got := events()
		if len(got) != 2 || !got[0].Start.Equal(start) || len(got[1].Scope) != 0 {
			t.Fatalf("got %+v", got)
		}
		wantEqual(t, got, []larder.Event{
			{Op: "remember", Name: "plans", Key: "k", Scope: []string{"tenant", "7"}, Outcome: larder.Loaded, Start: got[0].Start, Duration: time.Second, Err: errOrigin},
			{Op: "get", Key: "other", Scope: got[1].Scope, Outcome: larder.Miss, Start: got[1].Start},
		})
	})
}

// everyCall returns a call of each kind on key, by name.
func everyCall(ctx context.Context, c *larder.Cache, key string) map[string]func() error {
	errorOf := func(_ any, err error) error { return err }
	errorOfRead := func(_ any, _ bool, err error) error { return err }
	keep := func(old int, _ bool) (int, error) { return old, nil }
	return map[string]func() error{
		"Get":          func() error { return errorOfRead(larder.Get[any](ctx, c, key)) },
		"GetMany":      func() error { return errorOf(larder.GetMany[any](ctx, c, []string{key})) },
		"Set":          func() error { return larder.Set(ctx, c, key, []byte("v"), time.Hour) },
		"SetMany":      func() error { return larder.SetMany(ctx, c, map[string]int{key: 1}, time.Hour) },
		"Add":          func() error { return errorOf(larder.Add(ctx, c, key, 1, time.Hour)) },
		"Delete":       func() error { return c.Delete(ctx, key) },
		"Invalidate":   func() error { return c.Invalidate(ctx, key) },
		"Remember":     func() error { return errorOf(viaRemember(ctx, c, key, time.Hour, instant("v"))) },
		"RememberMany": func() error { return errorOf(viaRememberMany(ctx, c, key, time.Hour, instant("v"))) },
		"Flexible":     func() error { return errorOf(viaFlexible(ctx, c, key, time.Hour, instant("v"))) },
		"Take":         func() error { return errorOfRead(larder.Take[any](ctx, c, key)) },
		"Update":       func() error { return errorOf(larder.Update(ctx, c, key, time.Hour, keep)) },
		"Touch":        func() error { return errorOf(c.Touch(ctx, key, time.Hour)) },
		"Increment":    func() error { return errorOf(c.Increment(ctx, key, 1, time.Hour)) },
		"Allow":        func() error { return errorOf(c.Allow(ctx, key, 1, time.Hour)) },
		"Lock":         func() error { return errorOf(c.Lock(ctx, key, time.Millisecond)) },
		"WithLock":     func() error { return c.WithLock(ctx, key, func(context.Context, uint64) error { return nil }) },
	}
}

func TestEveryCallMakesOneEventWithItsError(t *testing.T) {
	for key, want := range map[string]error{"k": nil, "": larder.ErrInvalidKey} {
		ctx, callsByOp := requestContext(t), map[string]string{}
		c, events := observed(t)
		for name, call := range everyCall(ctx, c, key) {
			wantError(t, call(), want)
			got := events()
			if len(got) != 1 || !errors.Is(got[0].Err, want) || got[0].Op == "" || callsByOp[got[0].Op] != "" {
				t.Errorf("%s of %q: got %+v", name, key, got)
				continue
			}
			callsByOp[got[0].Op] = name

			must(t, c.Flush(ctx))
			wantEqual(t, len(events()), 1)
		}
	}
}

func TestANamedCacheHasTheSameKeys(t *testing.T) {
	ctx, c := t.Context(), open(t, larder.Options{})
	must(t, larder.Set(ctx, c.Named("writer").Scope("s"), "k", "v", time.Hour))
	must(t, c.Named("view").Close())
	got, _, err := larder.Get[string](ctx, c.Scope("s").Named("reader"), "k")
	must(t, err)
	wantEqual(t, got, "v")
}

func TestEachOutcomeHasANameOfItsOwn(t *testing.T) {
	got := fmt.Sprint(larder.Hit, larder.Stale, larder.Miss, larder.Loaded, larder.Waited, larder.Done)
	wantEqual(t, strings.ToLower(got), "hit stale miss loaded waited done")
}

func TestAnObservedHitDoesNotAllocate(t *testing.T) {
	ctx, load := t.Context(), instant("v")
	c := open(t, larder.Options{Observe: func(context.Context, larder.Event) {}}).Scope("tenant", "1").Named("plans")
	allocations := testing.AllocsPerRun(100, func() {
		_, _ = larder.Remember(ctx, c, "k", time.Hour, load)
		_, _, _ = larder.Get[string](ctx, c, "k")
	})
	wantEqual(t, allocations, 0)
}
