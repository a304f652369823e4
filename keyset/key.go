package keyset

import (
	"fmt"
	"time"
)

// key returns the sort values of the row that was scanned last.
func (r *keyedRow) key() ([]value, error) { return r.keyIn(nil) }

// keyIn is key in the memory of an old key, unless that is nil.
func (r *keyedRow) keyIn(key []value) ([]value, error) {
	if err := r.checkNulls(); err != nil {
		return nil, err
	}
	st := r.query.statement
	if key == nil {
		key = make([]value, len(r.list.order))
	}
	for i := range key {
		src := r.cells[i].src
		if r.list.dialect != Postgres && st.readsInPlace(i) && mayBeConverted(src) {
			return nil, r.query.needsCopies()
		}
		var text any
		if st.texts != nil && st.texts[i] != 0 {
			text = r.cells[st.texts[i]].src
		}
		var err error
		key[i], err = r.convert(key[i].data[:0], i, src, text)
		if err != nil {
			return nil, err
		}
	}
	return key, nil
}

// mayBeConverted reports whether a MySQL or SQLite driver made src out of
// another value, because of the type that its column is declared with.
func mayBeConverted(src any) bool {
	switch src.(type) {
	case time.Time, bool:
		return true
	default:
		return false
	}
}

// convert turns what the driver returned for sort column i into a value, whose
// data it appends to the empty buffer.
func (r *keyedRow) convert(buffer []byte, i int, src, text any) (v value, err error) {
	switch r.list.dialect {
	case Postgres:
		v, err = postgresValue(buffer, src, text)
	case MySQL:
		v, err = mysqlValue(buffer, src, r.kinds[i])
	default:
		v, err = valueOf(buffer, src)
	}
	if err != nil {
		return value{}, fmt.Errorf("keyset: sort column %q: %w", r.list.order[i].name, err)
	}
	return v, nil
}

// checkNulls refuses a NULL in a sort column that was not declared nullable.
func (r *keyedRow) checkNulls() error {
	for i, c := range r.list.order {
		if r.cells[i].isNull && !c.nullable {
			return fmt.Errorf("keyset: sort column %q holds a NULL; declare it with NullsFirst or NullsLast, or filter the NULLs out", c.name)
		}
	}
	return nil
}

// cell holds what the driver returned for a column. Most rows need no cursor,
// so converting it is left to key.
type cell struct {
	src    any // a []byte is the driver's own buffer, so for that this points to bytes
	bytes  []byte
	isNull bool // false until the first Scan
}

// Scan implements sql.Scanner.
func (c *cell) Scan(src any) error {
	c.src, c.isNull = src, src == nil
	if b, ok := src.([]byte); ok {
		c.bytes = append(c.bytes[:0], b...)
		c.src = &c.bytes
	}
	return nil
}

// size returns the length in bytes of a value that arrived as text or bytes.
func (c *cell) size() int {
	switch src := c.src.(type) {
	case *[]byte:
		return len(*src)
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
