package keyset

import (
	"errors"
	"fmt"
)

// Row is the current row. Scan takes one destination for each column of the
// user's query.
type Row interface{ Scan(dest ...any) error }

// Rows is the result of a Query, such as *sql.Rows or pgx.Rows.
type Rows interface {
	Row
	Next() bool
	Err() error
}

// keyedRow is the Row that scan functions see. It takes the sort values out of
// the hidden columns, so a cursor never depends on the user's own types.
type keyedRow struct {
	rows    Rows
	order   []Column
	dialect Dialect
	kinds   []kind // on MySQL, what each sort value's text stands for
	hidden  []cell // the sort values come first
	dest    []any
	scanned bool
}

func newKeyedRow(q *Query, rows Rows) *keyedRow {
	return &keyedRow{rows: rows, order: q.list.order, dialect: q.list.dialect, hidden: make([]cell, q.hidden)}
}

// next moves to the next row, reporting whether there is one.
func (r *keyedRow) next() (bool, error) {
	r.scanned = false
	if !r.rows.Next() {
		return false, r.rows.Err()
	}
	var err error
	if r.dialect == MySQL && r.kinds == nil {
		r.kinds, err = mysqlKinds(r.rows, r.order)
	}
	return err == nil, err
}

// Scan implements Row.
func (r *keyedRow) Scan(dest ...any) error {
	if len(r.dest) != len(dest)+len(r.hidden) {
		r.dest = make([]any, len(dest), len(dest)+len(r.hidden))
		for i := range r.hidden {
			r.dest = append(r.dest, &r.hidden[i])
		}
	}
	copy(r.dest, dest)
	return r.scan()
}

// skip reads only the sort values. It follows a Scan, which counted the columns.
func (r *keyedRow) skip() error {
	for i := range len(r.dest) - len(r.hidden) {
		r.dest[i] = discard{}
	}
	return r.scan()
}

type discard struct{}

// Scan implements sql.Scanner.
func (discard) Scan(any) error { return nil }

func (r *keyedRow) scan() error {
	if err := r.rows.Scan(r.dest...); err != nil {
		return fmt.Errorf("keyset: scan into your %d destinations and %d added for the cursor: %w", len(r.dest)-len(r.hidden), len(r.hidden), err)
	}
	for i, c := range r.order {
		if r.hidden[i].src == nil && !c.nullable {
			return fmt.Errorf("keyset: sort column %q holds a NULL; declare it with NullsFirst or NullsLast, or filter the NULLs out", c.name)
		}
	}
	r.scanned = true
	return nil
}

// key returns the sort values of the row that was scanned last.
func (r *keyedRow) key() ([]value, error) {
	key := make([]value, len(r.order))
	for i, c := range r.order {
		v, err := valueOf(r.hidden[i].value())
		switch {
		case v.kind == kindTime && r.dialect != Postgres:
			err = errors.New("the driver turned the stored value into a time.Time; turn that conversion off")
		case v.kind != kindNull && r.dialect == MySQL:
			v, err = mysqlValue(v.data, r.kinds[i])
		}
		if err != nil {
			return nil, fmt.Errorf("keyset: sort column %q: %w", c.name, err)
		}
		key[i] = v
	}
	return key, nil
}

// cell holds what the driver returned. Most rows are no boundary, so converting
// it is left to key.
type cell struct {
	src   any
	bytes []byte // a copy of src, if that is the driver's own buffer
}

// Scan implements sql.Scanner.
func (c *cell) Scan(src any) error {
	c.src = src
	if b, ok := src.([]byte); ok {
		c.bytes = append(c.bytes[:0], b...)
	}
	return nil
}

func (c *cell) value() any {
	if _, ok := c.src.([]byte); ok {
		return c.bytes
	}
	return c.src
}
