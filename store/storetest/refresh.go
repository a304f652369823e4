package storetest

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/larder/larder"
)

// eager makes every read of a value that took a while to load volunteer.
var eager = larder.Options{Beta: 1e12, LockWait: time.Minute}

func slow(value string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) {
		time.Sleep(5 * time.Millisecond)
		return value, nil
	}
}

type requestKey struct{}

var refreshTests = map[string]func(*rig){
	"OneVolunteerRefreshesAndNobodyWaits": func(r *rig) {
		a, b := r.worker(eager), r.worker(eager)
		receive(r, remember(r.ctx, a, "k", slow("old")))
		s := newStall()
		volunteer := remember(r.ctx, a, "k", s.load("new"))
		receive(r, s.begun)
		for _, c := range []*larder.Cache{a, b} {
			equal(r, receive(r, remember(r.ctx, c, "k", constant("second load"))), result{value: "old"})
		}
		close(s.resume)
		equal(r, receive(r, volunteer), result{value: "new"})
		holds(r, b, "k", "new")
	},

	"AVolunteerThatFailsGetsTheCurrentValue": func(r *rig) {
		c := r.worker(eager)
		receive(r, remember(r.ctx, c, "k", slow("old")))
		equal(r, receive(r, remember(r.ctx, c, "k", func(context.Context) (string, error) { return "", errOrigin })), result{value: "old"})
		equal(r, r.heard(errOrigin), true)
		holds(r, c, "k", "old")
	},

	"FlexibleServesStaleWhileOneWorkerReloads": func(r *rig) {
		const fresh = 20 * time.Millisecond
		_, err := larder.Flexible(r.ctx, r.cache, "k", fresh, time.Hour, constant("old"))
		r.must(err)
		time.Sleep(2 * fresh)
		s := newStall() // it panics if it is begun twice
		for _, c := range []*larder.Cache{r.cache, r.patient(), r.cache} {
			ctx, cancel := context.WithCancel(context.WithValue(r.ctx, requestKey{}, "new"))
			got, err := larder.Flexible(ctx, c, "k", time.Hour, time.Hour, func(ctx context.Context) (string, error) {
				return s.load(ctx.Value(requestKey{}).(string))(ctx)
			})
			cancel()
			equal(r, result{got, err}, result{value: "old"})
			receive(r, s.begun)
		}
		close(s.resume)
		r.eventually("the new value is stored", func() bool { return string(r.inspect(r.cache, "k").Value) == "new" })
		equal(r, r.heard(nil), true)
	},

	"FlexibleOutlastsAFailingLoader": func(r *rig) {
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
		r.eventually("the loader recovers", func() bool {
			got, err := larder.Flexible(r.ctx, r.cache, "k", time.Millisecond, time.Hour, load)
			r.must(err)
			return got == "new"
		})
		equal(r, r.heard(errOrigin), true)
		if took := time.Since(start); took < 200*time.Millisecond {
			r.Errorf("two retries took %v, so they did not back off", took)
		}
	},
}
