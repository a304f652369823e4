package keyset

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"time"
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
	kindTime    kind = 6 // as text

	kindSessionTime kind = 9 // a MySQL TIMESTAMP, as text in the session's zone
)

// value is one sort value, exactly as the database returned it.
type value struct {
	kind   kind
	number int64  // an integer, or a float's bits
	data   []byte // for the other kinds
}

// valueOf converts what a driver returned.
func valueOf(src any) (value, error) {
	switch src := src.(type) {
	case nil:
		return value{}, nil
	case int64:
		return value{kind: kindInt, number: src}, nil
	case float64:
		return value{kind: kindFloat, number: int64(math.Float64bits(src))}, nil
	case string:
		return value{kind: kindText, data: []byte(src)}, nil
	case []byte:
		return value{kind: kindBytes, data: bytes.Clone(src)}, nil
	case bool:
		return value{kind: kindText, data: strconv.AppendBool(nil, src)}, nil
	case time.Time:
		return value{kind: kindTime, data: postgresTime(src)}, nil
	default:
		return value{}, fmt.Errorf("a cursor cannot hold a %T", src)
	}
}

// postgresTime spells t for a timestamptz, which reads the instant, and for a
// timestamp or date, which read the wall clock. Neither involves a Go zone.
func postgresTime(t time.Time) []byte {
	year, era := t.Year(), ""
	if year < 1 {
		year, era = 1-year, " BC"
	}
	text := t.AppendFormat(fmt.Appendf(make([]byte, 0, 48), "%04d", year), "-01-02 15:04:05.999999-07:00:00")
	return append(bytes.TrimSuffix(text, []byte(":00:00")), era...)
}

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
