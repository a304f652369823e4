package keyset

import (
	"fmt"
	"reflect"
	"slices"
	"time"
)

// Row is the current row. Scan takes one destination for each column of the
// user's query.
type Row interface{ Scan(dest ...any) error }

// Rows is the result of a Query, such as *sql.Rows or pgx.Rows. [Struct] also
// needs the Columns method of the one or the FieldDescriptions method of the
// other, and without them [FetchWith] and [Walk] run two statements a page.
type Rows interface {
	Row
	Next() bool
	Err() error
}

// keyedRow is the Row that scan functions see. It keeps the hidden columns from
// them, and reads the sort values for itself, so that a cursor never depends on
// the user's own types.
//
// A sort value comes from a hidden copy of its column, or, where the statement
// says that it is read in place, from a second Scan of the user's column. That
// is done only for the rows that need it, which is much cheaper.
type keyedRow struct {
	rows  Rows
	query *Query
	list  *List

	cells   []cell // as of the last scan; see statement
	hidden  []any  // the cells that have a hidden column
	inPlace []int  // for each sort column that is read in place, the user's column; else -1
	dest    []any  // the user's destinations, then hidden
	keyDest []any  // destinations that fill only the cells

	wantKey bool // key will be called for the current row
	scanned bool // Scan has succeeded on the current row
	mapper  any  // what Struct keeps from row to row

	// These are for MySQL only.
	typeNames     []string // of the sort columns
	kinds         []kind   // what each sort value's text stands for
	previousSizes []int    // of the sort values of the previous item, or of the cursor

	collationsChecked bool
}

func newKeyedRow(q *Query, rows Rows) *keyedRow {
	r := &keyedRow{rows: rows, query: q, list: q.request.list, cells: make([]cell, q.statement.cells)}
	r.hidden = make([]any, 0, len(r.cells))
	for i := range r.cells {
		if !q.statement.readsInPlace(i) {
			r.hidden = append(r.hidden, &r.cells[i])
		}
	}
	if r.list.dialect == MySQL {
		r.previousSizes = cursorSizes(q.request)
	}
	return r
}

// next moves to the next row, reporting whether there is one.
func (r *keyedRow) next() (bool, error) {
	if r.scanned {
		for i := range r.previousSizes {
			r.previousSizes[i] = r.cells[i].size()
		}
	}
	r.scanned = false
	if !r.rows.Next() {
		return false, r.rows.Err()
	}
	return true, nil
}

// describe learns what it needs about the columns. Some drivers tell that only
// once there is a row.
func (r *keyedRow) describe() error {
	if r.list.dialect == MySQL {
		var err error
		r.typeNames, err = mysqlTypeNames(r.rows, r.list.order)
		if err != nil {
			return err
		}
		r.kinds, err = mysqlKinds(r.typeNames, r.list.order)
		if err != nil {
			return err
		}
	}
	if len(r.hidden) == len(r.cells) {
		return nil
	}
	columns, err := r.Columns()
	if err != nil {
		return r.query.needsCopies()
	}
	r.inPlace = make([]int, len(r.list.order))
	for i, c := range r.list.order {
		r.inPlace[i] = -1
		if !r.query.statement.readsInPlace(i) {
			continue
		}
		r.inPlace[i] = r.list.dialect.findColumn(columns, c.name)
		if r.inPlace[i] < 0 {
			return r.query.needsCopies()
		}
	}
	r.setWidth(len(columns))
	return nil
}

func (q *Query) needsCopies() error {
	care := q.precautions
	care.copyKeys = true
	return &retryError{with: care, reason: "the sort values cannot be read from the query's own columns"}
}

// setWidth records how many columns the user's query has.
func (r *keyedRow) setWidth(columns int) {
	r.dest = append(make([]any, columns, columns+len(r.hidden)), r.hidden...)
	r.keyDest = slices.Clone(r.dest)
	// pgx skips a nil destination, and would plan its scan anew for any other.
	if _, isPgx := r.rows.(interface{ RawValues() [][]byte }); !isPgx {
		for i := range columns {
			r.keyDest[i] = discard{}
		}
	}
	for i, column := range r.inPlace {
		if column >= 0 {
			r.keyDest[column] = &r.cells[i]
		}
	}
}

// Scan implements Row.
func (r *keyedRow) Scan(dest ...any) error {
	if r.dest == nil {
		r.setWidth(len(dest))
	}
	if columns := len(r.dest) - len(r.hidden); len(dest) != columns {
		return fmt.Errorf("keyset: scan into your %d destinations: the query has %d columns", len(dest), columns)
	}
	// This comes first, because no Scan may follow one into a sql.RawBytes.
	if r.inPlace != nil && (r.wantKey || r.query.statement.measuresRows || r.couldMissNull(dest)) {
		if err := r.scanCells(); err != nil {
			return err
		}
	}
	copy(r.dest, dest)
	if err := r.scan(r.dest); err != nil {
		return err
	}
	r.noteNilPointers(dest)
	if err := r.checkNulls(); err != nil {
		return err
	}
	r.scanned = true
	return nil
}

// couldMissNull reports whether dest may take a NULL that the list forbids,
// and show no sign of it.
func (r *keyedRow) couldMissNull(dest []any) bool {
	for i, column := range r.inPlace {
		if column < 0 || r.list.order[i].nullable {
			continue
		}
		switch dest[column].(type) {
		case *int64, *int32, *int, *uint64, *uint, *float64, *string, *time.Time:
			// A NULL fails the scan.
		default:
			if !isPointerToPointer(dest[column]) {
				return true
			}
		}
	}
	return false
}

// noteNilPointers finds the NULLs that were scanned into pointers, as GORM scans all columns.
func (r *keyedRow) noteNilPointers(dest []any) {
	for i, column := range r.inPlace {
		if column >= 0 && isPointerToPointer(dest[column]) {
			r.cells[i].isNull = reflect.ValueOf(dest[column]).Elem().IsNil()
		}
	}
}

func isPointerToPointer(dest any) bool {
	v := reflect.ValueOf(dest)
	return v.Kind() == reflect.Pointer && v.Elem().Kind() == reflect.Pointer
}

// scanCells reads only the cells. The width must have been set.
func (r *keyedRow) scanCells() error { return r.scan(r.keyDest) }

func (r *keyedRow) scan(dest []any) error {
	if err := r.rows.Scan(dest...); err != nil {
		return fmt.Errorf("keyset: scan into your %d destinations and %d added for the cursor: %w", len(dest)-len(r.hidden), len(r.hidden), err)
	}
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
// user's in them. Package keysetpgx finds it by its signature.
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
		names[i] = fields.Index(i).FieldByName("Name").String()
	}
	return names, nil
}
