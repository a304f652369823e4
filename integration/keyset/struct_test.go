package keyset_test

import (
	"database/sql"
	"reflect"
	"testing"

	"github.com/larder/larder/keyset"
)

type (
	identified struct{ ID int64 }
	Audited    struct {
		*Audited
		CreatedBy string
		Title     string // hidden by the outer one
	}
	article struct {
		identified
		*Audited
		Title    string `json:"headline"`
		Summary  *string
		Body     []byte         `db:"content,omitempty"`
		Note     sql.NullString `db:"note"`
		Content  string         // The tagged field wins.
		Secret   string         `db:"-"`
		NoColumn int
	}
)

func TestStructMatchesColumnsByTagOrName(t *testing.T) {
	onEach(t, append([]setup{nativePgx, libpq}, databases...), func(t *testing.T, db database) {
		db.fill("VARCHAR(9)", "'a'", "NULL")
		query := `SELECT id, COALESCE(v, 'none') AS created_by, 'T' AS TITLE, v AS summary, v AS note, ` +
			db.pick("v::bytea", "v", "v") + ` AS content FROM t`
		want := []article{
			{identified: identified{1}, Audited: &Audited{CreatedBy: "a"}, Title: "T", Summary: new("a"), Body: []byte("a"), Note: sql.NullString{String: "a", Valid: true}},
			{identified: identified{2}, Audited: &Audited{CreatedBy: "none"}, Title: "T"},
		}
		if got := must(fetch(db, db.list(byID), keyset.Request{}, keyset.Struct[article], query)).Items; !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
		if got := must(fetch(db, db.list(byID), keyset.Request{}, keyset.Struct[*article], query)).Items; !reflect.DeepEqual(got, []*article{&want[0], &want[1]}) {
			t.Errorf("got %+v, want pointers to %+v", got, want)
		}
	})
}

func structError[T any](db database, columns string) error {
	_, err := fetch(db, db.list(byID), keyset.Request{}, keyset.Struct[T], "SELECT 1 AS id"+columns)
	return err
}

func TestStructNamesAColumnThatItCannotPlace(t *testing.T) {
	db := open(t, sqlite)
	wantError(t, structError[article](db, ", 2 AS titel"), `"titel" has no field`, "article")
	wantError(t, structError[article](db, ", 2 AS secret"), `"secret" has no field`)
	wantError(t, structError[article](db, ", 2 AS created_by, 3 AS createdby"), `"created_by" and "createdby"`)
	wantError(t, structError[article](db, ", NULL AS title"), `"title"`, "NULL")
	wantError(t, structError[struct {
		ID    int
		Other int `db:"n"`
		Again int `db:"n"`
	}](db, ", 2 AS n"), `"n" matches two fields`)
	wantError(t, structError[int](db, ""), "not a struct")
	wantError(t, structError[article](open(t, sqlite.throughBuild()), ""), "Columns method")
}

func TestStructCopiesRawBytes(t *testing.T) {
	type row struct {
		ID int64
		V  sql.RawBytes
	}
	onEachDatabase(t, func(t *testing.T, db database) {
		db.fill("VARCHAR(9)", "'a'", "'b'")
		want := []row{{1, sql.RawBytes("a")}, {2, sql.RawBytes("b")}}
		if got := must(fetch(db, db.list(byID), keyset.Request{}, keyset.Struct[row], "SELECT id, v FROM t")).Items; !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
