package keyset

import (
	"fmt"
	"reflect"
)

// Row is the current row. Scan takes one destination for each column of the
// user's query.
type Row interface{ Scan(dest ...any) error }

// Rows is the result of a Query, such as *sql.Rows or pgx.Rows. For [Struct] it
// also needs the Columns method of the one or the FieldDescriptions method of
// the other.
type Rows interface {
	Row
	Next() bool
	Err() error
}

// keyedRow is the Row that scan functions see. It takes the sort values out of
// the hidden columns, so a cursor never depends on the user's own types.
type keyedRow struct {
	rows    Rows
	query   *Query
	list    *List
	hidden  []cell // as of the last scan; the sort values come first
	dest    []any  // the user's destinations, then the hidden cells
	scanned bool   // Scan has succeeded on the current row

	mapper any // what Struct keeps from row to row

	// These are for MySQL only.
	kinds         []kind // what each sort value's text stands for
	previousSizes []int  // of the sort values of the previous item, or of the cursor
}

func newKeyedRow(q *Query, rows Rows) *keyedRow {
	r := &keyedRow{rows: rows, query: q, list: q.request.list, hidden: make([]cell, q.statement.hidden)}
	if r.list.dialect == MySQL {
		r.previousSizes = make([]int, len(r.list.order))
		for i, v := range q.request.from.key {
			r.previousSizes[i] = len(v.data)
			if v.isExcerpt() {
				r.previousSizes[i] = maxSortLength // The whole may be of any size.
			}
		}
	}
	return r
}

// next moves to the next row, reporting whether there is one.
func (r *keyedRow) next() (bool, error) {
	if r.scanned {
		for i := range r.previousSizes {
			r.previousSizes[i] = r.hidden[i].size()
		}
	}
	r.scanned = false
	if !r.rows.Next() {
		return false, r.rows.Err()
	}
	var err error
	if r.list.dialect == MySQL && r.kinds == nil {
		r.kinds, err = mysqlKinds(r.rows, r.list.order)
	}
	return err == nil, err
}

// Scan implements Row.
func (r *keyedRow) Scan(dest ...any) error {
	r.setWidth(len(dest))
	copy(r.dest, dest)
	if err := r.scan(); err != nil {
		return err
	}
	if err := r.checkNulls(); err != nil {
		return err
	}
	r.scanned = true
	return nil
}

// Columns returns the names of the user's columns.
func (r *keyedRow) Columns() ([]string, error) {
	all, err := columnNames(r.rows)
	if err != nil {
		return nil, err
	}
	if len(all) < len(r.hidden) {
		return nil, fmt.Errorf("keyset: the rows have only the columns %q, so they are not the Query's", all)
	}
	return all[:len(all)-len(r.hidden)], nil
}

// DriverRows returns the driver's own rows, and how many columns follow the
// user's in them. Packages keysetpgx and keysetgorm find it by its signature.
func (r *keyedRow) DriverRows() (rows Rows, hidden int) { return r.rows, len(r.hidden) }

// columnNames asks the rows of database/sql or of pgx for their columns.
// Reflection spares this package from importing pgx.
func columnNames(rows Row) ([]string, error) {
	if rows, ok := rows.(interface{ Columns() ([]string, error) }); ok {
		return rows.Columns()
	}
	method := reflect.ValueOf(rows).MethodByName("FieldDescriptions")
	if !method.IsValid() {
		return nil, fmt.Errorf("keyset: %T does not tell its columns; give it the Columns method of *sql.Rows", rows)
	}
	fields := method.Call(nil)[0]
	names := make([]string, fields.Len())
	for i := range names {
		names[i] = fmt.Sprintf("%s", fields.Index(i).FieldByName("Name"))
	}
	return names, nil
}

// setWidth makes room for that many of the user's destinations.
func (r *keyedRow) setWidth(columns int) {
	if len(r.dest) == columns+len(r.hidden) {
		return
	}
	r.dest = make([]any, columns, columns+len(r.hidden))
	for i := range r.hidden {
		r.dest = append(r.dest, &r.hidden[i])
	}
}

// scanHidden reads only the hidden columns. The width must have been set.
func (r *keyedRow) scanHidden() error {
	for i := range len(r.dest) - len(r.hidden) {
		r.dest[i] = discard{}
	}
	return r.scan()
}

func (r *keyedRow) scan() error {
	if err := r.rows.Scan(r.dest...); err != nil {
		return fmt.Errorf("keyset: scan into your %d destinations and %d added for the cursor: %w", len(r.dest)-len(r.hidden), len(r.hidden), err)
	}
	return nil
}

// checkNulls refuses a NULL in a sort column that was not declared nullable.
func (r *keyedRow) checkNulls() error {
	for i, c := range r.list.order {
		if r.hidden[i].src == nil && !c.nullable {
			return fmt.Errorf("keyset: sort column %q holds a NULL; declare it with NullsFirst or NullsLast, or filter the NULLs out", c.name)
		}
	}
	return nil
}

// checkSortLength returns an error if MySQL may have put this row and the one
// before it in the wrong order.
func (r *keyedRow) checkSortLength() error {
	care := r.query.precautions
	for i, previous := range r.previousSizes {
		size := r.hidden[i].size()
		if care.isOverlong(previous) && care.isOverlong(size) {
			return longerSortError(care, r.list.order[i].name, size)
		}
	}
	return nil
}

// key returns the sort values of the row that was scanned last.
func (r *keyedRow) key() ([]value, error) {
	if err := r.checkNulls(); err != nil {
		return nil, err
	}
	texts := r.query.statement.texts
	key := make([]value, len(r.list.order))
	for i := range key {
		var text any
		if texts != nil && texts[i] != 0 {
			text = r.hidden[texts[i]].value()
		}
		var err error
		key[i], err = r.convert(i, r.hidden[i].value(), text)
		if err != nil {
			return nil, err
		}
	}
	return key, nil
}

// convert turns what the driver returned for sort column i into a value.
func (r *keyedRow) convert(i int, src, text any) (v value, err error) {
	switch r.list.dialect {
	case Postgres:
		v, err = postgresValue(src, text)
	case MySQL:
		v, err = mysqlValue(src, r.kinds[i])
	default:
		v, err = valueOf(src)
	}
	if err != nil {
		return value{}, fmt.Errorf("keyset: sort column %q: %w", r.list.order[i].name, err)
	}
	return v, nil
}

// cell holds what the driver returned for a hidden column. Most rows need no
// cursor, so converting it is left to key.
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

// size returns the length in bytes of a value that arrived as text or bytes.
func (c *cell) size() int {
	switch src := c.src.(type) {
	case []byte:
		return len(src)
	case string:
		return len(src)
	default:
		return 0
	}
}

// discard is a destination that ignores its column.
type discard struct{}

// Scan implements sql.Scanner.
func (discard) Scan(any) error { return nil }
