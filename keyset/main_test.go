package keyset_test

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/larder/larder/cursor"
	"github.com/larder/larder/internal/testdb"
	"github.com/larder/larder/keyset"
)

var (
	ctx    = context.Background()
	codec  = must(cursor.New([]byte("0123456789abcdef0123456789abcdef"), cursor.Options{}))
	byID   = keyset.Asc("id").Unique()
	sydney = must(time.LoadLocation("Australia/Sydney"))
)

func TestMain(m *testing.M) {
	time.Local = sydney // far from UTC and with summer time, so a zone mistake shows
	defer testdb.StopAll()
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// reporter is what *testing.T and *rapid.T share.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

// database is an empty database that lasts for one test.
type database struct {
	*sql.DB
	t       reporter
	dialect keyset.Dialect
}

var servers = map[keyset.Dialect]*testdb.Server{
	keyset.Postgres: testdb.Postgres,
	keyset.MySQL:    testdb.MySQL,
	keyset.SQLite:   testdb.SQLite,
}

func open(t *testing.T, d keyset.Dialect, options ...string) database {
	return database{servers[d].Open(t, options...), t, d}
}

func onEachDatabase(t *testing.T, test func(t *testing.T, db database)) {
	for d := range servers {
		t.Run(d.String(), func(t *testing.T) {
			t.Parallel()
			test(t, open(t, d))
		})
	}
}

// pick returns the spelling for this database.
func (db database) pick(postgres, mysql, sqlite string) string {
	return map[keyset.Dialect]string{keyset.Postgres: postgres, keyset.MySQL: mysql, keyset.SQLite: sqlite}[db.dialect]
}

// sql rewrites ? placeholders for this database.
func (db database) sql(query string) string {
	for n := 1; db.dialect == keyset.Postgres && strings.Contains(query, "?"); n++ {
		query = strings.Replace(query, "?", fmt.Sprint("$", n), 1)
	}
	return query
}

func (db database) exec(query string, args ...any) {
	db.t.Helper()
	if _, err := db.Exec(db.sql(query), args...); err != nil {
		db.t.Fatalf("%s: %v", query, err)
	}
}

// dropTable also drops the connections, whose prepared statements describe t.
func (db database) dropTable() {
	db.exec("DROP TABLE IF EXISTS t")
	db.SetMaxIdleConns(0)
	db.SetMaxIdleConns(2)
}

// fill makes the table t(id, v) with a row for each SQL literal.
func (db database) fill(columnType string, literals ...string) {
	db.t.Helper()
	db.dropTable()
	db.exec("CREATE TABLE t (id BIGINT PRIMARY KEY, v " + columnType + ")")
	rows := make([]string, len(literals))
	for i, literal := range literals {
		rows[i] = fmt.Sprintf("(%d, %s)", i+1, literal)
	}
	db.exec("INSERT INTO t VALUES " + strings.Join(rows, ", "))
}

func (db database) list(order ...keyset.Column) *keyset.List {
	return must(keyset.New(codec, "test", db.dialect, order...))
}

// scanID reads the id from a row of that many columns, the first being the id.
func scanID(columns int) func(keyset.Row) (int64, error) {
	return func(row keyset.Row) (id int64, err error) {
		dest := []any{&id}
		for len(dest) < columns {
			dest = append(dest, new(any))
		}
		err = row.Scan(dest...)
		return id, err
	}
}

// listing is a query with the list that pages through it.
type listing struct {
	db      database
	list    *keyset.List
	query   string
	args    []any
	columns int
}

// table lists the table that fill makes.
func (db database) table(order ...keyset.Column) listing {
	return listing{db: db, list: db.list(order...), query: "SELECT id, v FROM t", columns: 2}
}

func (l listing) fetch(token string, limit int) (keyset.Page[int64], error) {
	return keyset.Fetch(ctx, l.db, l.list, keyset.Request{Cursor: token, Limit: limit}, scanID(l.columns), l.db.sql(l.query), l.args...)
}

func (l listing) page(token string, limit int) keyset.Page[int64] {
	l.db.t.Helper()
	page, err := l.fetch(token, limit)
	if err != nil {
		l.db.t.Fatalf("Fetch: %v", err)
	}
	if page.Items == nil || page.PageInfo.HasMore != (page.PageInfo.NextCursor != nil) {
		l.db.t.Fatalf("inconsistent page %+v", page)
	}
	return page
}

// unpaged returns the ids as the database orders them in one query.
func (l listing) unpaged(orderBy string) []int64 {
	l.db.t.Helper()
	rows, err := l.db.Query(l.db.sql(l.query+" ORDER BY "+orderBy), l.args...)
	if err != nil {
		l.db.t.Fatalf("unpaged query: %v", err)
	}
	defer rows.Close()
	var ids []int64
	for rows.Next() {
		ids = append(ids, must(scanID(l.columns)(rows)))
	}
	return must(ids, rows.Err())
}

// matches walks to the end and back at every page size, and expects the rows of
// the unpaged query.
func (l listing) matches(orderBy string) {
	l.db.t.Helper()
	l.yields(l.unpaged(orderBy))
}

func (l listing) yields(want []int64) {
	l.db.t.Helper()
	if len(want) < 2 {
		l.db.t.Fatalf("%d rows make no second page", len(want))
	}
	for limit := 1; limit <= len(want); limit++ {
		pages := slices.Collect(slices.Chunk(want, limit))
		var info keyset.PageInfo
		visit := func(token string, i int) {
			l.db.t.Helper()
			page := l.page(token, limit)
			info = page.PageInfo
			if !slices.Equal(page.Items, pages[i]) || info.HasMore != (i < len(pages)-1) || (info.PreviousCursor != nil) != (i > 0) {
				l.db.t.Fatalf("limit %d, page %d of %v: got %v, %+v", limit, i, pages, page.Items, info)
			}
		}
		visit("", 0)
		for i := 1; i < len(pages); i++ {
			visit(*info.NextCursor, i)
		}
		for i := len(pages) - 2; i >= 0; i-- {
			visit(*info.PreviousCursor, i)
		}
	}
}

// refuses expects a walk to end in an error that contains every one of words.
func (l listing) refuses(limit int, words ...string) {
	l.db.t.Helper()
	page, err := l.fetch("", limit)
	for pages := 0; err == nil && page.PageInfo.HasMore && pages < 100; pages++ {
		page, err = l.fetch(*page.PageInfo.NextCursor, limit)
	}
	wantError(l.db.t, err, words...)
}

func wantError(t reporter, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got error %v, want one that mentions %s", err, word)
		}
	}
}

// term is a sort column, for keyset and for the unpaged query.
type term struct {
	name  string
	desc  bool
	nulls string // "FIRST", "LAST" or "" if not nullable
}

var nullableTerms = []term{{"v", false, "FIRST"}, {"v", false, "LAST"}, {"v", true, "FIRST"}, {"v", true, "LAST"}}

// sortBy spells terms both ways. The last is the unique one.
func sortBy(terms ...term) (order []keyset.Column, orderBy string) {
	var parts []string
	for _, t := range terms {
		column, direction := keyset.Asc(t.name), " ASC"
		if t.desc {
			column, direction = keyset.Desc(t.name), " DESC"
		}
		switch t.nulls {
		case "FIRST":
			column, parts = column.NullsFirst(), append(parts, t.name+" IS NOT NULL")
		case "LAST":
			column, parts = column.NullsLast(), append(parts, t.name+" IS NULL")
		}
		order, parts = append(order, column), append(parts, t.name+direction)
	}
	order[len(order)-1] = order[len(order)-1].Unique()
	return order, strings.Join(parts, ", ")
}

// matchesBothWays checks the table that fill made, sorted up and down by v.
func (db database) matchesBothWays() {
	db.t.Helper()
	db.table(keyset.Asc("v"), byID).matches("v, id")
	db.table(keyset.Desc("v"), byID).matches("v DESC, id")
}
