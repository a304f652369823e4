// Package pagination measures keyset and cursor. It starts its own PostgreSQL
// and MariaDB.
package pagination

import (
	"fmt"

	"github.com/larder/larder/bench/internal/measure"
	"github.com/larder/larder/integration/keyset/testdb"
)

const tableRows, pageSize = 200_000, 50

// depth is how many rows come before a deep page.
const depth = tableRows * 9 / 10

// Pages times pages of each order on each database.
func Pages() {
	defer testdb.StopAll()
	var results []pageResult
	for _, e := range engines {
		db := e.open()
		for _, o := range orders {
			results = append(results, db.timeOrder(o))
		}
		db.Close()
	}

	measure.Table("A page of 50 at 90% depth in 200,000 rows",
		"Database", "Order", "OFFSET", "Plain OR", "`Fetch` with `Struct`", "Over the second page", "Target", "Best hand-written", "Over that", "Target")
	longest := 0
	for _, r := range results {
		growth, overhead := measure.Over(r.deep, r.second), measure.Over(r.deep, r.best)
		measure.Row(r.database, r.order.name, r.offset, r.or, r.deep, growth, growth.AtMost(1.5), r.best, overhead, overhead.AtMost(1.3))
		if r.order.lead == "created_at" {
			longest = max(longest, r.cursorLength)
		}
	}
	fmt.Printf("\nA (time, id) cursor has up to %d characters; the target is %s.\n", longest, measure.Verdict("at most 100", longest <= 100))

	measure.Table("Row cursors on (time, id)", "Database", "For each row", "Target")
	for _, r := range results {
		if r.rowCursor != 0 {
			measure.Row(r.database, r.rowCursor, measure.Verdict("< 1 µs", r.rowCursor < 1000))
		}
	}
}
