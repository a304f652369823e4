package keyset

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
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
		if w.firstPage() || (mayNeedText(w.key[i]) && !w.staysNull(i)) {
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
func postgresValue(buffer []byte, src, text any) (value, error) {
	if text != nil {
		v, err := valueOf(buffer, text)
		v.kind, v.literal = kindText, true
		return v, err
	}
	if t, ok := src.(time.Time); ok {
		return value{kind: kindTime, data: appendPostgresTime(buffer, t)}, nil
	}
	v, err := valueOf(buffer, src)
	if v.kind == kindBytes && isUUIDOrInfinity(v.data) {
		// lib/pq returns these as the bytes of their text, and with
		// binary_parameters would send those back as the binary form.
		v.kind = kindText
	}
	return v, err
}

// explainUnreadableText adds a remedy to the errors that PostgreSQL gives when
// it cannot compare a column with text that stands for one of its values.
func (r *pageRequest) explainUnreadableText(err error) error {
	const notSupported, noOperator, invalidText = "0A000", "42883", "22P02"
	var failure interface{ SQLState() string }
	if !errors.As(err, &failure) || !slices.Contains([]string{notSupported, noOperator, invalidText}, failure.SQLState()) {
		return err
	}
	var suspects []string
	for i, v := range r.from.key {
		if v.kind == kindText || v.kind == kindDigest {
			suspects = append(suspects, r.list.order[i].name)
		}
	}
	if suspects == nil {
		return err
	}
	return fmt.Errorf("%w; if one of the sort columns %q is a composite, a domain over an enum or a reg type, "+
		"sort by its fields or by a cast to its base type", err, suspects)
}

func isUUIDOrInfinity(text []byte) bool {
	_, isUUID := parseUUID(text)
	return isUUID || string(text) == "infinity" || string(text) == "-infinity"
}

// appendPostgresTime writes t for a timestamptz, which reads the instant, and for
// a timestamp or date, which read the wall clock. Neither involves a Go zone.
// Each row cursor needs this, and time's layouts take several times as long.
func appendPostgresTime(b []byte, t time.Time) []byte {
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	era := ""
	if year < 1 {
		year, era = 1-year, " BC"
	}
	b = slices.Grow(b, len("2006-01-02 15:04:05.999999-07"))
	if year > 9999 {
		b = strconv.AppendInt(b, int64(year/10_000), 10)
	}
	b = appendTwoDigits(appendTwoDigits(b, year/100), year)
	b = appendTwoDigits(append(b, '-'), int(month))
	b = appendTwoDigits(append(b, '-'), day)
	b = appendTwoDigits(append(b, ' '), hour)
	b = appendTwoDigits(append(b, ':'), minute)
	b = appendTwoDigits(append(b, ':'), second)
	if micros := t.Nanosecond() / 1000; micros > 0 {
		b = appendTwoDigits(append(b, '.'), micros/10_000)
		b = bytes.TrimRight(appendTwoDigits(appendTwoDigits(b, micros/100), micros), "0")
	}
	_, offset := t.Zone()
	sign := byte('+')
	if offset < 0 {
		sign, offset = '-', -offset
	}
	b = appendTwoDigits(append(b, sign), offset/3600)
	if offset%3600 != 0 {
		b = appendTwoDigits(append(b, ':'), offset/60%60)
		b = appendTwoDigits(append(b, ':'), offset%60)
	}
	return append(b, era...)
}

// appendTwoDigits appends the last two digits of n.
func appendTwoDigits(b []byte, n int) []byte {
	return append(b, '0'+byte(uint(n)/10%10), '0'+byte(uint(n)%10))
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
	return w.fromSubquery(sorted) + where(and(w.inSpans(spans), w.hasNotMoved())) + w.limitClause()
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
	return strings.Join(forbiddenNulls, " OR ") +
		" OR (SELECT true FROM (" + w.source.body + ") AS unlocked WHERE " + strings.Join(same, " AND ") + " LIMIT 1)"
}
