// Command pagination measures keyset and cursor against their targets and
// prints Markdown tables. It starts its own PostgreSQL and MariaDB or MySQL.
package main

import (
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/larder/larder/cursor"
	"github.com/larder/larder/internal/testdb"
)

var (
	tableRows = flag.Int("rows", 1_000_000, "rows in each table, at most 1,000,000")
	duration  = flag.Duration("duration", time.Second, "time for each comparison")
)

const pageSize = 50

var codec = must(cursor.New(make([]byte, 32), cursor.Options{}))

func main() {
	flag.Parse()
	defer testdb.StopAll()

	var results []pageResult
	var versions []string
	for _, e := range engines {
		log.Printf("filling %s", e.dialect)
		db := e.open()
		versions = append(versions, db.name)
		for _, o := range orders {
			results = append(results, db.measure(o))
		}
		db.Close()
	}

	fmt.Printf("%d rows, pages of %d, on %q. Times are medians.\n", *tableRows, pageSize, versions)
	printDepth(results)
	printOverhead(results)
	printCursors(results)
}

// must panics, so that main's deferred call still stops the servers.
func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
