package storetest

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/larder/larder"
)

// The shapes that one type has in different releases.
type (
	original struct{ Name, Plan string }
	extended struct{ Name, Plan, Region string }
	renamed  struct{ Name, Tier string }
	retyped  struct {
		Name string
		Plan int
	}
)

// release is a worker whose code has one shape for the key "k". A test tells its
// values apart by the field that all shapes have, Name.
type release struct {
	cache *larder.Cache
	loads *atomic.Int64

	// load makes the call under test. Its loader names the value that name returns.
	load func(name loader[string], opts ...larder.Option) (string, error)
	set  func(name string) error
	get  func() (string, error)

	interval func(every time.Duration, name loader[string]) (stop func())
}

func newRelease[V any](t cacheTests, call loadCall[V]) release {
	r := release{cache: t.newWorker(), loads: new(atomic.Int64)}
	nameField := func(v *V) reflect.Value { return reflect.ValueOf(v).Elem().FieldByName("Name") }
	named := func(name string) (v V) {
		nameField(&v).SetString(name)
		return v
	}
	loaderOf := func(name loader[string]) loader[V] {
		return func(ctx context.Context) (V, error) {
			r.loads.Add(1)
			n, err := name(ctx)
			return named(n), err
		}
	}
	r.load = func(name loader[string], opts ...larder.Option) (string, error) {
		ctx, cancel := context.WithTimeout(t.ctx, patience)
		defer cancel()
		v, err := call(ctx, r.cache, "k", loaderOf(name), opts...)
		return nameField(&v).String(), err
	}
	r.set = func(name string) error { return larder.Set(t.ctx, r.cache, "k", named(name), time.Hour) }
	r.get = func() (string, error) {
		v, _, err := larder.Get[V](t.ctx, r.cache, "k")
		return nameField(&v).String(), err
	}
	r.interval = func(every time.Duration, name loader[string]) func() {
		return startInterval(t, r.cache, "k", every, loaderOf(name))
	}
	return r
}

// user has a field that body, its JSON for clients, lacks.
type user struct {
	Name string
	Hash string `json:"-"`
}

const body = `{"Name":"Ada"}`

func (t cacheTests) TestAWaiterForJSONTextDoesNotRenderAnotherTypesResult() {
	paused := newPausedLoader()
	leader := loadCall[user](remember[user]).start(t.ctx, t.cache, "k", pauseBefore(paused, constant(user{"Ada", "secret"})))
	receive(t, paused.started)
	waiter := loadCall[json.RawMessage](remember[json.RawMessage]).start(t.ctx, t.cache, "k", constant(json.RawMessage(body)))
	t.awaitWaiters(t.cache, 1)
	close(paused.resume)
	t.must(receive(t, leader).err)
	wantEqual(t, string(receive(t, waiter).value), body)
}

// redacted is a string that its JSON does not show.
type redacted string

func (redacted) MarshalText() ([]byte, error) { return []byte("***"), nil }

func (t cacheTests) TestJSONTextNeverShowsWhatTheWritersJSONHides() {
	t.must(larder.Set(t.ctx, t.cache, "tag", user{"Ada", "secret"}, time.Hour))
	t.must(larder.Set(t.ctx, t.cache, "marshaler", map[string][]redacted{"a": {"secret"}}, time.Hour))
	for _, key := range []string{"tag", "marshaler"} {
		_, _, err := larder.Get[json.RawMessage](t.ctx, t.cache, key)
		t.wantError(err, larder.ErrWrongType)
		_, _, err = larder.Take[json.RawMessage](t.ctx, t.cache, key)
		t.wantError(err, larder.ErrWrongType)
	}
	t.must(larder.Set(t.ctx, t.cache, "plain", struct{ Name string }{"Ada"}, time.Hour))
	wantValue(t, t.cache, "plain", json.RawMessage(body))
}

func (t cacheTests) TestAnUpdateOfJSONTextRefusesAnotherType() {
	t.must(larder.Set(t.ctx, t.cache, "k", user{"Ada", "secret"}, time.Hour))
	_, err := larder.Update(t.ctx, t.cache, "k", time.Hour, func(old json.RawMessage, _ bool) (json.RawMessage, error) { return old, nil })
	wantEqual(t, errors.Is(err, larder.ErrWrongType), true)
	wantValue(t, t.cache, "k", user{"Ada", "secret"})
}

func (t cacheTests) TestALoadOfJSONTextDoesNotRenderAnotherReleasesHiddenFields() {
	forEachLoadCall(t, func(t cacheTests, call loadCall[json.RawMessage]) {
		t.must(larder.Set(t.ctx, t.cache, "k", user{"Ada", "secret"}, time.Hour))
		for range 2 {
			wantValue(t, t.newWorker(), "k", user{"Ada", "secret"})
			text, err := call(t.ctx, t.cache, "k", constant(json.RawMessage(body)))
			t.must(err)
			wantEqual(t, string(text), body)
		}
	})
}

// deploy runs a subtest for each call that loads, with releases of the shapes A and B.
func deploy[A, B any](t cacheTests, change string, test func(t cacheTests, first, second release)) {
	t.run(change+"/Remember", func(t cacheTests) { test(t, newRelease(t, remember[A]), newRelease(t, remember[B])) })
	t.run(change+"/RememberMany", func(t cacheTests) {
		test(t, newRelease(t, rememberAsBatch[A]), newRelease(t, rememberAsBatch[B]))
	})
	t.run(change+"/Flexible", func(t cacheTests) { test(t, newRelease(t, flexible[A]), newRelease(t, flexible[B])) })
}

// wantAllToRead has each release make the call twice, while the origin has want.
func (t cacheTests) wantAllToRead(want string, opts []larder.Option, releases ...release) {
	t.Helper()
	for _, r := range slices.Repeat(releases, 2) {
		got, err := r.load(constant(want), opts...)
		wantEqual(t, result{got, err}, result{value: want})
	}
}

func (t cacheTests) TestTwoReleasesDoNotUndoEachOthersLoads() {
	deploy[original, extended](t, "added", cacheTests.wantOneLoadEach)
	deploy[extended, original](t, "removed", cacheTests.wantOneLoadEach)
	deploy[original, renamed](t, "renamed", cacheTests.wantOneLoadEach)
	deploy[original, retyped](t, "retyped", cacheTests.wantOneLoadEach)
}

func (t cacheTests) wantOneLoadEach(first, second release) {
	for range 3 {
		t.wantAllToRead("v", nil, first, second)
	}
	if first.loads.Load() > 1 || second.loads.Load() > 1 {
		t.Errorf("they loaded %d and %d times", first.loads.Load(), second.loads.Load())
	}
	t.wantNoReports()
}

func (t cacheTests) TestAWriteByEitherReleaseReachesBoth() {
	deploy[original, extended](t, "added", cacheTests.wantWritesToReachBoth)
	deploy[original, renamed](t, "renamed", cacheTests.wantWritesToReachBoth)
}

func (t cacheTests) wantWritesToReachBoth(first, second release) {
	tagged := []larder.Option{larder.Tags("t")}
	for i, writer := range []release{first, second} {
		for name, write := range map[string]func(origin string) error{
			"Set":        writer.set,
			"Delete":     func(string) error { return writer.cache.Delete(t.ctx, "k") },
			"Invalidate": func(string) error { return writer.cache.Invalidate(t.ctx, "t") },
			"Take": func(string) error {
				_, _, err := larder.Take[any](t.ctx, writer.cache, "k")
				return err
			},
		} {
			origin := name + strconv.Itoa(i)
			t.must(t.cache.Delete(t.ctx, "k"))
			t.wantAllToRead("before "+origin, tagged, first, second)
			t.must(write(origin))
			t.wantAllToRead(origin, tagged, second, first)
		}
	}
}

func (t cacheTests) TestASecondShapeEndsWithItsOwnTagsAndWithThoseOfTheFirst() {
	first, second := newRelease(t, remember[original]), newRelease(t, remember[renamed])
	t.wantAllToRead("v", []larder.Option{larder.Tags("first's")}, first)
	for _, tag := range []string{"unrelated", "second's", "first's"} {
		t.must(t.cache.Invalidate(t.ctx, tag))
		t.wantAllToRead("after "+tag, []larder.Option{larder.Tags("second's")}, second)
	}
}

func (t cacheTests) TestAWriteVoidsTheLoadOfASecondShape() {
	first, second := newRelease(t, remember[original]), newRelease(t, remember[renamed])
	for name, write := range map[string]func() error{
		"Flush":  func() error { return first.cache.Flush(t.ctx) },
		"Set":    func() error { return first.set("v2") },
		"Delete": func() error { return first.cache.Delete(t.ctx, "k") },
	} {
		t.must(first.set("v1"))
		paused, voided := newPausedLoader(), make(chan struct{})
		go func() {
			defer close(voided)
			_, _ = second.load(paused.load("v1, from before " + name))
		}()
		receive(t, paused.started)
		t.must(write())
		t.wantAllToRead("v2", nil, second)
		close(paused.resume)
		receive(t, voided)
		t.wantAllToRead("v2", nil, first, second)
	}
}

func (t cacheTests) TestTwoReleasesEachKeepAnIntervalsValue() {
	for name, newSecond := range map[string]func(cacheTests) release{
		"added":   func(t cacheTests) release { return newRelease(t, remember[extended]) },
		"renamed": func(t cacheTests) release { return newRelease(t, remember[renamed]) },
		"retyped": func(t cacheTests) release { return newRelease(t, remember[retyped]) },
	} {
		t.run(name, func(t cacheTests) {
			releases := []release{newRelease(t, remember[original]), newSecond(t)}
			var origin atomic.Value
			wantAllToGet := func(want string) {
				for _, r := range slices.Repeat(releases, 20) {
					got, err := r.get()
					wantEqual(t, result{got, err}, result{value: want})
				}
			}
			origin.Store("v1")
			for _, r := range releases {
				r.interval(time.Hour, func(context.Context) (string, error) { return origin.Load().(string), nil })
			}
			wantAllToGet("v1")
			if loads := releases[0].loads.Load() + releases[1].loads.Load(); loads > 2 {
				t.Errorf("they loaded %d times", loads)
			}
			origin.Store("v2")
			t.must(t.cache.Delete(t.ctx, "k"))
			wantAllToGet("v2")
		})
	}
}

func (t cacheTests) TestAReaderTakesAnEntryThatHasEveryFieldItNeeds() {
	type optional struct {
		Name   string
		Region string `larder:"optional"`
	}
	t.must(larder.Set(t.ctx, t.cache, "new", extended{"Ann", "pro", "eu"}, time.Hour))
	t.must(larder.Set(t.ctx, t.cache, "old", original{"Bob", "pro"}, time.Hour))
	wantValue(t, t.cache, "new", original{"Ann", "pro"})
	wantValue(t, t.cache, "new", optional{"Ann", "eu"})
	wantValue(t, t.cache, "old", optional{Name: "Bob"})

	_, _, err := larder.Get[renamed](t.ctx, t.cache, "old")
	t.wantError(err, larder.ErrWrongType)
	_, _, err = larder.Get[retyped](t.ctx, t.cache, "old")
	t.wantError(err, larder.ErrWrongType)
	readable, err := larder.GetMany[extended](t.ctx, t.cache, []string{"old", "new"})
	t.wantError(err, larder.ErrWrongType)
	wantEqual(t, readable, map[string]extended{"new": {"Ann", "pro", "eu"}})
}

func (t cacheTests) TestABatchOfMixedShapesLoadsOnlyWhatItCannotRead() {
	t.must(larder.Set(t.ctx, t.cache, "new", renamed{Name: "new"}, time.Hour))
	t.must(larder.Set(t.ctx, t.cache, "old", original{Name: "old"}, time.Hour))
	var calls [][]string
	for range 3 {
		got, err := larder.RememberMany(t.ctx, t.cache, []string{"absent", "new", "old"}, time.Hour,
			func(_ context.Context, missing []string) (map[string]renamed, error) {
				calls = append(calls, slices.Sorted(slices.Values(missing)))
				return map[string]renamed{"absent": {Name: "absent"}, "old": {Name: "old"}}, nil
			})
		t.must(err)
		wantEqual(t, got, map[string]renamed{"absent": {Name: "absent"}, "new": {Name: "new"}, "old": {Name: "old"}})
	}
	wantEqual(t, calls, [][]string{{"absent", "old"}})
	wantValue(t, t.cache, "old", original{Name: "old"})
	wantEqual(t, t.keys(t.cache, ""), []string{"absent", "new", "old"})
}
