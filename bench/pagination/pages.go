package pagination

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/larder/larder/bench/internal/measure"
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
	second, deep measure.Nanos // Fetch
	best         measure.Nanos // the fastest hand-written query for the deep page
	offset, or   measure.Nanos
	rowCursor    measure.Nanos // for one row; timed for the first order only
	cursorLength int
}

func (db database) timeOrder(o order) pageResult {
	defer db.index(o)()
	list := measure.Must(keyset.New(codec, "bench", db.dialect, o.columns()...)).WithLimits(pageSize, depth)
	fetch := func(token string, limit int) keyset.Page[item] {
		return measure.Must(keyset.Fetch(context.Background(), db, list, keyset.Request{Cursor: token, Limit: limit}, keyset.Struct[item], selectAll))
	}
	second := *fetch("", pageSize).PageInfo.NextCursor
	before := fetch("", depth)
	deep, boundary := *before.PageInfo.NextCursor, before.Items[depth-1].ID
	want := fetch(deep, pageSize).Items

	// contender also checks that the query returns the page that Fetch does.
	contender := func(query string, args ...any) measure.Loop {
		return measure.Each(func(int) {
			if got := db.query(query, args); !slices.EqualFunc(got, want, func(a, b item) bool { return a.ID == b.ID }) {
				panic(fmt.Sprintf("%s disagrees with Fetch on %s", query, db.name))
			}
		})
	}
	result := pageResult{database: db.name, order: o, cursorLength: len(deep)}
	result.offset = once(contender(fmt.Sprint(selectAll, db.fullOrderBy(o), " LIMIT ", pageSize+1, " OFFSET ", depth)))

	contenders := []measure.Loop{measure.Each(func(int) { fetch(second, pageSize) }), measure.Each(func(int) { fetch(deep, pageSize) })}
	lead := db.storedValue(o.lead, boundary)
	for name, form := range db.handWritten(o, lead == nil) {
		query, args := db.bind(form, lead, boundary)
		run := contender(query, args...)
		// A form that scans would empty the caches under the others.
		took := once(run)
		if took < 10*once(contenders[1]) {
			contenders = append(contenders, run)
		}
		if name == plainOR {
			result.or = took
		}
	}
	times := measure.Compare(1, contenders...)
	result.second, result.deep, result.best = times[0], times[1], slices.Min(times[2:])
	if o == orders[0] {
		result.rowCursor = db.timeRowCursor(list, second)
	}
	return result
}

// timeRowCursor returns what a row's cursor adds to a page.
func (db database) timeRowCursor(list *keyset.List, token string) measure.Nanos {
	const rows = 100
	contender := func(rowCursors bool) func() measure.Nanos {
		r := keyset.Request{Cursor: token, Limit: rows, RowCursors: rowCursors}
		loop := measure.Each(func(int) {
			page := measure.Must(keyset.Fetch(context.Background(), db, list, r, keyset.Struct[item], selectAll))
			measure.Expect(rowCursors == (len(page.Cursors) == rows))
		})
		return func() measure.Nanos { return measure.Time(loop, 1, 6) }
	}
	// The difference is a small part of each time, so it takes many short turns to see it through the noise.
	times := measure.Alternate(151, contender(true), contender(false))
	return (times[0] - times[1]) / rows
}

// once is a median of few runs, for a query that may be slow.
func once(query measure.Loop) measure.Nanos {
	times := make([]measure.Nanos, 5)
	for i := range times {
		start := time.Now()
		query(0, 1)
		times[i] = measure.Since(start)
	}
	return measure.Quantile(times, 0.5)
}

// query reads a page and the extra row that tells whether there is more.
func (db database) query(query string, args []any) []item {
	rows := measure.Must(db.Query(query, args...))
	defer rows.Close()
	items := make([]item, 0, pageSize+1)
	for rows.Next() {
		items = append(items, measure.Must(scanItem(rows)))
	}
	measure.Check(rows.Err())
	return items[:min(len(items), pageSize)]
}

// storedValue returns a row's column in a form that compares equal to it.
func (db database) storedValue(column string, id int64) (value any) {
	if db.dialect == keyset.SQLite {
		column = "+" + column // the text of a time, not the driver's reading of it
	}
	measure.Check(db.QueryRow(fmt.Sprint("SELECT ", column, " FROM t WHERE id = ", id)).Scan(&value))
	return value
}
