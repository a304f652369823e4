package keyset_test

import (
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	modernc "modernc.org/sqlite"

	"github.com/larder/larder/keyset"
)

// sqliteVisits counts calls of visit(), which SQLite makes for each row that it
// examines. The driver does not expose SQLite's per-statement counters.
var sqliteVisits atomic.Int64

func init() {
	modernc.MustRegisterScalarFunction("visit", 1, func(*modernc.FunctionContext, []driver.Value) (driver.Value, error) {
		sqliteVisits.Add(1)
		return true, nil
	})
}

// examined returns how many rows the database looks at during work. The pool
// must have one connection.
func (db database) examined(work func()) int64 {
	count := sqliteVisits.Load
	switch db.dialect {
	case keyset.Postgres:
		db.exec("BEGIN")
		defer db.exec("COMMIT")
		count = func() int64 {
			return db.sum("SELECT relname, pg_stat_get_xact_tuples_returned(oid) FROM pg_class WHERE relname IN ('t', 't_pkey', 't_order')")
		}
	case keyset.MySQL:
		db.exec("FLUSH STATUS")
		count = func() int64 {
			// MariaDB counts apart the index entries that a pushed-down condition rejects.
			return db.sum("SHOW SESSION STATUS WHERE Variable_name LIKE 'Handler_read%' OR Variable_name = 'Handler_icp_attempts'") -
				db.sum("SHOW SESSION STATUS LIKE 'Handler_icp_match'")
		}
	}
	// Reading MySQL's counters moves them.
	first, before := count(), count()
	work()
	return count() - before - (before - first)
}

// sum adds up the second column.
func (db database) sum(query string) (total int64) {
	rows := must(db.Query(query))
	defer rows.Close()
	for rows.Next() {
		var n int64
		total += *must(&n, rows.Scan(new(string), &n))
	}
	return must(total, rows.Err())
}

// fillForSeeking takes whole thousands of rows, up to 10,000.
func (db database) fillForSeeking(rows int) {
	db.exec(`CREATE TABLE t (id ` + db.pick("BIGINT", "BIGINT", "INTEGER") + ` PRIMARY KEY,
		tenant INT NOT NULL, spread INT NOT NULL, three INT NOT NULL, block INT NOT NULL, v INT, stamp ` + db.pick("INT", "TIMESTAMP NULL", "INT") + `)`)
	db.exec("CREATE TABLE digits (d INT)")
	db.exec("INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)")
	db.exec(fmt.Sprintf(`INSERT INTO t
		SELECT n, n %% 2, n * 7919 %% 5003, n %% 3, n * 3 / %[1]d, CASE WHEN n %% 20 >= 6 THEN n * 31 %% 997 END, %[2]s
		FROM (SELECT a.d + 10*b.d + 100*c.d + 1000*d.d AS n
			FROM digits a, digits b, digits c, (SELECT d FROM digits WHERE d * 1000 < %[1]d) d) AS numbers ORDER BY n`,
		rows, db.pick("n", "FROM_UNIXTIME(1700000000 + n)", "n")))
}

// index makes the index that docs/pagination.md prescribes.
func (db database) index(prefix string, terms []term) {
	var columns []string
	for _, t := range terms {
		column := t.name
		if t.desc && (db.dialect != keyset.MySQL || mixed(terms)) {
			column += " DESC"
		}
		if t.nulls != "" && db.dialect == keyset.Postgres {
			column += " NULLS " + t.nulls
		}
		columns = append(columns, column)
	}
	db.exec("CREATE INDEX t_order ON t (" + prefix + strings.Join(columns, ", ") + ")")
	db.exec(db.pick("ANALYZE t", "ANALYZE TABLE t", "ANALYZE t"))
}

func mixed(terms []term) bool {
	return slices.ContainsFunc(terms, func(t term) bool { return t.desc != terms[0].desc })
}

const seekLimit = 20

// seekRows is enough that a planner prefers the index, and that a scan of one
// group of ties would show. SQLite needs fewer, and is slow under -race.
func (db database) seekRows() int {
	if db.dialect == keyset.SQLite {
		return 2000
	}
	return 10_000
}

// seeks expects the page at token to examine about as many rows as it returns.
func (l listing) seeks(name, token string, most int64) {
	l.db.t.Helper()
	for range 7 { // PostgreSQL may change to a generic plan on the sixth run
		if n := l.db.examined(func() { l.page(token, seekLimit) }); n < seekLimit || n > most {
			l.db.t.Fatalf("%s: examined %d rows for a page of %d", name, n, seekLimit)
		}
	}
}

// cursorAfter returns a cursor for the page that follows the first n of the
// listing's rows. It comes from the nearer end, since reading is slow under -race.
func (l listing) cursorAfter(n, rows int) string {
	l.db.t.Helper()
	if n <= rows/2 {
		return *l.page("", n).PageInfo.NextCursor
	}
	rest := must(l.request(keyset.Request{Limit: rows - n, Backward: true}))
	return *l.page(*rest.PageInfo.PreviousCursor, 1).PageInfo.NextCursor
}

// onEachOrder runs test with a table indexed for each kind of order.
func onEachOrder(t *testing.T, indexPrefix string, test func(l listing, terms []term)) {
	up, down := term{name: "id"}, term{name: "id", desc: true}
	orders := [][]term{
		{{name: "spread", desc: true}, down},
		{{name: "stamp", desc: true}, down},
		{{name: "three"}, up},
		{{name: "three"}, down},
		{{name: "block", desc: true}, up}, // correlated with id
		{{name: "three"}, {name: "spread", desc: true}, up},
	}
	for _, v := range nullableTerms {
		orders = append(orders, []term{v, {name: "id", desc: v.desc}})
	}
	onEachDatabase(t, func(t *testing.T, db database) {
		db.SetMaxOpenConns(1)
		db.fillForSeeking(db.seekRows())
		for _, terms := range orders {
			order, orderBy := sortBy(terms...)
			t.Run(orderBy, func(t *testing.T) {
				db.t = t
				db.index(indexPrefix, terms)
				defer db.exec("DROP INDEX t_order" + db.pick("", " ON t", ""))
				test(listing{db: db, list: db.list(order...).WithLimits(seekLimit, db.seekRows()), columns: 7}, terms)
			})
		}
	})
}

func TestDeepPageExaminesAtMostFiveTimesTheLimit(t *testing.T) {
	onEachOrder(t, "", func(l listing, terms []term) {
		// The comment makes it a subquery on MySQL, which the next test's query is not.
		l.query = "SELECT * FROM t" + l.db.pick("", " # wrapped\n", " WHERE visit(id)")
		rows := l.db.seekRows()
		l.seeks("at 90%", l.cursorAfter(rows*9/10, rows), 5*seekLimit)
		if terms[0].name == "block" {
			l.seeks("at the end of a block", l.cursorAfter(rows*2/3-5, rows), 5*seekLimit)
		}

		// This shows that the counters see the rows that a statement passes over.
		const passed = 50 * seekLimit
		offset := fmt.Sprint(terms[0].name, " LIMIT 20 OFFSET ", passed)
		if n := l.db.examined(func() { l.unpaged(offset) }); n < passed {
			l.db.t.Fatalf("the counters miss rows: OFFSET examined only %d", n)
		}
	})
}

func TestFilteredPagesSeekAtAnyDepthInBothDirections(t *testing.T) {
	onEachOrder(t, "tenant, ", func(l listing, terms []term) {
		rows := l.db.seekRows() / 2
		l.query = "SELECT * FROM t " + l.db.pick("WHERE", "FORCE INDEX (t_order) WHERE", "WHERE visit(id) AND") + " tenant = ?"
		l.args = []any{1}
		early, deep := l.cursorAfter(rows/10, rows), l.cursorAfter(rows*9/10, rows)

		// MySQL counts the rows of a UNION again as it sorts them.
		const most = 6 * seekLimit
		l.seeks("first page", "", most)
		l.seeks("at 10%", early, most)
		l.seeks("at 90%", deep, most)
		// Unlike MariaDB, MySQL cannot read a range of a descending index backwards.
		if l.db.server == mysql.server && mixed(terms) {
			return
		}
		l.seeks("back from 10%", *l.page(early, 1).PageInfo.PreviousCursor, most)
		l.seeks("back from 90%", *l.page(deep, 1).PageInfo.PreviousCursor, most)
	})
}
