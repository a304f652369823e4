package storetest

import (
	"context"
	"slices"
	"time"

	"github.com/larder/larder"
)

// observedWorker returns a worker, and the channel on which its events come.
func (t cacheTests) observedWorker() (*larder.Cache, chan larder.Event) {
	events := make(chan larder.Event, 100)
	observe := func(_ context.Context, e larder.Event) { events <- e }
	return t.newWorkerWith(larder.Options{LockWait: time.Minute, Observe: observe}), events
}

// wantOutcomes takes the events of the calls that have returned.
func (t cacheTests) wantOutcomes(events chan larder.Event, want ...larder.Outcome) {
	t.Helper()
	var got []larder.Outcome
	for len(events) > 0 {
		got = append(got, (<-events).Outcome)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got outcomes %v, want %v", got, want)
	}
}

func (t cacheTests) TestReadsAreObservedAsHitsAndMisses() {
	c, events := t.observedWorker()
	t.wantMiss(c, "k")
	_, _, err := c.GetBytes(t.ctx, "k", nil)
	t.must(err)
	t.wantOutcomes(events, larder.Miss, larder.Miss)

	t.set(c, "k", "v")
	t.wantOutcomes(events, larder.Done)

	wantValue(t, c, "k", "v")
	_, _, err = c.GetBytes(t.ctx, "k", nil)
	t.must(err)
	t.wantOutcomes(events, larder.Hit, larder.Hit, larder.Hit)

	t.take(c, "k")
	t.take(c, "k")
	t.wantOutcomes(events, larder.Hit, larder.Miss)
}

func (t cacheTests) TestLoadsAreObservedAsLoadedWaitedOrHit() {
	forEachLoadCall(t, func(t cacheTests, call loadCall[string]) {
		c, events := t.observedWorker()
		for range 3 {
			receive(t, call.start(t.ctx, c, "k", constant("v")))
		}
		t.wantOutcomes(events, larder.Loaded, larder.Hit, larder.Hit)

		for name, loading := range map[string]*larder.Cache{"same worker": c.Named("loader"), "other worker": t.cache} {
			paused, waits := newPausedLoader(), t.stats(c).Waits
			load := call.start(t.ctx, loading, name, paused.load("v"))
			receive(t, paused.started)
			waiter := call.start(t.ctx, c.Named("waiter"), name, constant("a load too many"))
			t.awaitWaiters(c, waits+1)
			close(paused.resume)
			receive(t, load)
			receive(t, waiter)
			outcomes := map[string]larder.Outcome{}
			for len(events) > 0 {
				e := <-events
				outcomes[e.Name] = e.Outcome
			}
			wantEqual(t, outcomes["waiter"], larder.Waited)
		}
	})
}

func (t cacheTests) TestAStaleValueIsObservedAsStale() {
	t.makeStale("old")
	c, events := t.observedWorker()
	paused := newPausedLoader()
	for range 2 {
		_, err := flexible(t.ctx, c, "k", paused.load("new"))
		t.must(err)
	}
	t.wantOutcomes(events, larder.Stale, larder.Stale)
}
