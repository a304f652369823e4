package keyset_test

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/lib/pq" // registers "postgres"

	"github.com/larder/larder/cursor"
	"github.com/larder/larder/integration/keyset/testdb"
	"github.com/larder/larder/keyset"
	"github.com/larder/larder/keyset/keysetpgx"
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

// setup is a server, a driver with its options, and a way to fetch pages.
type setup struct {
	name    string
	server  *testdb.Server
	dialect keyset.Dialect
	options string
	driver  string // if not the server's usual one
	native  bool   // through keysetpgx
	build   bool   // through Build and Collect, on rows with as few methods as the dialect allows
}

var (
	postgres = setup{name: "postgres", server: testdb.Postgres, dialect: keyset.Postgres}
	mariadb  = setup{name: "mariadb", server: testdb.MariaDB, dialect: keyset.MySQL}
	mysql    = setup{name: "mysql", server: testdb.MySQL, dialect: keyset.MySQL}
	sqlite   = setup{name: "sqlite", server: testdb.SQLite, dialect: keyset.SQLite}

	libpq     = setup{name: "pq", server: testdb.Postgres, dialect: keyset.Postgres, driver: "postgres"}
	nativePgx = setup{name: "native pgx", server: testdb.Postgres, dialect: keyset.Postgres, native: true}

	databases = []setup{postgres, mariadb, mysql, sqlite}
	execModes = []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"}
)

func (s setup) with(options string) setup {
	s.name += " " + options
	s.options += "&" + options
	return s
}

func (s setup) throughBuild() setup {
	s.name += " through Build"
	s.build = true
	return s
}

// alsoThroughBuild returns each setup twice, for Fetch and for Build.
func alsoThroughBuild(setups ...setup) []setup {
	var both []setup
	for _, s := range setups {
		both = append(both, s, s.throughBuild())
	}
	return both
}

// everyDriver lists each driver in each of its modes.
func everyDriver() []setup {
	setups := append(alsoThroughBuild(databases...), libpq, libpq.with("binary_parameters=yes"), nativePgx.throughBuild())
	for _, mode := range execModes {
		setups = append(setups, nativePgx.with("default_query_exec_mode="+mode))
	}
	return append(setups,
		postgres.with("default_query_exec_mode=exec"),
		postgres.with("default_query_exec_mode=simple_protocol"),
		mariadb.with("parseTime=true&loc=Local&timeTruncate=1s"),
		mariadb.with("interpolateParams=true&columnsWithAlias=true"),
		mysql.with("interpolateParams=true&parseTime=true&loc=Local"),
		sqlite.with("_time_format=sqlite"),
	)
}

// database is an empty database that lasts for one test.
type database struct {
	*sql.DB
	setup
	pool *pgxpool.Pool // if the setup is native
	t    reporter
}

func open(t *testing.T, s setup) database {
	dsn := s.server.DSN(t) + s.options
	db := database{DB: must(sql.Open(cmp.Or(s.driver, s.server.Driver), dsn)), setup: s, t: t}
	t.Cleanup(func() { db.Close() })
	if s.native {
		db.pool = must(pgxpool.New(ctx, dsn))
		t.Cleanup(db.pool.Close)
	}
	return db
}

func onEach(t *testing.T, setups []setup, test func(t *testing.T, db database)) {
	for _, s := range setups {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t, s))
		})
	}
}

func onEachDatabase(t *testing.T, test func(t *testing.T, db database)) {
	onEach(t, databases, test)
}

// bareRows hides every method that keyset.Rows does not require.
type bareRows struct{ keyset.Rows }

// fetch gets a page in the way that the setup names.
func fetch[T any](db database, l *keyset.List, r keyset.Request, scan func(keyset.Row) (T, error), query string, args ...any) (keyset.Page[T], error) {
	query = db.sql(query)
	switch {
	case !db.build && db.native:
		return keysetpgx.Fetch(ctx, db.pool, l, r, scan, query, args...)
	case !db.build:
		return keyset.Fetch(ctx, db, l, r, scan, query, args...)
	}
	q, err := l.Build(r, query, args...)
	if err != nil {
		return keyset.Page[T]{}, err
	}
	if db.native {
		rows, _ := db.pool.Query(ctx, q.SQL, q.Args...) // The rows carry the error.
		defer rows.Close()
		return keyset.Collect(q, rows, scan)
	}
	rows, err := db.Query(q.SQL, q.Args...)
	if err != nil {
		return keyset.Page[T]{}, err
	}
	defer rows.Close()
	if db.dialect == keyset.MySQL {
		return keyset.Collect(q, rows, scan)
	}
	return keyset.Collect(q, bareRows{rows}, scan)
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
	if db.native {
		db.pool.Reset()
	}
}

// fill makes the table t(id, v) with a row for each SQL literal.
func (db database) fill(columnType string, literals ...string) {
	db.t.Helper()
	db.dropTable()
	db.createTable("t", columnType, literals)
}

// newTable is fill for a table with a name of its own, which it returns. That
// is quicker than dropping the connections.
func (db database) newTable(number int, columnType string, literals []string) string {
	db.t.Helper()
	name := fmt.Sprint("t", number)
	db.createTable(name, columnType, literals)
	return name
}

func (db database) createTable(name, columnType string, literals []string) {
	db.t.Helper()
	db.exec("CREATE TABLE " + name + " (id BIGINT PRIMARY KEY, v " + columnType + ")")
	rows := make([]string, len(literals))
	for i, literal := range literals {
		rows[i] = fmt.Sprintf("(%d, %s)", i+1, literal)
	}
	if _, err := db.Exec("INSERT INTO " + name + " VALUES " + strings.Join(rows, ", ")); err != nil {
		db.t.Fatalf("fill a %s column: %v", columnType, err)
	}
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
	return l.request(keyset.Request{Cursor: token, Limit: limit})
}

func (l listing) request(r keyset.Request) (keyset.Page[int64], error) {
	return fetch(l.db, l.list, r, scanID(l.columns), l.query, l.args...)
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

// matches walks to the end and back, and then from the last page, at every page
// size. It expects the rows of the unpaged query.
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
		fromEnd, err := l.walk(limit, true)
		slices.Reverse(fromEnd)
		if err != nil || !slices.Equal(fromEnd, want) {
			l.db.t.Fatalf("limit %d, from the end: got %v, %v; want %v", limit, fromEnd, err, want)
		}
	}
}

// walk follows the cursors from one end of the list to the other, or to an
// error. It returns the ids in the order of travel.
func (l listing) walk(limit int, backward bool) (ids []int64, err error) {
	r := keyset.Request{Limit: limit, Backward: backward}
	for range 200 {
		page, err := l.request(r)
		if err != nil {
			return ids, err
		}
		onward := page.PageInfo.NextCursor
		if backward {
			onward = page.PageInfo.PreviousCursor
			slices.Reverse(page.Items)
		}
		ids = append(ids, page.Items...)
		if onward == nil {
			return ids, nil
		}
		r.Cursor = *onward
	}
	return ids, errors.New("the walk does not end")
}

// walksLike walks from both ends at one page size, and expects the rows of the
// unpaged query.
func (l listing) walksLike(orderBy string, limit int) {
	l.db.t.Helper()
	l.walksThrough(l.unpaged(orderBy), limit)
}

func (l listing) walksThrough(want []int64, limit int) {
	l.db.t.Helper()
	want = slices.Clone(want)
	for _, backward := range []bool{false, true} {
		if got, err := l.walk(limit, backward); err != nil || !slices.Equal(got, want) {
			l.db.t.Fatalf("%s, backward %t: got %v, %v; want %v", l.query, backward, got, err, want)
		}
		slices.Reverse(want)
	}
}

// refuses expects a walk to end in an error that contains every one of words.
func (l listing) refuses(limit int, words ...string) {
	l.db.t.Helper()
	_, err := l.walk(limit, false)
	wantError(l.db.t, err, words...)
}

// isRightOrRefused walks at every page size from both ends. Each walk must give
// the rows of the unpaged query, or the first of them and then an error that
// contains every one of words. It returns how many walks ended in an error.
func (l listing) isRightOrRefused(orderBy string, words ...string) (refusals int) {
	l.db.t.Helper()
	want := l.unpaged(orderBy)
	for _, backward := range []bool{false, true} {
		for limit := 1; limit <= len(want); limit++ {
			got, err := l.walk(limit, backward)
			if len(got) > len(want) || !slices.Equal(got, want[:len(got)]) || err == nil && len(got) < len(want) {
				l.db.t.Fatalf("limit %d, backward %t: got %v, %v; want %v", limit, backward, got, err, want)
			}
			if err != nil {
				wantError(l.db.t, err, words...)
				refusals++
			}
		}
		slices.Reverse(want)
	}
	return refusals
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
