package codec

// This file reads the values that no type describes: those in an interface, and those shown as JSON.

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"math"
	"reflect"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tinylib/msgp/msgp"

	"github.com/larder/larder/store"
)

var (
	anyPlan = newPlan(reflect.TypeFor[any](), nil, nil)
	anyList = newPlan(reflect.TypeFor[[]any](), nil, anyPlan)
	anyMap  = newPlan(reflect.TypeFor[map[string]any](), &plan{typ: reflect.TypeFor[string](), kind: kindName}, anyPlan)
)

func init() { anyMap.entries = toAny }

func (d *decoder) readAny(b []byte, depth int) (v any, rest []byte, err error) {
	switch msgp.NextType(b) {
	case msgp.ArrayType:
		var list []any
		rest, err = d.readList(b, anyList, addressOf(&list), depth+1)
		return list, rest, err
	case msgp.MapType:
		if d.asJSON {
			return d.readObject(b, depth+1)
		}
		var m map[string]any
		rest, err = d.readMap(b, anyMap, addressOf(&m), depth+1)
		return m, rest, err
	case msgp.StrType:
		v, rest, err = d.readName(b, depth)
	case msgp.BoolType, msgp.IntType, msgp.UintType, msgp.Float32Type, msgp.Float64Type:
		v, rest, err = msgp.ReadIntfBytes(b)
	case msgp.BinType:
		v, rest, err = msgp.ReadBytesBytes(b, []byte{})
	default:
		var tag byte
		tag, b, rest = extension(b)
		v, err = d.fromExtension(tag, b)
	}
	if d.asJSON {
		return printable(v), rest, err
	}
	return widened(v), rest, err
}

// widened gives a value from msgp the type that it has inside an interface.
func widened(v any) any {
	switch v := v.(type) {
	case uint64:
		if v <= math.MaxInt64 {
			return int64(v)
		}
	case float32:
		return float64(v)
	}
	return v
}

// readName reads a map's key. One that is no string becomes its JSON.
func (d *decoder) readName(b []byte, depth int) (string, []byte, error) {
	var name string
	if rest, err := d.readString(b, &name); err == nil {
		return name, rest, nil
	}
	if d.inKey || msgp.NextType(b) == msgp.StrType {
		return "", nil, errDamaged // No key holds a map, and each level would double the escapes.
	}
	key := decoder{budget: d.budget, inKey: true, asJSON: true}
	text, rest, err := key.readAsJSON(b, depth)
	d.budget = key.budget
	if unquoted, err := jsontext.AppendUnquote(nil, text); err == nil {
		text = unquoted
	}
	return string(text), rest, err
}

func (d *decoder) fromExtension(tag byte, payload []byte) (v any, err error) {
	if isMarshaled(tag) {
		payload = payload[min(fingerprintSize, len(payload)):]
	}
	switch tag {
	case tagTime:
		return parseTime(payload)
	case tagPointer, tagTypedNil:
		return typedNils[string(payload)], nil
	case tagZero:
		return nil, nil
	case tagText:
		return string(payload), nil
	case tagCodec, tagBinary, tagGob:
		return bytes.Clone(payload), nil
	case tagNumber, tagRaw, tagJSON:
		switch text := jsontext.Value(bytes.Clone(payload)); {
		case tag == tagNumber && !d.asJSON:
			return stdjson.Number(text), nil
		case !text.IsValid():
			return string(text), nil
		case d.asJSON:
			return text, nil
		default:
			err = anyPlan.readJSON(text, addressOf(&v))
			return v, err
		}
	}
	return nil, errDamaged
}

// JSON returns a stored value as JSON. Bytes, and strings that are not UTF-8, are in base64.
func JSON(data []byte, format store.Format) ([]byte, error) {
	if format == store.JSON {
		return data, nil
	}
	var raw any
	if setRaw(&raw, data, format) {
		return json.Marshal(printable(raw), jsonOptions)
	}
	b, err := unwrap(data)
	if err == nil {
		d := decoder{budget: len(b), asJSON: true}
		data, b, err = d.readAsJSON(b, 0)
	}
	if err = ended(b, err); err != nil {
		return nil, fmt.Errorf("%w: %w", store.ErrWrongType, err)
	}
	return data, nil
}

func (d *decoder) readAsJSON(b []byte, depth int) (text, rest []byte, err error) {
	var v any
	if rest, err = d.read(b, anyPlan, addressOf(&v), depth); err == nil {
		text, err = json.Marshal(v, jsonOptions, jsontext.AllowDuplicateNames(true))
	}
	return text, rest, err
}

// printable turns what JSON has no form for into a string or bytes.
func printable(v any) any {
	switch v := v.(type) {
	case string:
		if !utf8.ValidString(v) {
			return []byte(v)
		}
	case float32, float64:
		if f := reflect.ValueOf(v).Float(); math.IsNaN(f) || math.IsInf(f, 0) {
			return jsontext.Float(f).String()
		}
	case time.Time:
		if _, offset := v.Zone(); offset%60 != 0 {
			v = v.UTC() // RFC 3339 has no seconds in an offset.
		}
		return v.Format(time.RFC3339Nano) // Unlike the library, this takes any year.
	}
	return v
}

// An object is names and values in turn, which keeps a struct's fields in order.
type object []any

func (d *decoder) readObject(b []byte, depth int) (any, []byte, error) {
	n, b, err := d.length(msgp.ReadMapHeaderBytes(b))
	o := make(object, 2*n)
	var name string
	for i := 0; i < len(o) && err == nil; i += 2 {
		b, err = d.readEntry(b, anyMap, addressOf(&name), addressOf(&o[i+1]), depth)
		o[i] = printable(name)
	}
	return o, b, err
}

func (o object) MarshalJSONTo(enc *jsontext.Encoder) error {
	err := enc.WriteToken(jsontext.BeginObject)
	for i := 0; i < len(o) && err == nil; i++ {
		err = json.MarshalEncode(enc, o[i])
	}
	if err != nil {
		return err
	}
	return enc.WriteToken(jsontext.EndObject)
}
