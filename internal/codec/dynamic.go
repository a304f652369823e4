package codec

// This file has the values that no type describes: those in an interface, and those shown as JSON.

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tinylib/msgp/msgp"

	"github.com/larder/larder/store"
)

var typedNils = map[string]any{"b": []byte(nil), "m": map[string]any(nil), "s": []any(nil)}

func writeAny(e *encoder, _ *plan, a address) error {
	switch v := (*as[any](a)).(type) {
	case string:
		e.buf = msgp.AppendString(e.buf, v)
	case float64:
		e.buf = msgp.AppendFloat64(e.buf, v)
	default:
		t := e.registry.tree(reflect.TypeOf(v))
		if t.needsType {
			return fmt.Errorf("this %T inside an interface would come back as something else; use a concrete type", v)
		}
		defer func(was bool) { e.inAny = was }(e.inAny)
		e.inAny = true
		return e.value(t.root, targetOf(addressable(reflect.ValueOf(v)).Addr()))
	}
	return nil
}

func readAny(d *decoder, _ *plan, a address) (err error) {
	*as[any](a), err = d.dynamic()
	return err
}

func (d *decoder) dynamic() (v any, err error) {
	switch next := msgp.NextType(d.rest()); next {
	case msgp.ArrayType, msgp.MapType:
		if d.depth >= maxDepth {
			return nil, errTooDeep
		}
		d.depth++
		defer func() { d.depth-- }()
		if next == msgp.ArrayType {
			return d.dynamicList()
		}
		return d.dynamicMap()
	case msgp.StrType:
		return d.name()
	case msgp.NilType, msgp.BoolType, msgp.IntType, msgp.UintType, msgp.Float32Type, msgp.Float64Type, msgp.BinType:
		var rest []byte
		v, rest, err = msgp.ReadIntfBytes(d.rest())
		d.moveTo(rest)
	default:
		return d.dynamicExtension()
	}
	if n, ok := v.(uint64); ok && n <= math.MaxInt64 {
		return int64(n), err
	}
	if f, ok := v.(float32); ok && !d.asJSON {
		return float64(f), err
	}
	if b, ok := v.([]byte); ok && b == nil {
		return []byte{}, err
	}
	return v, err
}

func (d *decoder) dynamicList() (any, error) {
	n, err := d.length(msgp.ReadArrayHeaderBytes(d.rest()))
	list := make([]any, n)
	for i := 0; i < n && err == nil; i++ {
		list[i], err = d.dynamic()
	}
	return list, err
}

func (d *decoder) dynamicMap() (any, error) {
	n, err := d.length(msgp.ReadMapHeaderBytes(d.rest()))
	if err != nil {
		return nil, err
	}
	var inOrder object
	byName := make(map[string]any, n)
	for range n {
		name, err := d.name()
		if err != nil {
			return nil, err
		}
		if byName[name], err = d.dynamic(); err != nil {
			return nil, err
		}
		if d.asJSON {
			inOrder = append(inOrder, name, byName[name])
		}
	}
	if d.asJSON {
		return inOrder, nil
	}
	if len(byName) != n {
		return nil, errKeysMerge
	}
	return byName, nil
}

// name reads a map's key. One that is no string becomes its JSON.
func (d *decoder) name() (name string, err error) {
	if msgp.NextType(d.rest()) == msgp.StrType {
		err = readString(d, nil, addressOf(&name))
		return name, err
	}
	if d.inKey {
		return "", errDamaged // No key holds a map, and each level would double the escapes.
	}
	d.inKey = true
	key, err := d.dynamic()
	d.inKey = false
	if text, ok := key.(string); ok || err != nil {
		return text, err
	}
	text, err := json.Marshal(key, printOptions)
	return strings.Trim(string(text), `"`), err
}

func (d *decoder) dynamicExtension() (v any, err error) {
	tag, payload, rest := extension(d.rest())
	d.moveTo(rest)
	switch tag {
	case tagTime:
		if t, ok := parseTime(payload); ok {
			return t, nil
		}
	case tagPointer, tagTypedNil:
		return typedNils[string(payload)], nil
	case tagText:
		return string(payload), nil
	case tagCodec, tagBinary, tagGob:
		return bytes.Clone(payload[min(fingerprintSize, len(payload)):]), nil
	case tagNumber, tagRaw, tagJSON:
		switch {
		case d.asJSON && jsontext.Value(payload).IsValid():
			return jsontext.Value(payload), nil
		case d.asJSON:
			return string(payload), nil
		case tag == tagNumber:
			return stdjson.Number(payload), nil
		}
		var parsed any
		err := readJSON(payload, reflect.ValueOf(&parsed).Elem())
		return parsed, err
	}
	return nil, errDamaged
}

// JSON returns a stored value as JSON. Bytes, and strings that are not UTF-8, are in base64.
func JSON(data []byte, format store.Format) ([]byte, error) {
	var v any
	if format == store.JSON {
		return data, nil
	}
	if !setRaw(&v, data, format) {
		var d decoder
		err := d.start(data)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", store.ErrWrongType, err)
		}
		d.asJSON = true
		if v, err = d.dynamic(); d.end(err) != nil {
			return nil, fmt.Errorf("%w: %w", store.ErrWrongType, errDamaged)
		}
	}
	return json.Marshal(v, printOptions)
}

// An object is names and values in turn, which keeps a struct's fields in order.
type object []any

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

func printNonFinite[T float32 | float64](enc *jsontext.Encoder, f T) error {
	if math.IsNaN(float64(f)) || math.IsInf(float64(f), 0) {
		return enc.WriteToken(jsontext.Float(float64(f)))
	}
	return errors.ErrUnsupported
}

// printOptions write as strings what JSON has no form for.
var printOptions = json.JoinOptions(jsonOptions, jsontext.AllowDuplicateNames(true), json.Deterministic(true),
	json.WithMarshalers(json.JoinMarshalers(
		json.MarshalToFunc(func(enc *jsontext.Encoder, s string) error {
			if utf8.ValidString(s) {
				return errors.ErrUnsupported
			}
			return json.MarshalEncode(enc, []byte(s))
		}),
		json.MarshalToFunc(printNonFinite[float32]),
		json.MarshalToFunc(printNonFinite[float64]),
		json.MarshalToFunc(printTime),
	)))
