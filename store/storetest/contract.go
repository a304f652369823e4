package storetest

import (
	"errors"
	"time"

	"github.com/larder/larder/store"
)

// contractTests has the tests that call a store directly.
type contractTests struct {
	*harness
	store, other store.Store // two workers' stores on the same storage
}

func newContractTests(h *harness) contractTests {
	return contractTests{harness: h, store: h.openStore(), other: h.openStore()}
}

// entrySpaces are the spaces in which the cache calls Set.
var entrySpaces = []store.Space{store.Entries, store.Tags, store.Intervals, store.Variants}

func entryKey(name string) store.Key { return store.Key{Space: store.Entries, Name: name} }
func lockKey(name string) store.Key  { return store.Key{Space: store.Locks, Name: name} }

// text returns an unconditional write of a string, for an hour.
func text(value string) store.Write {
	return store.Write{Item: store.Item{Format: store.String, Value: []byte(value)}, TTL: time.Hour}
}

// set returns the version that the write got, or 0 if its condition did not hold.
func (t contractTests) set(key store.Key, w store.Write) uint64 {
	t.Helper()
	version, err := t.store.Set(t.ctx, key, w)
	t.must(err)
	return version
}

// get reads through the other store. It returns the zero Entry if there is none.
func (t contractTests) get(key store.Key) store.Entry {
	t.Helper()
	e, found, err := t.other.Get(t.ctx, key, nil)
	t.must(err)
	if !found {
		return store.Entry{}
	}
	return e
}

// wantText checks a key's value. An empty want stands for no entry.
func (t contractTests) wantText(key store.Key, want string) {
	t.Helper()
	if got := string(t.get(key).Value); got != want {
		t.Errorf("%+v has %q, want %q", key, got, want)
	}
}

func (t contractTests) wantTTL(key store.Key, want time.Duration) {
	t.Helper()
	e, _, err := t.other.Peek(t.ctx, key)
	t.must(err)
	got := e.Expires.Sub(store.Now())
	if want == store.Forever {
		wantEqual(t, got, want)
	} else {
		t.wantAbout(got, want)
	}
}

// setExpired leaves an entry that has expired, and returns its version.
func (t contractTests) setExpired(key store.Key) uint64 {
	t.Helper()
	w := text("expired")
	w.TTL = time.Millisecond
	version := t.set(key, w)
	t.awaitGone(key.Name, func() bool { return t.get(key).Version != 0 })
	return version
}

// acquire takes a key's lease for ttl, whether or not it has an entry, and returns the token.
func (t contractTests) acquire(key store.Key, ttl time.Duration) uint64 {
	t.Helper()
	claim := store.Claim{TTL: ttl}
	if key.Space != store.Locks {
		claim.Seen = t.get(key).Version
	}
	lease, outcome, err := t.store.Acquire(t.ctx, key, claim)
	t.must(err)
	if outcome != store.Granted || lease.Token == 0 {
		t.Fatalf("acquire %+v: outcome %v with token %d, want a lease", key, outcome, lease.Token)
	}
	return lease.Token
}

// holder asks the other store for the token of a key's lease.
func (t contractTests) holder(key store.Key) uint64 {
	t.Helper()
	lease, err := t.other.Holder(t.ctx, key)
	t.must(err)
	return lease.Token
}

// scan returns what the other store lists, by key.
func (t contractTests) scan(space store.Space, scope store.Scope, prefix string) map[store.Key]store.Listing {
	t.Helper()
	listed := map[store.Key]store.Listing{}
	for listing, err := range t.other.Scan(t.ctx, space, scope, prefix) {
		t.must(err)
		listed[listing.Key] = listing
	}
	return listed
}

func (t contractTests) TestUsageAndTraitsHaveCounters() {
	usage, err := t.store.Usage(t.ctx)
	t.must(err)
	if usage.Counters == nil || t.store.Traits().Counters == nil {
		t.Errorf("no counters in %+v or in %+v", usage, t.store.Traits())
	}
}

func (t contractTests) TestEveryMethodOfAClosedStoreSaysSo() {
	s, key := t.store, entryKey("k")
	t.set(key, text("v"))
	token := t.acquire(key, time.Hour)
	traits := s.Traits()
	t.must(s.Close())
	t.must(s.Close())
	wantEqual(t, s.Traits() == traits, true)

	errs := map[string]error{}
	_, _, errs["Get"] = s.Get(t.ctx, key, nil)
	errs["GetMany"] = s.GetMany(t.ctx, []store.Key{key}, func(int, store.Entry) {})
	_, _, errs["Peek"] = s.Peek(t.ctx, key)
	_, errs["Set"] = s.Set(t.ctx, key, text("v"))
	errs["Delete"] = s.Delete(t.ctx, key)
	_, errs["Increment"] = s.Increment(t.ctx, key, 1, time.Hour, nil)
	_, errs["Extend"] = s.Extend(t.ctx, key, store.Extension{TTL: time.Hour})
	_, errs["DeleteIf"] = s.DeleteIf(t.ctx, key, store.IfLeased, token)
	_, _, errs["Throttle"] = s.Throttle(t.ctx, limitKey("k"), time.Second, time.Hour)
	errs["Flush"] = s.Flush(t.ctx, "")
	errs["Scan"] = nil
	for _, err := range s.Scan(t.ctx, store.Entries, "", "") {
		errs["Scan"] = err
	}
	_, _, errs["Acquire"] = s.Acquire(t.ctx, key, store.Claim{TTL: time.Hour})
	_, errs["Holder"] = s.Holder(t.ctx, key)
	_, errs["Renew"] = s.Renew(t.ctx, key, token, time.Hour)
	_, errs["Release"] = s.Release(t.ctx, key, token)
	errs["Await"] = s.Await(t.ctx, key, token)
	_, errs["Usage"] = s.Usage(t.ctx)
	for method, err := range errs {
		if !errors.Is(err, store.ErrClosed) {
			t.Errorf("%s: got error %v, want ErrClosed", method, err)
		}
	}
}
