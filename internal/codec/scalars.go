package codec

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"math"
	"reflect"
	"time"

	"github.com/tinylib/msgp/msgp"
)

// A form writes and reads the values of one kind. read is given a zero value,
// and returns errMisfit if the next in the data is not one that it can hold.
type form struct {
	write func(e *encoder, p *plan, a address) error
	read  func(d *decoder, p *plan, a address) error
}

func formOf(k reflect.Kind) form {
	return map[reflect.Kind]form{
		reflect.Bool: {writeBool, readBool}, reflect.String: {writeString, readString},

		reflect.Int: signed[int](), reflect.Int8: signed[int8](), reflect.Int16: signed[int16](),
		reflect.Int32: signed[int32](), reflect.Int64: signed[int64](),
		reflect.Uint: unsigned[uint](), reflect.Uint8: unsigned[uint8](), reflect.Uint16: unsigned[uint16](),
		reflect.Uint32: unsigned[uint32](), reflect.Uint64: unsigned[uint64](), reflect.Uintptr: unsigned[uintptr](),

		reflect.Float32: {writeFloat32, readFloat32}, reflect.Float64: {writeFloat64, readFloat64},
		kindBytes: {writeBytes, readBytes}, kindRaw: {writeRaw, readRaw}, kindNumber: {writeNumber, readNumber},
		kindTime: {writeTime, readTime}, kindMarshaled: {writeMarshaled, readMarshaled},

		reflect.Struct: nested(writeStruct, readStruct), reflect.Pointer: nested(writePointer, readPointer),
		reflect.Slice: nested(writeList, readList), reflect.Array: nested(writeList, readList),
		reflect.Complex64: nested(writeList, readList), reflect.Complex128: nested(writeList, readList),
		reflect.Map: nested(writeMap, readMap), reflect.Interface: {nested(writeAny, nil).write, readAny},
	}[k]
}

func writeBool(e *encoder, _ *plan, a address) error {
	e.buf = msgp.AppendBool(e.buf, *as[bool](a))
	return nil
}

func readBool(d *decoder, _ *plan, a address) error {
	b, rest, err := msgp.ReadBoolBytes(d.rest())
	*as[bool](a) = b
	return d.advance(rest, err == nil)
}

func signed[T int | int8 | int16 | int32 | int64]() form {
	return form{func(e *encoder, _ *plan, a address) error {
		e.buf = msgp.AppendInt64(e.buf, int64(*as[T](a)))
		return nil
	}, func(d *decoder, _ *plan, a address) error {
		n, rest, err := msgp.ReadInt64Bytes(d.rest())
		*as[T](a) = T(n)
		return d.advance(rest, err == nil && int64(T(n)) == n)
	}}
}

func unsigned[T uint | uint8 | uint16 | uint32 | uint64 | uintptr]() form {
	return form{func(e *encoder, _ *plan, a address) error {
		n := uint64(*as[T](a))
		if e.inAny && n > math.MaxInt64 {
			return errors.New("this integer inside an interface does not fit an int64; use a concrete type")
		}
		e.buf = msgp.AppendUint64(e.buf, n)
		return nil
	}, func(d *decoder, _ *plan, a address) error {
		n, rest, err := msgp.ReadUint64Bytes(d.rest())
		*as[T](a) = T(n)
		return d.advance(rest, err == nil && uint64(T(n)) == n)
	}}
}

func writeFloat32(e *encoder, _ *plan, a address) error {
	e.buf = msgp.AppendFloat32(e.buf, *as[float32](a))
	return nil
}

func readFloat32(d *decoder, _ *plan, a address) error {
	f, rest, err := msgp.ReadFloat32Bytes(d.rest())
	if err != nil {
		wide, rest, exact := exactFloat(d.rest())
		*as[float32](a) = float32(wide)
		return d.advance(rest, exact && float64(float32(wide)) == wide)
	}
	*as[float32](a) = f
	return d.advance(rest, true)
}

func writeFloat64(e *encoder, _ *plan, a address) error {
	e.buf = msgp.AppendFloat64(e.buf, *as[float64](a))
	return nil
}

func readFloat64(d *decoder, _ *plan, a address) error {
	f, rest, exact := exactFloat(d.rest())
	*as[float64](a) = f
	return d.advance(rest, exact)
}

// exactFloat reads a float, or an integer that a float64 holds exactly.
func exactFloat(b []byte) (f float64, rest []byte, ok bool) {
	f, rest, err := msgp.ReadFloat64Bytes(b)
	if err == nil {
		return f, rest, true
	}
	n, rest, err := msgp.ReadInt64Bytes(b)
	return float64(n), rest, err == nil && float64(n) < math.MaxInt64 && int64(float64(n)) == n
}

func writeString(e *encoder, _ *plan, a address) error {
	e.buf = msgp.AppendString(e.buf, *as[string](a))
	return nil
}

// chunkSize is the most bytes that short strings share. One allocation serves
// many of them, and a string that outlives the others holds little memory.
const chunkSize = 256

func readString(d *decoder, _ *plan, a address) error {
	text, rest, err := msgp.ReadStringZC(d.rest())
	if len(text) == 0 || len(text) > chunkSize/4 {
		*as[string](a) = string(text)
		return d.advance(rest, err == nil)
	}
	if len(text) > len(d.chunk)-d.used {
		d.chunk, d.used = make([]byte, min(chunkSize, len(text)+len(rest))), 0
	}
	*as[string](a) = copyString(d.chunk[d.used:], text)
	d.used += len(text)
	return d.advance(rest, true)
}

func writeBytes(e *encoder, p *plan, a address) error {
	if b := p.elements(a); !e.null(p, a) {
		e.buf = msgp.AppendBytes(e.buf, b.data.bytes(b.len))
	}
	return nil
}

func readBytes(d *decoder, p *plan, a address) error {
	if d.null(p) {
		return nil
	}
	b, rest, err := msgp.ReadBytesZC(d.rest())
	if !p.nilable {
		copy(a.bytes(p.len), b)
		return d.advance(rest, err == nil && len(b) == p.len)
	}
	*as[[]byte](a) = bytes.Clone(b)
	return d.advance(rest, err == nil)
}

func writeRaw(e *encoder, p *plan, a address) error {
	if !e.null(p, a) {
		e.buf = appendExtension(e.buf, tagRaw, *as[[]byte](a))
	}
	return nil
}

func readRaw(d *decoder, p *plan, a address) error {
	if d.null(p) {
		return nil
	}
	tag, text, rest := extension(d.rest())
	*as[[]byte](a) = bytes.Clone(text)
	return d.advance(rest, tag == tagRaw)
}

func writeNumber(e *encoder, _ *plan, a address) error {
	e.buf = appendExtension(e.buf, tagNumber, []byte(*as[stdjson.Number](a)))
	return nil
}

func readNumber(d *decoder, _ *plan, a address) error {
	tag, text, rest := extension(d.rest())
	*as[stdjson.Number](a) = stdjson.Number(text)
	return d.advance(rest, tag == tagNumber)
}

func writeTime(e *encoder, _ *plan, a address) error {
	e.buf = appendTime(e.buf, *as[time.Time](a))
	return nil
}

func readTime(d *decoder, _ *plan, a address) error {
	tag, payload, rest := extension(d.rest())
	if tag != tagTime {
		return errMisfit
	}
	t, ok := parseTime(payload)
	*as[time.Time](a) = t
	return d.advance(rest, ok)
}
