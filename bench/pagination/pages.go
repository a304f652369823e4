package main

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/larder/larder/keyset"
)

type item struct {
	ID        int64
	CreatedAt time.Time
	Status    int64
	Score     sql.NullInt64
	Title     string
}

func scanItem(row keyset.Row) (it item, err error) {
	err = row.Scan(&it.ID, &it.CreatedAt, &it.Status, &it.Score, &it.Title)
	return it, err
}

type pageResult struct {
	database     string
	order        order
	second, deep time.Duration // Fetch
	best         time.Duration // the fastest hand-written query for the deep page
	bestName     string
	offset, or   time.Duration
	cursorLength int
}

func (db database) measure(o order) pageResult {
	defer db.index(o)()
	depth := *tableRows * 9 / 10
	list := must(keyset.New(codec, "bench", db.dialect, o.columns()...)).WithLimits(pageSize, depth)
	fetch := func(token string, limit int) keyset.Page[item] {
		return must(keyset.Fetch(context.Background(), db, list, keyset.Request{Cursor: token, Limit: limit}, scanItem, selectAll))
	}
	second := *fetch("", pageSize).PageInfo.NextCursor
	before := fetch("", depth)
	deep, boundary := *before.PageInfo.NextCursor, before.Items[depth-1].ID
	want := fetch(deep, pageSize).Items

	// contender also checks that the query returns the page that Fetch does.
	contender := func(query string, args ...any) func() {
		return func() {
			if got := db.query(query, args); !slices.EqualFunc(got, want, func(a, b item) bool { return a.ID == b.ID }) {
				panic(fmt.Sprintf("%s disagrees with Fetch on %s", query, db.name))
			}
		}
	}
	result := pageResult{database: db.name, order: o, cursorLength: len(deep)}
	result.offset = medians(contender(fmt.Sprint(selectAll, db.fullOrderBy(o), " LIMIT ", pageSize+1, " OFFSET ", depth)))[0]

	contenders := []func(){func() { fetch(second, pageSize) }, func() { fetch(deep, pageSize) }}
	var names []string
	lead := db.storedValue(o.lead, boundary)
	for name, form := range db.handWritten(o, lead == nil) {
		query, args := db.bind(form, lead, boundary)
		run := contender(query, args...)
		// A form that scans would empty the caches under the others.
		scans := min(timeOnce(run), timeOnce(run)) > 10*timeOnce(contenders[1])
		if !scans {
			names, contenders = append(names, name), append(contenders, run)
		}
		if name == plainOR {
			result.or = medians(run)[0]
		}
	}
	times := medians(contenders...)
	result.second, result.deep = times[0], times[1]
	if len(names) == 0 {
		panic("no hand-written query seeks on " + db.name + " for " + o.name)
	}
	result.best = slices.Min(times[2:])
	result.bestName = names[slices.Index(times[2:], result.best)]
	return result
}

// query reads a page and the extra row that tells whether there is more.
func (db database) query(query string, args []any) []item {
	rows := must(db.Query(query, args...))
	defer rows.Close()
	items := make([]item, 0, pageSize+1)
	for rows.Next() {
		items = append(items, must(scanItem(rows)))
	}
	check(rows.Err())
	return items[:min(len(items), pageSize)]
}

// storedValue returns a row's column in a form that compares equal to it.
func (db database) storedValue(column string, id int64) (value any) {
	if db.dialect == keyset.SQLite {
		column = "+" + column // the text of a time, not the driver's reading of it
	}
	check(db.QueryRow(fmt.Sprint("SELECT ", column, " FROM t WHERE id = ", id)).Scan(&value))
	return value
}
