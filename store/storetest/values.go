package storetest

import (
	"bytes"
	"math"
	"math/big"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/larder/larder"
)

type plan struct {
	Name   string
	Seats  int64
	Renews time.Time
	Grace  time.Duration
	Limits map[string]int
	Extras []string
	Logo   []byte
}

func samplePlan() plan {
	return plan{
		Name: "pro", Seats: 1<<53 + 1, Renews: time.Date(2030, 1, 2, 3, 4, 5, 6, time.UTC), Grace: time.Hour,
		Limits: map[string]int{"users": 5}, Extras: []string{"sso"}, Logo: []byte{0xff, 0},
	}
}

// wantRoundTrip checks v through Set, and through Remember on a miss and on a hit.
func wantRoundTrip[V any](t cacheTests, v, want V) {
	t.Helper()
	t.must(larder.Set(t.ctx, t.cache, "set", v, time.Hour))
	wantValue(t, t.cache, "set", want)
	t.must(t.cache.Delete(t.ctx, "loaded"))
	var loads atomic.Int64
	for range 3 {
		got, err := larder.Remember(t.ctx, t.cache, "loaded", time.Hour, counted(&loads, v))
		t.must(err)
		wantEqual(t, got, want)
	}
	wantEqual(t, loads.Load(), 1)
}

func wantUnchanged[V any](t cacheTests, v V) {
	t.Helper()
	wantRoundTrip(t, v, v)
}

func (t cacheTests) TestPlainDataSurvives() {
	wantUnchanged(t, samplePlan())
	wantUnchanged(t, new(samplePlan()))
	wantUnchanged(t, int64(math.MinInt64))
	wantUnchanged(t, "\xff is not UTF-8")
	wantUnchanged(t, big.NewInt(7))
	wantUnchanged(t, bytes.Repeat([]byte("0123456789abcde\xff"), 1<<16))
	wantRoundTrip[any](t, map[string]any{"n": 1<<53 + 1, "x": 0.5}, map[string]any{"n": int64(1<<53 + 1), "x": 0.5})
	wantUnchanged[any](t, "text")
	wantUnchanged[any](t, []byte("raw"))
}

func (t cacheTests) TestZeroValuesAreNotMisses() {
	wantUnchanged[any](t, nil)
	wantUnchanged[*plan](t, nil)
	wantUnchanged(t, false)
	wantUnchanged(t, 0)
	wantUnchanged(t, "")
	wantUnchanged(t, []int{})
	wantUnchanged[[]int](t, nil)
	wantUnchanged(t, []byte{})
	wantUnchanged[[]byte](t, nil)
	wantUnchanged(t, plan{})
}

func (t cacheTests) TestChangingAResultChangesNothingElse() {
	spoil := func(p plan) { p.Limits["users"], p.Extras[0], p.Logo[0] = 0, "", 0 }
	p := samplePlan()
	t.must(larder.Set(t.ctx, t.cache, "set", p, time.Hour))
	spoil(p)
	for _, key := range []string{"set", "loaded"} {
		for range 3 {
			got, err := larder.Remember(t.ctx, t.cache, key, time.Hour, constant(samplePlan()))
			t.must(err)
			wantEqual(t, got, samplePlan())
			spoil(got)
			shared, _, err := larder.Get[plan](t.ctx, t.cache, key, larder.ReadOnly())
			t.must(err)
			wantEqual(t, shared, samplePlan())
		}
	}
	for range 3 {
		raw, err := larder.Remember(t.ctx, t.cache, "raw", time.Hour, constant([]byte("abc")))
		t.must(err)
		wantEqual(t, string(raw), "abc")
		raw[0] = 'x'
		n, err := larder.Remember(t.ctx, t.cache, "big", time.Hour, constant(big.NewInt(7)))
		t.must(err)
		wantEqual(t, n.Int64(), 7)
		n.SetInt64(8)
	}
}

func (t cacheTests) TestAnotherShapeIsWrongForGetAndAMissForALoad() {
	type before struct{ Name string }
	type after struct{ Name, Region string }
	t.must(larder.Set(t.ctx, t.cache, "k", before{"a"}, time.Hour))
	wantValue(t, t.cache, "k", before{"a"})
	wantValue(t, t.cache, "k", map[string]string{"Name": "a"})
	_, _, err := larder.Get[after](t.ctx, t.cache, "k")
	t.wantError(err, larder.ErrWrongType)
	_, _, err = larder.Get[int](t.ctx, t.cache, "k")
	t.wantError(err, larder.ErrWrongType)
	got, err := larder.Remember(t.ctx, t.cache, "k", time.Hour, constant(after{"a", "eu"}))
	t.must(err)
	wantEqual(t, got, after{"a", "eu"})
	wantValue(t, t.cache, "k", got)
}

func (t cacheTests) TestWhatWouldBeLostIsRefused() {
	type job struct{ Run func() }
	t.set(t.cache, "k", "old")
	_, err := larder.Add(t.ctx, t.cache, "k", math.NaN(), time.Hour)
	t.wantError(err, larder.ErrUnsupportedValue)
	wantValue(t, t.cache, "k", "old")
	t.wantError(larder.Set(t.ctx, t.cache, "k", math.NaN(), time.Hour), larder.ErrUnsupportedValue)
	t.wantMiss(t.cache, "k")
	_, err = larder.Remember(t.ctx, t.cache, "k", time.Hour, constant(job{}))
	t.wantError(err, larder.ErrUnsupportedValue)
	t.wantMention(err, "Run")
}

func (t cacheTests) TestAnOversizedValueIsNeverCut() {
	huge := make([]byte, t.backend.TooLarge)
	t.set(t.cache, "k", "old")
	_, err := larder.Add(t.ctx, t.cache, "k", huge, time.Hour)
	t.wantError(err, larder.ErrValueTooLarge)
	wantValue(t, t.cache, "k", "old")
	err = larder.Set(t.ctx, t.cache, "k", huge, time.Hour)
	t.wantError(err, larder.ErrValueTooLarge)
	t.wantMention(err, strconv.Itoa(len(huge)))
	t.wantMiss(t.cache, "k")
	got, err := larder.Remember(t.ctx, t.cache, "k", time.Hour, constant(huge))
	t.must(err)
	wantEqual(t, len(got), len(huge))
	t.awaitReport(larder.ErrValueTooLarge)
}

func (t cacheTests) TestGetBytesAppends() {
	t.set(t.cache, "string", "text")
	t.set(t.cache, "tagged", "text", larder.Tags("t"))
	t.must(larder.Set(t.ctx, t.cache, "bytes", []byte("text"), time.Hour))
	t.must(larder.Set(t.ctx, t.cache, "number", 1, time.Hour))
	for key, want := range map[string]string{"string": ">text", "tagged": ">text", "bytes": ">text", "absent": ">"} {
		got, found, err := t.cache.GetBytes(t.ctx, key, []byte(">"))
		t.must(err)
		wantEqual(t, string(got), want)
		wantEqual(t, found, key != "absent")
	}
	got, _, err := t.cache.GetBytes(t.ctx, "number", []byte(">"))
	t.wantError(err, larder.ErrWrongType)
	wantEqual(t, string(got), ">")
}
