package keyset_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/larder/larder/keyset"
)

// The same tables on every run; -rapid.seed=0 draws new ones, and
// -rapid.checks sets how many.
var _, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "30")

// randomTable is t(id, a, b, c), with few distinct values so that ties abound.
type randomTable struct {
	listing
	t        *rapid.T
	nullable [3]bool
	ids      []int64 // every id ever used
	deleted  map[int64]bool
}

var randomValues = [3][]string{{"-1", "0", "7"}, {"''", "'a'", "'b'"}, {"0.1", "0.2"}}

func (r *randomTable) insert(n int) {
	var rows []string
	for range n {
		id := int64(rapid.IntRange(1, 30).Draw(r.t, "id")*1000 + len(r.ids))
		row := []string{fmt.Sprint(id)}
		for i, values := range randomValues {
			if r.nullable[i] {
				values = append([]string{"NULL"}, values...)
			}
			row = append(row, rapid.SampledFrom(values).Draw(r.t, "value"))
		}
		r.ids, rows = append(r.ids, id), append(rows, "("+strings.Join(row, ", ")+")")
	}
	r.db.exec("INSERT INTO t VALUES " + strings.Join(rows, ", "))
}

// walk follows cursors from page, changing the table between pages. It
// returns the last page, and the ids in the list's order.
func (r *randomTable) walk(page keyset.Page[int64], backward bool) (keyset.Page[int64], []int64) {
	seen := page.Items
	for {
		token := page.PageInfo.NextCursor
		if backward {
			token = page.PageInfo.PreviousCursor
		}
		if token == nil {
			return page, seen
		}
		if len(seen) > len(r.ids) {
			r.t.Fatalf("the walk does not end: %v", seen)
		}
		switch rapid.IntRange(0, 3).Draw(r.t, "change") {
		case 1:
			r.insert(1)
		case 2:
			id := rapid.SampledFrom(r.ids).Draw(r.t, "deleted")
			r.deleted[id] = true
			r.db.exec("DELETE FROM t WHERE id = ?", id)
		}
		page = r.page(*token, rapid.IntRange(1, 6).Draw(r.t, "limit"))
		if backward {
			seen = slices.Concat(page.Items, seen)
		} else {
			seen = slices.Concat(seen, page.Items)
		}
	}
}

// check expects seen to repeat nothing, and to hold in order the rows of before
// that were not deleted.
func (r *randomTable) check(before, seen []int64) {
	passing := func(id int64) bool { return r.deleted[id] || !slices.Contains(before, id) }
	want, got := slices.DeleteFunc(slices.Clone(before), passing), slices.DeleteFunc(slices.Clone(seen), passing)
	if !slices.Equal(got, want) || len(slices.Compact(slices.Sorted(slices.Values(seen)))) != len(seen) {
		r.t.Fatalf("saw %v, want each once of %v", seen, want)
	}
}

func TestRowsPresentThroughoutAppearOnceAndInOrder(t *testing.T) {
	onEach(t, alsoThroughBuild(databases...), func(t *testing.T, db database) {
		db.exec("CREATE TABLE t (id BIGINT PRIMARY KEY, a INT, b VARCHAR(9), c DOUBLE PRECISION)")
		db.exec("CREATE INDEX t_order ON t (a, b DESC, c, id)")
		rapid.Check(t, func(t *rapid.T) {
			db.t = t
			db.exec("DELETE FROM t")
			r := randomTable{t: t, deleted: map[int64]bool{}}
			var terms []term
			for _, i := range rapid.Permutation([]int{0, 1, 2}).Draw(t, "columns")[rapid.IntRange(0, 3).Draw(t, "unused"):] {
				nulls := rapid.SampledFrom([]string{"", "FIRST", "LAST"}).Draw(t, "nulls")
				r.nullable[i] = nulls != ""
				terms = append(terms, term{"abc"[i : i+1], rapid.Bool().Draw(t, "desc"), nulls})
			}
			order, orderBy := sortBy(append(terms, term{name: "id", desc: rapid.Bool().Draw(t, "desc")})...)
			r.listing = listing{db, db.list(order...), "SELECT * FROM t WHERE id > ?", []any{0}, 4}
			r.insert(30 - rapid.IntRange(0, 29).Draw(t, "fewer rows"))

			before := r.unpaged(orderBy)
			last, seen := r.walk(r.page("", rapid.IntRange(1, 6).Draw(t, "limit")), false)
			r.check(before, seen)

			before = r.unpaged(orderBy)
			_, seen = r.walk(last, true)
			r.check(before, seen)
		})
	})
}

// expressions returns ways to compute a sort value from v, a column of that type.
func expressions(columnType string) []string {
	all := []string{"v", "COALESCE(v, v)", "(SELECT v FROM %[1]s AS u WHERE u.id = t.id)", "CASE WHEN id %% 3 > 0 THEN v END", "LAG(v) OVER (ORDER BY id)"}
	if slices.Contains([]string{"DOUBLE PRECISION", "DOUBLE", "NUMERIC", "DECIMAL(40,20)"}, columnType) {
		all = append(all, "v / 3", "ABS(v)", "AVG(v) OVER (PARTITION BY id %% 2)")
	}
	if columnType == "TEXT" {
		all = append(all, "UPPER(v)", "LENGTH(v) / 7.0")
	}
	return all
}

func TestAnyTypeAndExpressionPagesOnEveryDriver(t *testing.T) {
	onEach(t, everyDriver(), func(t *testing.T, db database) {
		db.createTypes()
		values := closeValues(db.dialect)
		tables := 0
		rapid.Check(t, func(t *rapid.T) {
			db.t = t
			columnType := rapid.SampledFrom(slices.Sorted(maps.Keys(values))).Draw(t, "type")
			literal := rapid.SampledFrom(append(strings.Fields(values[columnType]), "NULL"))
			tables++
			table := db.newTable(tables, columnType, rapid.SliceOfN(literal, 4, 9).Draw(t, "values"))
			expression := rapid.SampledFrom(expressions(columnType)).Draw(t, "expression")
			order, orderBy := sortBy(rapid.SampledFrom(nullableTerms).Draw(t, "order"), term{name: "id", desc: rapid.Bool().Draw(t, "desc")})

			l := db.table(order...)
			l.query = fmt.Sprintf("SELECT * FROM (SELECT id, "+expression+" AS v FROM %[1]s AS t) AS computed", table)
			l.walksLike(orderBy, rapid.IntRange(1, 3).Draw(t, "limit"))
		})
	})
}
