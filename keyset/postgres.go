package keyset

import (
	"bytes"
	"fmt"
	"strings"
	"time"
)

// Drivers agree on a few of PostgreSQL's types. For the rest they return text,
// bytes of text, the binary form or a time.Time, by driver and by mode, and not
// all of those can be sent back. The server's own text always can. So beside a
// sort value whose type may be one of the rest, a statement selects its text.

// postgresText is NULL if column has a type that drivers agree on, and its text
// otherwise. COALESCE reduces a domain to its base type.
func postgresText(column string) string {
	const agreed = "'{int8,int4,timestamptz,timestamp,text,varchar,uuid,date,float8,float4,int2,bytea}'::regtype[]"
	return "CASE WHEN pg_typeof(COALESCE(" + column + ", NULL)) <> ALL (" + agreed + ") THEN " + column + "::text END"
}

// addTextColumns adds a text column for each sort column, unless the cursor's
// value shows that its type needs none.
func (w *sqlWriter) addTextColumns() {
	st := &w.result
	st.texts = make([]int, len(w.order))
	for i := range w.order {
		if w.firstPage() || mayNeedText(w.key[i]) && !w.staysNull(i) {
			st.texts[i] = st.cells
			st.cells++
		}
	}
}

func mayNeedText(v value) bool {
	switch v.kind {
	case kindInt, kindFloat, kindTime:
		return false
	case kindText:
		return v.variant() != variantUUID
	default:
		return true
	}
}

// postgresValue converts what a driver returned for a sort column and its text.
func postgresValue(src, text any) (value, error) {
	if text != nil {
		v, err := valueOf(text)
		v.kind, v.literal = kindText, true
		return v, err
	}
	if t, ok := src.(time.Time); ok {
		return value{kind: kindTime, data: postgresTime(t)}, nil
	}
	v, err := valueOf(src)
	if v.kind == kindBytes && isUUIDOrInfinity(v.data) {
		// lib/pq returns these as the bytes of their text, and with
		// binary_parameters would send those back as the binary form.
		v.kind = kindText
	}
	return v, err
}

func isUUIDOrInfinity(text []byte) bool {
	_, isUUID := parseUUID(text)
	return isUUID || string(text) == "infinity" || string(text) == "-infinity"
}

// postgresTime writes t for a timestamptz, which reads the instant, and for a
// timestamp or date, which read the wall clock. Neither involves a Go zone.
func postgresTime(t time.Time) []byte {
	text := make([]byte, 0, 32)
	year := t.Year()
	_, offset := t.Zone()
	isUsual := 1 <= year && year <= 9999 && offset%3600 == 0 && t.Nanosecond()%1000 == 0
	if isUsual {
		// The same text as below, by way of the one layout that Go writes quickly.
		text = t.AppendFormat(text, time.RFC3339Nano)
		text[len("2006-01-02")] = ' '
		if offset == 0 {
			return append(text[:len(text)-len("Z")], "+00"...)
		}
		return text[:len(text)-len(":00")]
	}
	era := ""
	if year < 1 {
		year, era = 1-year, " BC"
	}
	text = t.AppendFormat(fmt.Appendf(text, "%04d", year), "-01-02 15:04:05.999999-07:00:00")
	return append(bytes.TrimSuffix(text, []byte(":00:00")), era...)
}

// postgresTieAsRange is tie for the column before a range.
//
// Given =, the planner may walk the primary key and filter, which is a full scan
// when the two columns are correlated. Given BETWEEN, it guesses that few rows
// match, finds a prepared statement's general plan dear, and plans every page
// anew. So one bound is a row value, which the index takes as a plain bound.
func (w *sqlWriter) postgresTieAsRange(i int) string {
	return w.column(i) + " >= " + w.operand(i) + " AND (" + w.column(i) + ", 0) <= (" + w.operand(i) + ", 0)"
}

// postgresLockingBranch is a branch of a query that ends in FOR UPDATE or the
// like. PostgreSQL locks each row as it leaves that SELECT, so an ORDER BY
// outside would first lock them all. With the ORDER BY inside, the planner
// pushes the WHERE in as well, and the LIMIT stops the locking.
func (w *sqlWriter) postgresLockingBranch(spans []span) string {
	sorted := w.source.body + w.orderByIn("", w.order) + " " + w.source.lock
	where := " WHERE "
	if spans != nil {
		where = w.where(spans) + " AND " // A branch has one span, so this has no OR.
	}
	return w.fromSubquery(sorted) + where + w.hasNotMoved() + w.limitClause()
}

// hasNotMoved is a condition that a locked row has the sort values that it was
// sorted by. A row that is updated while the statement waits for its lock comes
// with its new values, in its old place, and a cursor made of those would skip
// the rows in between. An unlocked read still sees the old values.
func (w *sqlWriter) hasNotMoved() string {
	var same, forbiddenNulls []string
	for i, c := range w.order {
		operator := " = "
		if c.nullable {
			operator = " IS NOT DISTINCT FROM "
		} else {
			forbiddenNulls = append(forbiddenNulls, w.nullTest(i)) // They must stay, to be reported.
		}
		same = append(same, "unlocked."+w.dialect.quote(c.name)+operator+w.column(i))
	}
	// The planner could turn an EXISTS into a join, which would lock every row.
	return "(" + strings.Join(forbiddenNulls, " OR ") +
		" OR (SELECT true FROM (" + w.source.body + ") AS unlocked WHERE " + strings.Join(same, " AND ") + " LIMIT 1))"
}
