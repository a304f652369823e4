package storetest

import (
	"context"
	"time"

	"github.com/larder/larder"
)

// eager makes every read refresh early, if the value took a while to load.
var eager = larder.Options{Beta: 1e12, LockWait: time.Minute}

func slowly(value string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) {
		time.Sleep(5 * time.Millisecond)
		return value, nil
	}
}

func (t cacheTests) TestOneReaderRefreshesEarlyAndNobodyWaits() {
	a, b := t.newWorkerWith(eager), t.newWorkerWith(eager)
	receive(t, goRemember(t.ctx, a, "k", slowly("old")))
	paused := newPausedLoader()
	refresher := goRemember(t.ctx, a, "k", paused.load("new"))
	receive(t, paused.started)
	for _, c := range []*larder.Cache{a, b} {
		wantEqual(t, receive(t, goRemember(t.ctx, c, "k", constant("second load"))), result{value: "old"})
	}
	close(paused.resume)
	wantEqual(t, receive(t, refresher), result{value: "new"})
	wantValue(t, b, "k", "new")
}

func (t cacheTests) TestAFailedEarlyRefreshReturnsTheCurrentValue() {
	c := t.newWorkerWith(eager)
	receive(t, goRemember(t.ctx, c, "k", slowly("old")))
	wantEqual(t, receive(t, goRemember(t.ctx, c, "k", func(context.Context) (string, error) { return "", errOrigin })), result{value: "old"})
	t.awaitReport(errOrigin)
	wantValue(t, c, "k", "old")
}
