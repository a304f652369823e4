package storetest

import (
	"strconv"

	"github.com/larder/larder"
)

func (t cacheTests) TestScopesNeverCollide() {
	scopes := [][]string{{}, {""}, {"", ""}, {"a"}, {"a", "b"}, {"ab"}, {"a:b"}, {"a/b"}, {"a", ""}, {"\x01a"}, {"*"}, {"{a}"}}
	keys := []string{"k", "b:k", "a:k", "a/k", "\x01ak", ":k"}
	for i, parts := range scopes {
		for _, key := range keys {
			t.set(t.cache.Scope(parts...), key, strconv.Itoa(i)+key)
		}
	}
	for i, parts := range scopes {
		for _, key := range keys {
			wantValue(t, t.cache.Scope(parts...), key, strconv.Itoa(i)+key)
		}
		wantEqual(t, len(t.keys(t.cache.Scope(parts...), "")), len(keys))
	}
	wantValue(t, t.cache.Scope("a").Scope("b"), "k", "4k")
}

func (t cacheTests) TestFlushTakesNestedScopesAndNoOthers() {
	own, nested := t.cache.Scope("t", "1*"), t.cache.Scope("t", "1*", "x")
	others := []*larder.Cache{t.cache, t.cache.Scope("t"), t.cache.Scope("t", "1"), t.cache.Scope("t", "1*0"), t.cache.Scope("t", "10")}
	for _, c := range append(others, own, nested) {
		t.set(c, "k", "v")
		wantValue(t, c, "k", "v")
	}
	t.wantSum(own, "n", 1, 1)
	t.must(own.Flush(t.ctx))
	t.wantMiss(own, "k", "n")
	t.wantMiss(nested, "k")
	for _, c := range others {
		wantValue(t, c, "k", "v")
	}
}
