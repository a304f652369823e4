package backend

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/larder/larder/internal/external"
)

// Kind says what a Value is. The numbers are those of larder_kind in extension.h.
type Kind int

// The kinds.
const (
	Null       Kind = iota // there is no value
	False                  // a load is still waiting
	True                   // the entry is unchanged, or it is the caller's turn to load
	Integer                // in Number
	String                 // in Text
	Serialized             // Text is the result of PHP's serialize, and Number is the entry's version or 0
)

// Value is a PHP value on its way to or from the cache.
type Value struct {
	Kind   Kind
	Number int64
	Text   string
}

// serializedPrefix marks bytes as version 1 of the format for PHP's values:
// the rest is the result of serialize. Strings and integers are stored as Go's
// are, so no string is ever given to unserialize.
const serializedPrefix = "\x00php1:"

// stored returns what the cache keeps for v, in Go's memory.
func (v Value) stored() any {
	switch v.Kind {
	case Integer:
		return v.Number
	case String:
		return strings.Clone(v.Text)
	default:
		return v.appendSerialized(make([]byte, 0, len(serializedPrefix)+len(v.Text)))
	}
}

func (v Value) appendSerialized(b []byte) []byte {
	return append(append(b, serializedPrefix...), v.Text...)
}

// valueOf returns an entry's value for a caller that has the known version.
func valueOf(e external.Entry, known uint64) Value {
	switch {
	case !e.Found:
		return Value{}
	case known != 0 && e.Version == known:
		return Value{Kind: True}
	}
	switch v := e.Value.(type) {
	case int64:
		return Value{Kind: Integer, Number: v}
	case string:
		return Value{Kind: String, Text: v}
	case []byte:
		if serialized, ok := bytes.CutPrefix(v, []byte(serializedPrefix)); ok {
			return Value{Kind: Serialized, Number: int64(e.Version), Text: asString(serialized)}
		}
		return Value{Kind: String, Text: asString(v)}
	default:
		return Value{Kind: Serialized, Number: int64(e.Version), Text: asString(serialize(nil, v))}
	}
}

// asString saves a copy of bytes that nothing changes.
func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// serialize appends a value that a Go program stored, as PHP's serialize would
// write it. Structs and maps become arrays, and times become RFC 3339 strings.
func serialize(b []byte, value any) []byte {
	switch v := value.(type) {
	case nil:
		return append(b, "N;"...)
	case bool:
		if v {
			return append(b, "b:1;"...)
		}
		return append(b, "b:0;"...)
	case int64:
		return fmt.Appendf(b, "i:%d;", v)
	case float64:
		// PHP spells the infinities INF and -INF, and NaN NAN.
		return fmt.Appendf(b, "d:%s;", strings.ToUpper(strings.TrimPrefix(strconv.FormatFloat(v, 'g', -1, 64), "+")))
	case string:
		return fmt.Appendf(b, "s:%d:\"%s\";", len(v), v)
	case []byte:
		return serialize(b, string(v))
	case time.Time:
		return serialize(b, v.Format(time.RFC3339Nano))
	case []any:
		b = fmt.Appendf(b, "a:%d:{", len(v))
		for i, item := range v {
			b = serialize(serialize(b, int64(i)), item)
		}
		return append(b, '}')
	case map[string]any:
		b = fmt.Appendf(b, "a:%d:{", len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			b = serialize(serialize(b, key), v[key])
		}
		return append(b, '}')
	default:
		return serialize(b, fmt.Sprint(v)) // such as an integer that PHP's cannot hold
	}
}
