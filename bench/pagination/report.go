package main

import (
	"fmt"
	"strings"
	"time"
)

func printDepth(results []pageResult) {
	heading("A page at 90% depth, against the second page",
		"Database", "Order", "OFFSET", "Plain OR", "Fetch, second page", "Fetch, at 90%", "Ratio", "Target")
	for _, r := range results {
		slowdown := ratio(r.deep, r.second)
		row(r.database, r.order.name, micros(r.offset), micros(r.or), micros(r.second), micros(r.deep),
			factor(slowdown), verdict("at most 1.5x", slowdown <= 1.5))
	}
}

func printOverhead(results []pageResult) {
	heading("Fetch with its cursors, against the best hand-written query without any",
		"Database", "Order", "Best form", "Hand-written", "Fetch", "Ratio", "Target")
	for _, r := range results {
		overhead := ratio(r.deep, r.best)
		row(r.database, r.order.name, r.bestName, micros(r.best), micros(r.deep), factor(overhead), verdict("at most 1.25x", overhead <= 1.25))
	}
}

func printCursors(results []pageResult) {
	heading("Cursors", "Measure", "Larder", "securecookie", "Ratio", "Target")
	ours, theirs := roundTrips()
	speedup := ratio(theirs, ours)
	row("Encode plus decode", micros(ours), micros(theirs), factor(speedup), verdict("at least 2.5x", speedup >= 2.5))
	for _, r := range results {
		if r.order.lead == "created_at" {
			row("(time, id) cursor on "+r.database, fmt.Sprint(r.cursorLength, " characters"), "", "", verdict("at most 100", r.cursorLength <= 100))
		}
	}
}

func heading(title string, columns ...string) {
	fmt.Printf("\n### %s\n\n", title)
	row(columns...)
	fmt.Println(strings.Repeat("|---", len(columns)) + "|")
}

func row(cells ...string) { fmt.Println("|", strings.Join(cells, " | "), "|") }

func micros(d time.Duration) string { return fmt.Sprintf("%.1f µs", d.Seconds()*1e6) }

func factor(f float64) string { return fmt.Sprintf("%.2fx", f) }

func verdict(target string, met bool) string {
	if met {
		return target + ": met"
	}
	return target + ": **missed**"
}
