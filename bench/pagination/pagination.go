// Package pagination measures keyset and cursor. It starts its own PostgreSQL
// and MariaDB or MySQL.
package pagination

import (
	"fmt"

	"github.com/larder/larder/bench/internal/measure"
	"github.com/larder/larder/internal/testdb"
)

const tableRows, pageSize = 1_000_000, 50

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

	measure.Table("A page of 50 at 90% depth in 1,000,000 rows",
		"Database", "Order", "OFFSET", "Plain OR", "`Fetch`", "Over the second page", "Target", "Best hand-written", "Over that", "Target")
	longest := 0
	for _, r := range results {
		depth, overhead := measure.Over(r.deep, r.second), measure.Over(r.deep, r.best)
		measure.Row(r.database, r.order.name, r.offset, r.or, r.deep, depth, depth.AtMost(1.5), r.best, overhead, overhead.AtMost(1.25))
		if r.order.lead == "created_at" {
			longest = max(longest, r.cursorLength)
		}
	}
	fmt.Printf("\nA (time, id) cursor has up to %d characters; the target is %s.\n", longest, measure.Verdict("at most 100", longest <= 100))
}
