package storetest

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/larder/larder/store"
)

// readEveryWay returns a key's entry as Get, Peek and GetMany each give it.
func (t contractTests) readEveryWay(key store.Key) []store.Entry {
	t.Helper()
	peeked, _, err := t.other.Peek(t.ctx, key)
	t.must(err)
	var batched store.Entry
	t.must(t.other.GetMany(t.ctx, []store.Key{key}, func(_ int, e store.Entry) {
		batched = e
		batched.Value, batched.Meta = bytes.Clone(e.Value), bytes.Clone(e.Meta)
	}))
	return []store.Entry{t.get(key), peeked, batched}
}

func (t contractTests) TestReadsReturnWhatSetStored() {
	key := entryKey("k")
	for _, item := range []store.Item{
		{Format: store.Bytes, Value: []byte("\x00\xff")},
		{Format: store.NilBytes},
		{Format: store.String, Value: []byte("text"), Meta: []byte("\x00meta\xff")},
		{Format: store.Packed, Value: []byte("\x81\xa1k\xc0"), Meta: []byte("meta")},
		{Format: store.JSON, Value: []byte("7"), Pinned: true},
		{Format: store.Bytes, Value: []byte("v"), Meta: bytes.Repeat([]byte("m"), store.MaxMeta)},
	} {
		version := t.set(key, store.Write{Item: item, TTL: time.Hour})
		for _, e := range t.readEveryWay(key) {
			wantEqual(t, e.Version, version)
			wantEqual(t, string(e.Value), string(item.Value))
			wantEqual(t, string(e.Meta), string(item.Meta))
			wantEqual(t, e.Format, item.Format)
			wantEqual(t, e.Pinned, item.Pinned)
			wantEqual(t, e.Restored, false)
			t.wantAbout(e.Written.Sub(store.Now()), 0)
			t.wantAbout(e.Expires.Sub(store.Now()), time.Hour)
		}
	}
}

func (t contractTests) TestAnEntryStoredForeverNeverExpires() {
	w := text("v")
	w.TTL = store.Forever
	t.set(entryKey("k"), w)
	for _, e := range t.readEveryWay(entryKey("k")) {
		wantEqual(t, e.Expires, store.Never)
	}
}

func (t contractTests) TestAnExpiredEntryIsAbsent() {
	key := entryKey("k")
	t.setExpired(key)
	for _, e := range t.readEveryWay(key) {
		wantEqual(t, e.Version, 0)
	}
	wantEqual(t, len(t.scan(store.Entries, "", "")), 0)
}

func (t contractTests) TestGetAppendsToItsBuffer() {
	t.set(entryKey("k"), text("value"))
	for _, spare := range []int{0, 100} {
		dst := append(make([]byte, 0, 1+spare), '>')
		e, _, err := t.store.Get(t.ctx, entryKey("k"), dst)
		t.must(err)
		wantEqual(t, string(e.Value), ">value")
	}
}

func (t contractTests) TestGetManyGivesTheIndexOfEachKeyThatHasAnEntry() {
	var keys []store.Key
	want := map[int]string{}
	for i := range 300 {
		name := strconv.Itoa(i % 250) // some keys come twice
		keys = append(keys, entryKey(name))
		if i%2 == 0 {
			t.set(keys[i], text(name))
			want[i] = name
		}
	}
	got := map[int]string{}
	t.must(t.other.GetMany(t.ctx, keys, func(i int, e store.Entry) { got[i] += string(e.Value) }))
	wantEqual(t, got, want)
	t.must(t.other.GetMany(t.ctx, nil, func(int, store.Entry) { t.Error("it found an entry for no key") }))
}

func (t contractTests) TestArgumentsAreNotKeptAndResultsAreTheCallers() {
	key, w := entryKey("k"), text("value")
	w.Meta = []byte("meta")
	t.set(key, w)
	clear(w.Value)
	clear(w.Meta)
	for range 3 {
		for _, e := range t.readEveryWay(key) {
			wantEqual(t, string(e.Value)+string(e.Meta), "valuemeta")
			clear(e.Value)
			clear(e.Meta)
		}
	}
}

func (t contractTests) TestKeysDifferInSpaceScopeOrName() {
	var keys []store.Key
	for _, space := range entrySpaces {
		for _, scope := range []store.Scope{"", store.Scope("").Child("k"), store.Scope("").Child("")} {
			for _, name := range []string{"k", "\x01kk", "\x00k"} {
				keys = append(keys, store.Key{Space: space, Scope: scope, Name: name})
			}
		}
		if space != store.Entries {
			keys = append(keys, store.Key{Space: space}, store.Key{Space: space, Name: strings.Repeat("k", store.MaxKey+64)})
		}
	}
	for i, key := range keys {
		t.set(key, text(strconv.Itoa(i)))
	}
	for i, key := range keys {
		t.wantText(key, strconv.Itoa(i))
	}
}

func (t contractTests) TestAKeyNeverHasTheSameVersionTwice() {
	key := entryKey("k")
	used := map[uint64]bool{0: true, t.setExpired(key): true}
	for i := range 200 {
		version := t.set(key, text("v"))
		if used[version] {
			t.Fatalf("write %d got version %d again", i, version)
		}
		used[version] = true
		switch {
		case i%50 == 0:
			t.must(t.other.Flush(t.ctx, ""))
		case i%2 == 0:
			t.must(t.other.Delete(t.ctx, key))
		}
	}
}

func (t contractTests) TestAValueThatIsTooLargeLeavesTheEntryAndItsLease() {
	for _, space := range []store.Space{store.Entries, store.Variants} {
		key := store.Key{Space: space, Name: "k"}
		token := entryAndCurrentToken(t, key)
		_, err := t.store.Set(t.ctx, key, text(strings.Repeat("v", t.backend.TooLarge)))
		t.wantError(err, store.ErrValueTooLarge)
		t.wantText(key, "old")
		wantEqual(t, t.holder(key), token)
	}
}

func (t contractTests) TestDeleteRemovesEachOfItsKeys() {
	keys := []store.Key{entryKey("a"), entryKey("{b}"), {Space: store.Tags, Name: "c"}}
	for _, key := range append(keys, entryKey("kept")) {
		t.set(key, text("v"))
		t.wantText(key, "v")
	}
	t.must(t.store.Delete(t.ctx))
	t.must(t.store.Delete(t.ctx, append(keys, entryKey("absent"), keys[0])...))
	for _, key := range keys {
		t.wantText(key, "")
	}
	t.wantText(entryKey("kept"), "v")
}

func (t contractTests) TestIncrementStartsAPinnedDecimalCounter() {
	key := entryKey("n")
	t.setExpired(key)
	sum, err := t.store.Increment(t.ctx, key, -5, time.Hour, []byte("not stored"))
	t.must(err)
	wantEqual(t, sum, -5)
	e := t.get(key)
	wantEqual(t, string(e.Value), "-5")
	wantEqual(t, e.Format, store.JSON)
	wantEqual(t, e.Pinned, true)
	wantEqual(t, len(e.Meta), 0)
	t.wantTTL(key, time.Hour)
}

func (t contractTests) TestIncrementKeepsTheExpiryAndTheMeta() {
	key, meta := entryKey("n"), []byte("meta")
	version := t.set(key, store.Write{Item: store.Item{Format: store.JSON, Value: []byte("99"), Meta: meta}, TTL: time.Hour})
	sum, err := t.store.Increment(t.ctx, key, 1, time.Minute, meta)
	t.must(err)
	wantEqual(t, sum, 100)
	e := t.get(key)
	wantEqual(t, string(e.Value), "100")
	wantEqual(t, e.Meta, meta)
	wantEqual(t, e.Pinned, true)
	wantEqual(t, e.Version != version, true)
	t.wantTTL(key, time.Hour)
}

func (t contractTests) TestARefusedIncrementChangesNothing() {
	key := entryKey("n")
	for _, c := range []struct {
		item store.Item
		want error
	}{
		{store.Item{Format: store.JSON, Value: []byte("1"), Meta: []byte("other")}, store.ErrConflict},
		{store.Item{Format: store.String, Value: []byte("1"), Meta: []byte("other")}, store.ErrConflict},
		{store.Item{Format: store.String, Value: []byte("1")}, store.ErrWrongType},
		{store.Item{Format: store.Packed, Value: []byte("1")}, store.ErrWrongType},
		{store.Item{Format: store.JSON, Value: []byte("1.5")}, store.ErrWrongType},
		{store.Item{Format: store.JSON, Value: []byte("9223372036854775807")}, store.ErrOverflow},
	} {
		version := t.set(key, store.Write{Item: c.item, TTL: time.Hour})
		_, err := t.store.Increment(t.ctx, key, 1, time.Hour, nil)
		t.wantError(err, c.want)
		wantEqual(t, t.get(key).Version, version)
	}
}

func (t contractTests) extend(key store.Key, x store.Extension) uint64 {
	t.Helper()
	version, err := t.store.Extend(t.ctx, key, x)
	t.must(err)
	return version
}

func (t contractTests) TestExtendNeverShortens() {
	key := entryKey("k")
	version := t.set(key, text("v"))
	wantEqual(t, t.extend(key, store.Extension{TTL: time.Minute}), version)
	t.wantTTL(key, time.Hour)
	wantEqual(t, t.extend(key, store.Extension{Version: version, TTL: 2 * time.Hour}), version)
	t.wantTTL(key, 2*time.Hour)
	t.extend(key, store.Extension{TTL: store.Forever})
	t.extend(key, store.Extension{TTL: time.Minute})
	t.wantTTL(key, store.Forever)
}

func (t contractTests) TestExtendNeedsTheEntryThatItAsksFor() {
	key := entryKey("k")
	for _, prepare := range []func(contractTests, store.Key) uint64{noEntry, deletedVersion, expiredAndNoVersion} {
		wantEqual(t, t.extend(key, store.Extension{Version: prepare(t, key), TTL: time.Hour}), 0)
		t.wantText(key, "")
	}
	wantEqual(t, t.extend(key, store.Extension{Version: replacedVersion(t, key), TTL: 2 * time.Hour, Pin: true}), 0)
	t.wantTTL(key, time.Hour)
	wantEqual(t, t.get(key).Pinned, false)
}

func (t contractTests) TestExtendPinsAndLeavesTheRestAlone() {
	key, w := entryKey("k"), text("v")
	w.Meta = []byte("meta")
	version := t.set(key, w)
	token := t.acquire(key, time.Hour)
	time.Sleep(20 * time.Millisecond)
	beforeExtend := store.Now().Add(-10 * time.Millisecond)
	t.extend(key, store.Extension{TTL: 2 * time.Hour, Pin: true})
	t.extend(key, store.Extension{TTL: 3 * time.Hour})

	e, _, err := t.other.Peek(t.ctx, key)
	t.must(err)
	wantEqual(t, string(e.Value)+string(e.Meta), "vmeta")
	wantEqual(t, e.Version, version)
	wantEqual(t, e.Pinned, true)
	wantEqual(t, e.Written < beforeExtend, true)
	wantEqual(t, t.holder(key), token)
}

func (t contractTests) TestFlushEmptiesAScopeInTheSpacesThatAreFlushed() {
	root := store.Scope("")
	flushed := root.Child("a*")
	scopes := []store.Scope{root, flushed, flushed.Child("inner"), root.Child("a"), root.Child("a*b")}
	var keys []store.Key
	for _, scope := range scopes {
		for _, space := range entrySpaces {
			key := store.Key{Space: space, Scope: scope, Name: "k"}
			entryAndCurrentToken(t, key)
			keys = append(keys, key)
		}
		lock := store.Key{Space: store.Locks, Scope: scope, Name: "k"}
		t.acquire(lock, time.Hour)
		keys = append(keys, lock)
	}
	t.must(t.store.Flush(t.ctx, flushed))
	for _, key := range keys {
		wantKept := !key.Space.Flushed() || !flushed.Contains(key.Scope)
		if kept := t.holder(key) != 0; kept != wantKept {
			t.Errorf("%+v: its lease was kept: %v", key, kept)
		}
		if key.Space == store.Locks {
			continue
		}
		if kept := t.get(key).Version != 0; kept != wantKept {
			t.Errorf("%+v: its entry was kept: %v", key, kept)
		}
	}
}

func (t contractTests) TestScanSelectsBySpaceScopeAndPrefix() {
	scope := store.Scope("").Child("s[")
	want := []store.Key{
		{Scope: scope, Name: "a*"},
		{Scope: scope, Name: "a*\xff"},
		{Scope: scope.Child("inner"), Name: "a*1"},
	}
	unwanted := []store.Key{
		{Name: "a*"},
		{Scope: scope, Name: "ab"},
		{Scope: scope, Name: "ba*"},
		{Scope: scope.Child("a*"), Name: "b"},
		{Space: store.Tags, Scope: scope, Name: "a*"},
	}
	for _, key := range slices.Concat(want, unwanted) {
		t.set(key, text("v"))
	}
	t.acquire(store.Key{Scope: scope, Name: "a* lease"}, time.Hour)
	listed := t.scan(store.Entries, scope, "a*")
	wantEqual(t, len(listed), len(want))
	for _, key := range want {
		wantEqual(t, listed[key].Key, key)
	}
	for _, err := range t.store.Scan(t.ctx, store.Entries, "", "") {
		t.must(err)
		break // an iterator that goes on after this panics
	}
}

func (t contractTests) TestScanDescribesEntriesAndLocks() {
	key, w := entryKey("k"), text("value")
	w.Meta, w.Pinned = []byte("meta"), true
	version := t.set(key, w)
	entry := t.scan(store.Entries, "", "")[key]
	wantEqual(t, entry.Version, version)
	wantEqual(t, entry.Size, len("value"))
	wantEqual(t, entry.Meta, w.Meta)
	wantEqual(t, entry.Format, store.String)
	wantEqual(t, entry.Pinned, true)
	t.wantAbout(entry.Expires.Sub(store.Now()), time.Hour)

	token := t.acquire(lockKey("l"), time.Minute)
	lock := t.scan(store.Locks, "", "")[lockKey("l")]
	wantEqual(t, lock.Version, token)
	t.wantAbout(lock.Expires.Sub(store.Now()), time.Minute)
}
