package keyset

import (
	"errors"
	"fmt"
	"slices"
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
	kinds   []kind  // on MySQL, what each sort value's text stands for
	hidden  []value // the sort values come first
	dest    []any
	scanned bool
}

func newKeyedRow(q *Query, rows Rows) *keyedRow {
	return &keyedRow{rows: rows, order: q.list.order, dialect: q.list.dialect, hidden: make([]value, q.hidden)}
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
		return fmt.Errorf("keyset: scan %d columns of the query and %d added for the cursor: %w", len(r.dest)-len(r.hidden), len(r.hidden), err)
	}
	for i, c := range r.order {
		if err := r.settle(i); err != nil {
			return fmt.Errorf("keyset: sort column %q: %w", c.name, err)
		}
	}
	r.scanned = true
	return nil
}

// settle checks sort value i and gives it the kind it is to be bound as.
func (r *keyedRow) settle(i int) error {
	switch v := &r.hidden[i]; {
	case v.kind == kindNull && !r.order[i].nullable:
		return errors.New("holds a NULL; declare it with NullsFirst or NullsLast, or filter the NULLs out")
	case v.kind == kindConverted:
		return fmt.Errorf("the driver turned the stored value into a %s; turn that conversion off", v.data)
	case r.dialect == MySQL:
		return v.retype(r.kinds[i])
	case r.dialect == Postgres && v.kind == kindBytes:
		v.kind = kindText // some drivers return text as bytes
	}
	return nil
}

// key returns the current row's sort values, until the next scan.
func (r *keyedRow) key() []value { return r.hidden[:len(r.order)] }

// copyKey is key for values that outlive the next scan.
func (r *keyedRow) copyKey() []value {
	key := slices.Clone(r.key())
	for i, v := range key {
		key[i].data = slices.Clone(v.data)
	}
	return key
}
