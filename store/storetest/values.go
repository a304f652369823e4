package storetest

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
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
	wantRoundTrip[any](t, map[string]any{"n": uint64(1<<53 + 1), "x": 0.5}, map[string]any{"n": int64(1<<53 + 1), "x": 0.5})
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

func (t cacheTests) TestWhatJSONWouldChangeSurvives() {
	type user struct {
		TenantID  int  `json:"-"`
		Suspended bool `json:"-"`
		Bio       string
		Score     float64
	}
	wantUnchanged(t, user{TenantID: 7, Suspended: true, Bio: "cut \xc3", Score: math.Inf(1)})
	wantUnchanged(t, map[string]any{"whole": 10.0, "not": 10.5})
}

func (t cacheTests) TestAStructReadsAsAMapButNotAsANumber() {
	type user struct {
		Name string `json:"name"`
	}
	t.must(larder.Set(t.ctx, t.cache, "k", user{"Ann"}, time.Hour))
	wantValue(t, t.cache, "k", map[string]any{"name": "Ann"})
	_, _, err := larder.Get[int](t.ctx, t.cache, "k")
	t.wantError(err, larder.ErrWrongType)
}

func (t cacheTests) TestATypeThatCannotBeStoredIsAnErrorFromEveryCall() {
	type job struct{ Run func() }
	ctx, c, keys := t.ctx, t.cache, []string{"k"}
	errs := map[string]error{}
	_, _, errs["Get"] = larder.Get[job](ctx, c, "k")
	_, errs["GetMany"] = larder.GetMany[job](ctx, c, keys)
	_, _, errs["Take"] = larder.Take[job](ctx, c, "k")
	errs["Set"] = larder.Set(ctx, c, "k", job{}, time.Hour)
	errs["SetMany"] = larder.SetMany(ctx, c, map[string]job{"k": {}}, time.Hour)
	_, errs["Add"] = larder.Add(ctx, c, "k", job{}, time.Hour)
	_, errs["Update"] = larder.Update(ctx, c, "k", time.Hour, func(old job, _ bool) (job, error) { return old, nil })
	_, errs["Remember"] = remember(ctx, c, "k", constant(job{}))
	_, errs["RememberMany"] = rememberAsBatch(ctx, c, "k", constant(job{}))
	_, errs["Flexible"] = flexible(ctx, c, "k", constant(job{}))
	_, errs["Interval"] = larder.Interval(c, "k", time.Hour, constant(job{}))
	for call, err := range errs {
		if !errors.Is(err, larder.ErrUnsupportedValue) || !strings.Contains(err.Error(), "Run") {
			t.Errorf("%s: got error %v, want ErrUnsupportedValue that names the field", call, err)
		}
	}
}

// node is a type of which some values cannot be stored.
type node struct {
	Name   string
	Next   *node
	Sealed sealed
}

// sealed is stored through its marshalers, because its field is not exported.
type sealed struct{ broken, unreadable bool }

var errSealed = errors.New("the seal is broken")

func (s sealed) MarshalText() ([]byte, error) {
	if s.broken {
		return nil, errSealed
	}
	return strconv.AppendBool(nil, s.unreadable), nil
}

func (*sealed) UnmarshalText(unreadable []byte) error {
	if string(unreadable) == "true" {
		return errSealed
	}
	return nil
}

func cyclicNode() *node {
	n := &node{Name: "cyclic"}
	n.Next = n
	return n
}

func (t cacheTests) TestAValueThatCannotBeStoredIsRefusedByAWrite() {
	t.must(larder.Set(t.ctx, t.cache, "k", &node{Name: "old"}, time.Hour))
	_, err := larder.Add(t.ctx, t.cache, "k", cyclicNode(), time.Hour)
	t.wantError(err, larder.ErrUnsupportedValue)
	_, err = larder.Update(t.ctx, t.cache, "k", time.Hour, func(*node, bool) (*node, error) { return cyclicNode(), nil })
	t.wantError(err, larder.ErrUnsupportedValue)
	wantValue(t, t.cache, "k", &node{Name: "old"})

	t.wantError(larder.Set(t.ctx, t.cache, "k", cyclicNode(), time.Hour), larder.ErrUnsupportedValue)
	t.wantMiss(t.cache, "k")
}

func (t cacheTests) TestAValueThatCannotBeStoredDoesNotFailItsLoad() {
	forEachLoadCall(t, func(t cacheTests, call loadCall[*node]) {
		for cause, faulty := range map[error]*node{larder.ErrUnsupportedValue: cyclicNode(), errSealed: {Sealed: sealed{broken: true}}} {
			got, err := call(t.ctx, t.cache, "k", constant(faulty))
			t.must(err)
			wantEqual(t, got == faulty, true)
			t.wantMiss(t.cache, "k")
			t.awaitReport(cause)
		}
	})
}

func (t cacheTests) TestAValueThatCannotBeReadBackDoesNotFailItsLoad() {
	forEachLoadCall(t, func(t cacheTests, call loadCall[node]) {
		faulty := node{Sealed: sealed{unreadable: true}}
		got, err := call(t.ctx, t.cache, "k", constant(faulty))
		t.must(err)
		wantEqual(t, got, faulty)
		t.wantMiss(t.cache, "k")
		t.awaitReport(errSealed)
	})
}

func (t cacheTests) TestCallersNeverShareAValueThatCannotBeCopied() {
	forEachLoadCall(t, func(t cacheTests, call loadCall[*node]) {
		c, paused, firsts, seconds := t.newWorker(), newPausedLoader(), cyclicNode(), cyclicNode()
		first := call.start(t.ctx, c, "k", pauseBefore(paused, constant(firsts)))
		receive(t, paused.started)
		second := call.start(t.ctx, c, "k", constant(seconds))
		t.awaitWaiters(c, 1)
		close(paused.resume)
		wantEqual(t, receive(t, first).value == firsts, true)
		wantEqual(t, receive(t, second).value == seconds, true)
	})
}

func (t cacheTests) TestTheRestOfABatchIsStoredBesideAValueThatCannotBe() {
	values := map[string]*node{"before": {Name: "before"}, "cyclic": cyclicNode(), "later": {Name: "later"}}
	keys := []string{"before", "cyclic", "later"}
	loaded, set := t.cache.Scope("loaded"), t.cache.Scope("set")
	got, err := larder.RememberMany(t.ctx, loaded, keys, time.Hour, func(context.Context, []string) (map[string]*node, error) {
		return values, nil
	})
	t.must(err)
	wantEqual(t, len(got), len(keys))
	t.awaitReport(larder.ErrUnsupportedValue)
	t.wantError(larder.SetMany(t.ctx, set, values, time.Hour), larder.ErrUnsupportedValue)
	for _, c := range []*larder.Cache{loaded, set} {
		wantEqual(t, t.keys(c, ""), []string{"before", "later"})
	}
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
