package keyset

import (
	"bytes"
	"fmt"
	"math"
)

// kind is how a sort value is bound. The numbers are part of the cursor format.
type kind byte

const (
	kindNull    kind = 0
	kindInt     kind = 1
	kindFloat   kind = 2
	kindText    kind = 3
	kindBytes   kind = 4
	kindDecimal kind = 5
)

// value is one sort value, exactly as the database returned it.
type value struct {
	kind   kind
	number int64  // an integer, or a float's bits
	data   []byte // text, bytes or a decimal's digits; Scan reuses it
}

// Scan implements sql.Scanner.
func (v *value) Scan(src any) error {
	v.number, v.data = 0, v.data[:0]
	switch src := src.(type) {
	case nil:
		v.kind = kindNull
	case int64:
		v.kind, v.number = kindInt, src
	case float64:
		v.kind, v.number = kindFloat, int64(math.Float64bits(src))
	case string:
		v.kind, v.data = kindText, append(v.data, src...)
	case []byte:
		v.kind, v.data = kindBytes, append(v.data, src...)
	default:
		v.kind, v.data = kindConverted, fmt.Appendf(v.data, "%T", src)
	}
	return nil
}

// kindConverted marks a value that the driver turned into the type named by
// data. The stored form is lost, so it never goes into a cursor.
const kindConverted kind = 255

// arg returns v as a query argument.
func (v value) arg() any {
	switch v.kind {
	case kindInt:
		return v.number
	case kindFloat:
		return math.Float64frombits(uint64(v.number))
	case kindBytes:
		return append([]byte{}, v.data...) // a nil slice would be NULL
	default:
		return string(v.data)
	}
}

// scale returns how many digits follow a decimal's point.
func (v value) scale() int {
	if v.kind != kindDecimal {
		return 0
	}
	_, fraction, _ := bytes.Cut(v.data, []byte("."))
	return len(fraction)
}

func (v value) equal(other value) bool {
	return v.kind == other.kind && v.number == other.number && bytes.Equal(v.data, other.data)
}
