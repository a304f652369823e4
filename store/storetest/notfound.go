package storetest

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/larder/larder"
)

var (
	errNoSuchUser = fmt.Errorf("user 7: %w", larder.ErrNotFound)
	rememberMiss  = larder.MissTTL(time.Hour)
)

// forEachSingleLoadCall leaves out RememberMany, whose loader omits a key that it does not find.
func (t cacheTests) forEachSingleLoadCall(test func(t cacheTests, call loadCall[string])) {
	t.run("Remember", func(t cacheTests) { test(t, remember[string]) })
	t.run("Flexible", func(t cacheTests) { test(t, flexible[string]) })
}

// storeMiss has the cache remember that the origin has no "k".
func (t cacheTests) storeMiss(opts ...larder.Option) {
	t.Helper()
	t.must(t.cache.Delete(t.ctx, "k"))
	_, err := remember(t.ctx, t.cache, "k", failing(errNoSuchUser), append(opts, rememberMiss)...)
	t.wantError(err, larder.ErrNotFound)
}

func (t cacheTests) TestNotFoundReachesEveryCallerAndIsNoFailure() {
	t.forEachSingleLoadCall(func(t cacheTests, call loadCall[string]) {
		c, paused := t.newWorker(), newPausedLoader()
		first := call.start(t.ctx, c, "k", pauseBefore(paused, failing(errNoSuchUser)))
		receive(t, paused.started)
		second := call.start(t.ctx, c, "k", constant("a load too many"))
		t.awaitWaiters(c, 1)
		close(paused.resume)
		t.wantError(receive(t, first).err, errNoSuchUser)
		t.wantError(receive(t, second).err, larder.ErrNotFound)
		wantEqual(t, t.stats(c).Errors, 0)
		t.wantNoReports()

		// Without MissTTL it is not remembered.
		wantEqual(t, receive(t, call.start(t.ctx, c, "k", constant("v"))), result{value: "v"})
	})
}

func (t cacheTests) TestARememberedMissStopsEveryLoad() {
	t.forEachSingleLoadCall(func(t cacheTests, call loadCall[string]) {
		_, err := call(t.ctx, t.cache, "k", failing(errNoSuchUser), rememberMiss)
		t.wantError(err, errNoSuchUser)
		var loads atomic.Int64
		other := t.newWorker()
		for _, c := range []*larder.Cache{t.cache, other, other} {
			_, err = remember(t.ctx, c, "k", counted(&loads, "v"), rememberMiss)
			t.wantError(err, larder.ErrNotFound)
			_, err = flexible(t.ctx, c, "k", counted(&loads, plan{}))
			t.wantError(err, larder.ErrNotFound)
			var echo echoLoader
			values, err := larder.RememberMany(t.ctx, c, []string{"k"}, time.Hour, echo.load)
			t.must(err)
			wantEqual(t, len(values)+len(echo.calls), 0)
		}
		wantEqual(t, loads.Load(), 0)
		wantEqual(t, t.stats(other).Errors, 0)
		t.wantNoReports()
	})
}

func (t cacheTests) TestMissTTLRemembersTheKeysThatABatchLeavesOut() {
	var echo echoLoader
	for _, c := range []*larder.Cache{t.cache, t.newWorker()} {
		got, err := larder.RememberMany(t.ctx, c, []string{"a", "unknown"}, time.Hour, echo.load, rememberMiss)
		t.must(err)
		wantEqual(t, got, map[string]string{"a": "a"})
	}
	wantEqual(t, len(echo.calls), 1)
	_, err := remember(t.ctx, t.cache, "unknown", constant("v"))
	t.wantError(err, larder.ErrNotFound)
}

func (t cacheTests) TestARememberedMissIsNoValue() {
	t.storeMiss()
	for range 2 {
		t.wantMiss(t.cache, "k")
		raw, found, err := t.cache.GetBytes(t.ctx, "k", []byte(">"))
		t.must(err)
		wantEqual(t, string(raw), ">")
		wantEqual(t, found, false)
		values, err := larder.GetMany[[]byte](t.ctx, t.cache, []string{"k"})
		t.must(err)
		wantEqual(t, len(values), 0)
	}
	wantEqual(t, t.touch(t.cache, "k", time.Hour), false)
	wantEqual(t, t.take(t.cache, "k"), "")
}

func (t cacheTests) TestEveryWriteReplacesARememberedMiss() {
	for name, write := range map[string]func() error{
		"Set": func() error { return larder.Set(t.ctx, t.cache, "k", 1, time.Hour) },
		"Add": func() error {
			added, err := larder.Add(t.ctx, t.cache, "k", 1, time.Hour)
			wantEqual(t, added, true)
			return err
		},
		"Update": func() error {
			_, err := larder.Update(t.ctx, t.cache, "k", time.Hour, func(old int, found bool) (int, error) {
				wantEqual(t, found, false)
				return old + 1, nil
			})
			return err
		},
		"Increment": func() error {
			_, err := t.cache.Increment(t.ctx, "k", 1, time.Hour)
			return err
		},
	} {
		t.storeMiss()
		t.must(write())
		if got, err := remember(t.ctx, t.cache, "k", constant(2)); got != 1 || err != nil {
			t.Errorf("after %s: got %d and error %v", name, got, err)
		}
	}
}

func (t cacheTests) TestEveryRemovalEndsARememberedMiss() {
	other := t.newWorker()
	for name, remove := range map[string]func() error{
		"Delete":     func() error { return other.Delete(t.ctx, "k") },
		"Invalidate": func() error { return other.Invalidate(t.ctx, "t") },
		"Flush":      func() error { return other.Flush(t.ctx) },
	} {
		t.storeMiss(larder.Tags("t"))
		_, err := remember(t.ctx, t.cache, "k", constant("too early"))
		t.wantError(err, larder.ErrNotFound)
		t.must(remove())
		got, err := remember(t.ctx, t.cache, "k", constant(name))
		wantEqual(t, result{got, err}, result{value: name})
	}
}

func (t cacheTests) TestNotFoundRemovesAStaleValue() {
	for _, option := range []larder.Option{{}, rememberMiss} {
		t.must(t.cache.Delete(t.ctx, "k"))
		t.makeStale("old")
		got, err := flexible(t.ctx, t.cache, "k", failing(errNoSuchUser), option)
		wantEqual(t, result{got, err}, result{value: "old"})
		t.awaitExpiry(t.newWorker(), "k")
	}
	wantEqual(t, t.stats(t.cache).Errors, 0)
	t.wantNoReports()
}

func (t cacheTests) TestNotFoundFromAnEarlyRefreshRemovesTheValue() {
	c := t.newWorkerWith(eager)
	receive(t, goRemember(t.ctx, c, "k", slowly("old")))
	t.wantError(receive(t, goRemember(t.ctx, c, "k", failing(errNoSuchUser))).err, errNoSuchUser)
	t.wantMiss(t.cache, "k")
	t.wantNoReports()
}

func (t cacheTests) TestNotFoundSparesAValueThatWasWrittenMeanwhile() {
	for _, option := range []larder.Option{{}, rememberMiss} {
		t.must(t.cache.Delete(t.ctx, "k"))
		paused := newPausedLoader()
		load := goRemember(t.ctx, t.cache, "k", pauseBefore(paused, failing(errNoSuchUser)), option)
		receive(t, paused.started)
		t.set(t.newWorker(), "k", "created")
		close(paused.resume)
		t.wantError(receive(t, load).err, errNoSuchUser)
		wantValue(t, t.cache, "k", "created")
	}
}

func (t cacheTests) TestABatchOmitsAKeyThatTheLoadItWaitedForDidNotFind() {
	c, paused := t.newWorker(), newPausedLoader()
	goRemember(t.ctx, c, "unknown", pauseBefore(paused, failing(errNoSuchUser)))
	receive(t, paused.started)
	batch := make(chan resultOf[map[string]string], 1)
	go func() {
		values, err := larder.RememberMany(t.ctx, c, []string{"a", "unknown"}, time.Hour, new(echoLoader).load)
		batch <- resultOf[map[string]string]{values, err}
	}()
	t.awaitWaiters(c, 1)
	close(paused.resume)
	wantEqual(t, receive(t, batch), resultOf[map[string]string]{value: map[string]string{"a": "a"}})
}
