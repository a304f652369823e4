package keysetgorm

import (
	"database/sql"
	"iter"
	"slices"

	"gorm.io/gorm"

	"github.com/larder/larder/keyset"
)

// scanner lets GORM scan the rows of a page into the statement's destination.
//
// Both keyset and gorm.Scan want to own the loop over the rows. So gorm.Scan
// runs as a coroutine: keyset hands a row to scan, which resumes gorm.Scan until
// that asks for the next row.
type scanner struct {
	db      *gorm.DB
	rows    *sql.Rows
	columns []string // without those that keyset added

	row     keyset.Row // the row that gorm.Scan has yet to take, or is scanning
	taken   bool
	scanErr error
	count   int

	resume func() (struct{}, bool) // nil until the first row
	stop   func()
	pause  func(struct{}) bool
}

// reset prepares for the rows of one statement.
func (s *scanner) reset(rows *sql.Rows) {
	*s = scanner{db: s.db, rows: rows}
	s.db.RowsAffected = 0
}

// scan is keyset's scan function. It returns the row's index in the destination.
func (s *scanner) scan(row keyset.Row) (int, error) {
	if s.resume == nil {
		columns, err := row.(interface{ Columns() ([]string, error) }).Columns()
		if err != nil {
			return 0, err
		}
		s.columns = slices.Clone(columns) // GORM may rename them in place.
		s.resume, s.stop = iter.Pull(func(pause func(struct{}) bool) {
			s.pause = pause
			gorm.Scan(s, s.db, 0)
		})
	}
	s.row, s.taken = row, false
	s.resume()
	s.count++
	return s.count - 1, s.scanErr
}

// finish tells gorm.Scan that there are no more rows, and waits for it to end.
func (s *scanner) finish() {
	if s.stop != nil {
		s.stop()
	}
}

// The remaining methods implement gorm.Rows.

func (s *scanner) Next() bool {
	if s.taken && !s.pause(struct{}{}) {
		return false
	}
	s.taken = true
	return true
}

// Scan keeps its error for keyset to return, so that it is reported only once.
func (s *scanner) Scan(dest ...any) error {
	s.scanErr = s.row.Scan(dest...)
	return nil
}

func (s *scanner) Columns() ([]string, error) { return s.columns, nil }

func (s *scanner) ColumnTypes() ([]*sql.ColumnType, error) {
	types, err := s.rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	return types[:len(s.columns)], nil
}

func (s *scanner) Err() error   { return nil }
func (s *scanner) Close() error { return nil }
