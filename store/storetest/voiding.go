package storetest

import (
	"github.com/larder/larder"
)

// write changes or removes the key "k", whose tag is "t".
type write func(t cacheTests, c *larder.Cache)

func (t cacheTests) TestSetVoidsALoad() {
	t.wantLoadsVoidedBy(func(t cacheTests, c *larder.Cache) { t.set(c, "k", "v2") })
}

func (t cacheTests) TestDeleteVoidsALoad() {
	t.wantLoadsVoidedBy(func(t cacheTests, c *larder.Cache) { t.must(c.Delete(t.ctx, "k")) })
}

func (t cacheTests) TestFlushVoidsALoad() {
	t.wantLoadsVoidedBy(func(t cacheTests, c *larder.Cache) { t.must(c.Flush(t.ctx)) })
}

func (t cacheTests) TestInvalidateVoidsALoad() {
	t.wantLoadsVoidedBy(func(t cacheTests, c *larder.Cache) { t.must(c.Invalidate(t.ctx, "t")) })
}

// wantLoadsVoidedBy pauses a load of v1 and then writes, from the loading worker
// and from another. Whoever comes afterwards gets v2, with no wait for that load.
func (t cacheTests) wantLoadsVoidedBy(write write) {
	forEachLoadCall(t, func(t cacheTests, call loadCall[string]) {
		loading, other, tag := t.newWorker(), t.newWorker(), larder.Tags("t")
		wantV2 := func(c *larder.Cache) {
			wantEqual(t, receive(t, call.start(t.ctx, c, "k", constant("v2"), tag)), result{value: "v2"})
		}
		for _, writer := range []*larder.Cache{loading, other} {
			for _, latecomer := range []*larder.Cache{loading, other, nil} {
				t.must(loading.Delete(t.ctx, "k"))
				paused := newPausedLoader()
				voided := call.start(t.ctx, loading, "k", paused.load("v1"), tag)
				receive(t, paused.started)
				write(t, writer)
				if latecomer != nil {
					wantV2(latecomer)
				}
				close(paused.resume)
				wantEqual(t, receive(t, voided), result{value: "v1"})
				wantV2(loading)
				wantValue(t, other, "k", "v2")
			}
		}
	})
}
