package storetest

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/larder/larder"
)

func (t cacheTests) TestFlexibleServesStaleWhileOneWorkerReloads() {
	const fresh = 20 * time.Millisecond
	_, err := larder.Flexible(t.ctx, t.cache, "k", fresh, time.Hour, constant("old"))
	t.must(err)
	time.Sleep(2 * fresh)
	paused := newPausedLoader() // it panics if it runs twice
	for _, c := range []*larder.Cache{t.cache, t.newWorker(), t.cache} {
		ctx, cancel := context.WithCancel(context.WithValue(t.ctx, requestKey{}, "new"))
		got, err := larder.Flexible(ctx, c, "k", time.Hour, time.Hour, func(ctx context.Context) (string, error) {
			return paused.load(ctx.Value(requestKey{}).(string))(ctx)
		})
		cancel()
		wantEqual(t, result{got, err}, result{value: "old"})
		receive(t, paused.started)
	}
	close(paused.resume)
	t.eventually("the new value is stored", func() bool { return string(t.inspect(t.cache, "k").Value) == "new" })
	t.wantNoReports()
}

func (t cacheTests) TestFlexibleOutlastsAFailingLoader() {
	var calls atomic.Int64
	load := func(context.Context) (string, error) {
		switch calls.Add(1) {
		case 1:
			return "old", nil
		case 2:
			panic("boom")
		case 3:
			return "", errOrigin
		}
		return "new", nil
	}
	start := time.Now()
	t.eventually("the loader recovers", func() bool {
		got, err := larder.Flexible(t.ctx, t.cache, "k", time.Millisecond, time.Hour, load)
		t.must(err)
		return got == "new"
	})
	t.awaitReport(errOrigin)
	if took := time.Since(start); took < 200*time.Millisecond {
		t.Errorf("two retries took %v, so they did not back off", took)
	}
}

// makeStale stores value under "k", and waits until Flexible would refresh it.
func (t cacheTests) makeStale(value string) {
	t.Helper()
	_, err := larder.Flexible(t.ctx, t.cache, "k", time.Millisecond, time.Hour, constant(value))
	t.must(err)
	time.Sleep(10 * time.Millisecond)
}

func (t cacheTests) TestARefreshThatIsNotToBeStoredRemovesTheStaleValue() {
	t.makeStale("valid")
	got, err := flexible(t.ctx, t.cache, "k", constant("revoked"), neverStore)
	wantEqual(t, result{got, err}, result{value: "valid"})
	t.awaitExpiry(t.newWorker(), "k")
	t.wantNoReports()
}

func (t cacheTests) TestARefreshThatIsNotToBeStoredSparesALaterWrite() {
	t.makeStale("valid")
	c, paused := t.newWorker(), newPausedLoader()
	_, err := flexible(t.ctx, c, "k", paused.load("revoked"), neverStore)
	t.must(err)
	receive(t, paused.started)
	t.set(t.cache, "k", "granted again")
	close(paused.resume)
	time.Sleep(100 * time.Millisecond) // nothing shows when the refresh has ended
	wantValue(t, t.cache, "k", "granted again")
}
