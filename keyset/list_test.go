package keyset_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/larder/larder/cursor"
	"github.com/larder/larder/keyset"
)

// The tests that need a database are in integration/keyset.

var (
	codec = must(cursor.New([]byte("0123456789abcdef0123456789abcdef"), cursor.Options{}))
	byID  = keyset.Asc("id").Unique()
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newList(d keyset.Dialect, order ...keyset.Column) *keyset.List {
	return must(keyset.New(codec, "test", d, order...))
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got error %v, want one that mentions %s", err, word)
		}
	}
}

func TestNewNamesWhatIsWrongWithTheDefinition(t *testing.T) {
	for cause, order := range map[string][]keyset.Column{
		"no columns":                 {},
		`"v", which is not Unique`:   {byID, keyset.Asc("v")},
		`"id", which is nullable`:    {byID.NullsLast()},
		`"id" is in the order twice`: {keyset.Desc("id"), byID},
		"not a column name":          {{}, byID},
	} {
		_, err := keyset.New(codec, "test", keyset.SQLite, order...)
		wantError(t, err, cause)
	}
	_, err := keyset.New(nil, "test", keyset.SQLite, byID)
	wantError(t, err, "codec")
	_, err = keyset.New(codec, "", keyset.SQLite, byID)
	wantError(t, err, "purpose")
	_, err = keyset.New(codec, "test", keyset.Dialect{}, byID)
	wantError(t, err, "dialect")
}

func TestSortedByIsTheListWithThatOrder(t *testing.T) {
	price, name, id := keyset.Asc("price"), keyset.Desc("name").NullsLast(), keyset.Desc("id").Unique()
	l := newList(keyset.Postgres, keyset.Desc("created_at"), id).WithLimits(5, 9)
	for spec, order := range map[string][]keyset.Column{
		"-price,name":  {keyset.Desc("price"), keyset.Asc("name").NullsLast(), id},
		"price, -name": {price, name, id},
		"+price":       {price, id},
		"price,id":     {price, byID},
		"-id,name":     {id},
	} {
		sorted := must(l.SortedBy(spec, price, name, keyset.Asc("id")))
		same := newList(keyset.Postgres, order...).WithLimits(5, 9)
		r := keyset.Request{Cursor: cursorAfter(same, []any{"a", "b", "c"}[:len(order)])}
		if got, want := must(sorted.Build(r, "SELECT 1")).SQL, must(same.Build(r, "SELECT 1")).SQL; got != want {
			t.Errorf("%s: got %s, want %s", spec, got, want)
		}
		if _, err := l.Build(r, "SELECT 1"); !errors.Is(err, cursor.ErrInvalid) {
			t.Errorf("%s: its cursor on the default order got %v", spec, err)
		}
	}
	if must(l.SortedBy("")) != l {
		t.Error("an empty sort gave another list")
	}
}

func TestSortThatIsNotAllowedIsInvalid(t *testing.T) {
	l := newList(keyset.Postgres, byID)
	for _, spec := range []string{
		"secret", "id", "Price", "price,", ",", " ", "-", "--price", "-+price", "price,-price", "price DESC", "price; DROP TABLE t", strings.Repeat("x", 1<<20),
	} {
		if _, err := l.SortedBy(spec, keyset.Asc("price")); !errors.Is(err, keyset.ErrInvalidSort) || len(err.Error()) > 200 {
			t.Errorf("%.20q: got %.300v", spec, err)
		}
	}
}

func TestPostgresIsAlwaysToldWhereNullsGo(t *testing.T) {
	for want, c := range map[string]keyset.Column{
		`"v" NULLS LAST, q."id" NULLS LAST`:       keyset.Asc("v").NullsLast(),
		`"v" NULLS FIRST, q."id" NULLS LAST`:      keyset.Asc("v").NullsFirst(),
		`"v" DESC NULLS LAST, q."id" NULLS LAST`:  keyset.Desc("v").NullsLast(),
		`"v" DESC NULLS FIRST, q."id" NULLS LAST`: keyset.Desc("v").NullsFirst(),
	} {
		l := newList(keyset.Postgres, c, byID)
		for _, token := range []string{"", cursorAfter(l, []any{"x", int64(1)}), cursorAfter(l, []any{nil, int64(1)})} {
			sql := must(resume(l, token)).SQL
			if n := strings.Count(sql, want); n == 0 || n != strings.Count(sql, `, q."id" NULLS`) {
				t.Errorf("not every order is %s in %s", want, sql)
			}
		}
	}
}
