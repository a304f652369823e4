package storetest

import (
	"time"

	"github.com/larder/larder/store"
)

// conditionCase is a key's state, and whether a condition holds in it.
type conditionCase struct {
	name      string
	condition store.Condition
	holds     bool

	// prepare brings the key into the state, and returns the number to match.
	prepare func(t contractTests, key store.Key) uint64
}

func noEntry(contractTests, store.Key) uint64 { return 0 }

func currentVersion(t contractTests, key store.Key) uint64 { return t.set(key, text("old")) }

func entryAndNoVersion(t contractTests, key store.Key) uint64 {
	t.set(key, text("old"))
	return 0
}

func replacedVersion(t contractTests, key store.Key) uint64 {
	version := t.set(key, text("older"))
	t.set(key, text("old"))
	return version
}

func deletedVersion(t contractTests, key store.Key) uint64 {
	version := t.set(key, text("older"))
	t.must(t.store.Delete(t.ctx, key))
	return version
}

func expiredAndNoVersion(t contractTests, key store.Key) uint64 {
	t.setExpired(key)
	return 0
}

func leaseAndNoVersion(t contractTests, key store.Key) uint64 {
	t.acquire(key, time.Hour)
	return 0
}

func currentToken(t contractTests, key store.Key) uint64 { return t.acquire(key, time.Hour) }

func entryAndCurrentToken(t contractTests, key store.Key) uint64 {
	t.set(key, text("old"))
	return t.acquire(key, time.Hour)
}

func replacedToken(t contractTests, key store.Key) uint64 {
	token := t.acquire(key, time.Hour)
	t.set(key, text("old"))
	t.acquire(key, time.Hour)
	return token
}

func expiredToken(t contractTests, key store.Key) uint64 {
	token := t.acquire(key, time.Millisecond)
	t.awaitGone("the lease", func() bool { return t.holder(key) != 0 })
	return token
}

var conditionCases = []conditionCase{
	{"Always with no entry", store.Always, true, noEntry},
	{"Always with an entry and a lease", store.Always, true, replacedToken},
	{"IfAbsent with no entry", store.IfAbsent, true, noEntry},
	{"IfAbsent with an expired entry", store.IfAbsent, true, expiredAndNoVersion},
	{"IfAbsent with a deleted version", store.IfAbsent, true, deletedVersion},
	{"IfAbsent with the current version", store.IfAbsent, true, currentVersion},
	{"IfAbsent with an entry", store.IfAbsent, false, entryAndNoVersion},
	{"IfAbsent with a replaced version", store.IfAbsent, false, replacedVersion},
	{"IfLeased with the current token", store.IfLeased, true, currentToken},
	{"IfLeased with the current token and an entry", store.IfLeased, true, entryAndCurrentToken},
	{"IfLeased with no lease", store.IfLeased, false, noEntry},
	{"IfLeased with a replaced token", store.IfLeased, false, replacedToken},
	{"IfLeased with an expired token", store.IfLeased, false, expiredToken},
	{"IfVersion 0 with no entry", store.IfVersion, true, noEntry},
	{"IfVersion 0 with an expired entry", store.IfVersion, true, expiredAndNoVersion},
	{"IfVersion 0 with only a lease", store.IfVersion, true, leaseAndNoVersion},
	{"IfVersion with the current version", store.IfVersion, true, currentVersion},
	{"IfVersion 0 with an entry", store.IfVersion, false, entryAndNoVersion},
	{"IfVersion with a replaced version", store.IfVersion, false, replacedVersion},
	{"IfVersion with a deleted version", store.IfVersion, false, deletedVersion},
	{"IfVersion with an expired version", store.IfVersion, false, contractTests.setExpired},
}

func (t contractTests) TestSetWritesOnlyIfItsConditionHolds() {
	for _, c := range conditionCases {
		key, w := entryKey(c.name), text("new")
		w.If, w.Match = c.condition, c.prepare(t, key)
		before, token := t.get(key), t.holder(key)
		version := t.set(key, w)
		switch {
		case (version != 0) != c.holds:
			t.Errorf("%s: got version %d", c.name, version)
		case c.holds:
			t.wantText(key, "new")
			wantEqual(t, t.holder(key), 0)
		default:
			wantEqual(t, t.get(key).Version, before.Version)
			wantEqual(t, t.holder(key), token)
		}
	}
}

func (t contractTests) TestAnEntryThatIsNotPlainIsAConflictForTheShortcuts() {
	key, old, add := entryKey("k"), text("old"), text("new")
	add.If = store.IfAbsent
	touch := store.Extension{TTL: time.Minute, Exact: true, PlainOnly: true}
	wantEqual(t, t.extend(key, touch), 0)

	old.Meta = make([]byte, store.PlainMeta)
	version := t.set(key, old)
	wantEqual(t, t.set(key, add), 0)
	wantEqual(t, t.extend(key, touch), version)
	t.wantTTL(key, time.Minute)

	old.Meta = make([]byte, store.PlainMeta+1)
	t.set(key, old)
	_, err := t.store.Set(t.ctx, key, add)
	t.wantError(err, store.ErrConflict)
	_, err = t.store.Extend(t.ctx, key, touch)
	t.wantError(err, store.ErrConflict)
	t.wantText(key, "old")
	t.wantTTL(key, time.Hour)
}
