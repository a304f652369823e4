package keysetpgx

import (
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/larder/larder/keyset"
)

// RowTo makes a scan function of one of pgx's, such as
// pgx.RowToStructByName[Order]. The function f sees only the query's own columns.
func RowTo[T any](f pgx.RowToFunc[T]) func(keyset.Row) (T, error) {
	return func(row keyset.Row) (T, error) {
		visible, err := newVisibleRow(row)
		if err != nil {
			var none T
			return none, err
		}
		item, err := f(visible)
		if err == nil && !visible.scanned {
			// f read the values without Scan, which keyset needs for the cursor.
			err = row.Scan(make([]any, visible.columns)...)
		}
		return item, err
	}
}

// visibleRow is the current row without the columns that keyset added.
type visibleRow struct {
	pgx.Rows
	row     keyset.Row
	columns int
	scanned bool
}

func newVisibleRow(row keyset.Row) (*visibleRow, error) {
	if keyed, ok := row.(interface{ DriverRows() (keyset.Rows, int) }); ok {
		driverRows, hidden := keyed.DriverRows()
		if rows, ok := driverRows.(pgx.Rows); ok {
			return &visibleRow{Rows: rows, row: row, columns: len(rows.FieldDescriptions()) - hidden}, nil
		}
	}
	return nil, errors.New("keysetpgx: RowTo needs the rows of native pgx; use keysetpgx.Fetch, or keyset.Struct with database/sql")
}

func (r *visibleRow) FieldDescriptions() []pgconn.FieldDescription {
	return r.Rows.FieldDescriptions()[:r.columns]
}

func (r *visibleRow) RawValues() [][]byte { return r.Rows.RawValues()[:r.columns] }

func (r *visibleRow) Values() ([]any, error) {
	values, err := r.Rows.Values()
	if err != nil {
		return nil, err
	}
	return values[:r.columns:r.columns], nil
}

func (r *visibleRow) Scan(dest ...any) error {
	if len(dest) == 1 {
		if scanner, ok := dest[0].(pgx.RowScanner); ok {
			return scanner.ScanRow(r)
		}
	}
	r.scanned = true
	return r.row.Scan(dest...)
}
