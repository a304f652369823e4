package storetest

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/larder/larder/store"
)

// patience bounds what should happen at once, on a busy machine.
const patience = 20 * time.Second

// harness is one test and its storage.
type harness struct {
	*testing.T
	ctx     context.Context
	backend Backend
	open    func() store.Store
}

func newHarness(t *testing.T, b Backend) *harness {
	return &harness{T: t, ctx: t.Context(), backend: b, open: b.New(t)}
}

// openStore opens one more store on the test's storage, until the test ends.
func (t *harness) openStore() store.Store {
	s := t.open()
	t.Cleanup(func() { t.must(s.Close()) })
	return s
}

// endedContext returns a context that is already cancelled.
func (t *harness) endedContext() context.Context {
	ctx, cancel := context.WithCancel(t.ctx)
	cancel()
	return ctx
}

func (t *harness) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError does not end the test, so any goroutine may call it.
func (t *harness) wantError(err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

func (t *harness) wantMention(err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one that mentions %q", err, text)
	}
}

// wantAbout checks a time that has been running down from want since the test began.
func (t *harness) wantAbout(got, want time.Duration) {
	t.Helper()
	const rounding = time.Millisecond // Redis counts whole milliseconds
	if got > want+rounding || got < want-patience {
		t.Errorf("got %v, want %v or a little less", got, want)
	}
}

func (t *harness) eventually(what string, isTrue func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for !isTrue() {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// awaitGone returns once something has expired for every call. A read of a
// remote store may call it expired early, by as long as that read took.
func (t *harness) awaitGone(what string, isThere func() bool) {
	t.Helper()
	var lastRead time.Time
	t.eventually(what+" expires", func() bool {
		lastRead = time.Now()
		return !isThere()
	})
	time.Sleep(time.Since(lastRead) + time.Millisecond)
}

func wantEqual[V any](t testing.TB, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %.300s, want %.300s", fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

func receive[T any](t testing.TB, ch <-chan T) T {
	t.Helper()
	var v T
	select {
	case v = <-ch:
	case <-time.After(patience):
		t.Fatal("timed out")
	}
	return v
}

// concurrently calls f with 0 to n-1, each in a goroutine, and waits for them all.
func concurrently(n int, f func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { f(i) })
	}
	group.Wait()
}
