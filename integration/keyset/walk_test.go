package keyset_test

import (
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/larder/larder/keyset"
)

func wantItems(t *testing.T, page keyset.Page[int64], want ...int64) {
	t.Helper()
	if !slices.Equal(page.Items, want) {
		t.Fatalf("got %v, want %v", page.Items, want)
	}
}

func TestWalkGoesOnWhenTheBoundaryRowIsDeletedOrChanged(t *testing.T) {
	onEach(t, alsoThroughBuild(databases...), func(t *testing.T, db database) {
		db.fill("VARCHAR(9)", "'1'", "'1'", "'1'", "'2'", "'2'")
		l := db.table(keyset.Asc("v"), byID)
		first := l.page("", 2)
		for _, change := range []string{"UPDATE t SET v = '0' WHERE id = 2", "UPDATE t SET v = '3' WHERE id = 2", "DELETE FROM t WHERE id = 2"} {
			db.exec(change)
			wantItems(t, l.page(*first.PageInfo.NextCursor, 2), 3, 4)
		}
	})
}

func TestEmptyPageLeadsBackToTheRowsThatRemain(t *testing.T) {
	onEach(t, alsoThroughBuild(databases...), func(t *testing.T, db database) {
		db.fill("DOUBLE PRECISION", "1", "1", "1", "2", "2")
		l := db.table(keyset.Asc("v"), byID)
		first := l.page("", 2)
		db.exec("DELETE FROM t WHERE id > 2")
		empty := l.page(*first.PageInfo.NextCursor, 2)
		if len(empty.Items) != 0 || empty.PageInfo.HasMore {
			t.Fatalf("got %+v, want an empty last page", empty)
		}
		wantItems(t, l.page(*empty.PageInfo.PreviousCursor, 2), 1, 2)

		db.fill("DOUBLE PRECISION", "1", "1", "1", "2", "2")
		second := l.page(*first.PageInfo.NextCursor, 2)
		db.exec("DELETE FROM t WHERE id <= 2")
		empty = l.page(*second.PageInfo.PreviousCursor, 2)
		if len(empty.Items) != 0 || empty.PageInfo.PreviousCursor != nil {
			t.Fatalf("got %+v, want an empty first page", empty)
		}
		wantItems(t, l.page(*empty.PageInfo.NextCursor, 2), 3, 4)

		db.exec("DELETE FROM t")
		if page := l.page("", 2); len(page.Items) != 0 || page.PageInfo != (keyset.PageInfo{}) {
			t.Fatalf("got %+v from an empty table", page)
		}
	})
}

func TestLimitIsRefusedDefaultedOrClamped(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db database) {
		db.fill("INT", slices.Repeat([]string{"0"}, 120)...)
		l := db.table(byID)
		if _, err := l.fetch("", -1); !errors.Is(err, keyset.ErrInvalidLimit) {
			t.Errorf("limit -1: got %v", err)
		}
		standard := l.list
		for _, c := range []struct {
			list        *keyset.List
			limit, want int
		}{
			{standard.WithLimits(3, 7), 0, 3},
			{standard.WithLimits(3, 7), 8, 7},
			{standard.WithLimits(3, math.MaxInt), math.MaxInt, 120},
			{standard, 0, 20},
			{standard, math.MaxInt, 100},
		} {
			l.list = c.list
			if got := len(l.page("", c.limit).Items); got != c.want {
				t.Errorf("limit %d: got %d rows, want %d", c.limit, got, c.want)
			}
		}
		l.list = standard.WithLimits(5, 0)
		l.refuses(1, "WithLimits(5, 0)")
	})
}

func TestAllLetsTheLoopWriteInTheSameTransaction(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db database) {
		db.fill("INT", "1", "2", "3", "4", "5")
		tx := must(db.Begin())
		var got []int64
		for id, err := range keyset.All(ctx, tx, db.list(byID).WithLimits(2, 2), scanID(1), db.sql("SELECT id FROM t WHERE v > ?"), keyset.Unbound(0)) {
			got = append(got, must(id, err))
			must(tx.Exec(fmt.Sprint("DELETE FROM t WHERE id = ", id)))
		}
		if err := tx.Commit(); err != nil || !slices.Equal(got, []int64{1, 2, 3, 4, 5}) {
			t.Errorf("got %v, %v", got, err)
		}
	})
}

func TestAllInASnapshotIgnoresRowsThatMove(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db database) {
		if db.dialect == keyset.SQLite {
			db.exec("PRAGMA journal_mode = WAL")
		}
		db.fill("INT", "1", "2", "3", "4", "5")
		tx := must(db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}))
		var got []int64
		for id, err := range keyset.All(ctx, tx, db.list(keyset.Asc("v"), byID).WithLimits(2, 2), scanID(2), "SELECT id, v FROM t") {
			got = append(got, must(id, err))
			db.exec("UPDATE t SET v = 6 - v")
		}
		if err := tx.Commit(); err != nil || !slices.Equal(got, []int64{1, 2, 3, 4, 5}) {
			t.Errorf("got %v, %v", got, err)
		}
	})
}

func TestAllStopsAtBreakAndYieldsAnErrorLast(t *testing.T) {
	db := open(t, sqlite)
	db.fill("INT", "1", "2", "3")
	all := keyset.All(ctx, db, db.list(byID).WithLimits(2, 2), scanID(1), "SELECT id FROM t")
	for id, err := range all {
		must(id, err)
		break
	}
	var results []string
	for id, err := range all {
		results = append(results, fmt.Sprint(id, err != nil))
		db.exec("DROP TABLE IF EXISTS t")
	}
	if want := []string{"1 false", "2 false", "0 true"}; !slices.Equal(results, want) {
		t.Errorf("got %q, want %q", results, want)
	}
}

func TestBackwardWithNoCursorIsTheLastPage(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db database) {
		db.fill("INT", "5", "4", "3", "2", "1")
		l := db.table(keyset.Asc("v"), byID)
		last := must(l.request(keyset.Request{Backward: true, Limit: 2}))
		wantItems(t, last, 2, 1)
		if last.PageInfo.HasMore || last.PageInfo.NextCursor != nil || last.Cursors != nil {
			t.Errorf("got %+v", last)
		}
		middle := l.page(*last.PageInfo.PreviousCursor, 2)
		wantItems(t, middle, 4, 3)
		wantItems(t, must(l.request(keyset.Request{Cursor: *middle.PageInfo.NextCursor, Backward: true})), 2, 1)
	})
}

func TestRowCursorLeadsToTheRowsOnEitherSide(t *testing.T) {
	onEach(t, alsoThroughBuild(databases...), func(t *testing.T, db database) {
		db.fill("VARCHAR(9)", "'b'", "NULL", "'a'", "'b'", "NULL")
		l := db.table(keyset.Desc("v").NullsLast(), byID)
		all := []int64{1, 4, 3, 2, 5}
		for _, backward := range []bool{false, true} {
			page := must(l.request(keyset.Request{RowCursors: true, Backward: backward}))
			if len(page.Cursors) != len(all) {
				t.Fatalf("got %d cursors", len(page.Cursors))
			}
			for i, token := range page.Cursors {
				wantItems(t, must(l.request(keyset.Request{Cursor: token})), all[i+1:]...)
				before := must(l.request(keyset.Request{Cursor: token, Backward: true}))
				wantItems(t, before, all[:i]...)
				wantItems(t, l.page(*before.PageInfo.NextCursor, 0), all[i:]...)
			}
		}
	})
}

func TestWalkTakesRowsThatDoNotTellTheirColumns(t *testing.T) {
	onEach(t, []setup{postgres, sqlite}, func(t *testing.T, db database) {
		db.fill("TEXT", "'c'", "'a'", "'b'")
		run := func(q *keyset.Query, collect func(keyset.Rows) error) error {
			rows := must(db.Query(q.SQL, q.Args...))
			defer rows.Close()
			return collect(bareRows{rows})
		}
		var got []int64
		for id, err := range keyset.Walk(db.list(keyset.Asc("v"), byID).WithLimits(1, 1), run, scanID(2), "SELECT id, v FROM t") {
			got = append(got, must(id, err))
		}
		if !slices.Equal(got, []int64{2, 3, 1}) {
			t.Errorf("got %v", got)
		}
	})
}

func TestRowCursorsRefuseATieInsideThePage(t *testing.T) {
	db := open(t, sqlite)
	db.fill("INT", "1", "2", "2", "3")
	_, err := db.table(keyset.Asc("v").Unique()).request(keyset.Request{RowCursors: true})
	wantError(t, err, `"v"`, "Unique")
}
