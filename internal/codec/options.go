package codec

import (
	stdjson "encoding/json"
	"errors"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// options returns the library's options for a type with the given traits.
// Hooks slow every value down, so only the types that need them get them.
func (all plans) options(t traits) (encode, encodeExact, decode json.Options) {
	base := json.JoinOptions(
		json.FormatNilSliceAsNull(true),
		json.FormatNilMapAsNull(true),
		json.MatchCaseInsensitiveNames(true),
		jsonv1.FormatDurationAsNano(true),
		jsonv1.OmitEmptyWithLegacySemantics(true), // keeps pointers to empty values
		jsonv1.StringifyWithLegacySemantics(true), // allows the string tag on bools and strings
	)
	encode, decode = base, base
	var write *json.Marshalers
	if t.has(hooked) {
		write = json.MarshalToFunc(writeNumber)
		read := json.JoinUnmarshalers(
			json.UnmarshalFromFunc(readAny),
			json.UnmarshalFromFunc(readNumber),
			json.UnmarshalFromFunc(readNilRaw[stdjson.RawMessage]),
			json.UnmarshalFromFunc(readNilRaw[jsontext.Value]),
		)
		if t.has(namedAny) {
			read = json.JoinUnmarshalers(read, json.UnmarshalFromFunc(readNamedAny))
		}
		encode = json.JoinOptions(base, json.WithMarshalers(write))
		decode = json.JoinOptions(base, json.WithUnmarshalers(read))
	}
	exact := json.JoinMarshalers(write, json.MarshalToFunc(writeTime), all.structWriter())
	return encode, json.JoinOptions(base, json.WithMarshalers(exact)), decode
}

func isNumber(n stdjson.Number) bool {
	v := jsontext.Value(n)
	return v.Kind() == '0' && v.IsValid() && strings.TrimSpace(string(n)) == string(n)
}

// writeNumber writes a json.Number bare. As a map key, or when it holds no
// number, it is left to be written as the string that it is.
func writeNumber(enc *jsontext.Encoder, n *stdjson.Number) error {
	if in, count := enc.StackIndex(enc.StackDepth()); in == '{' && count%2 == 0 || !isNumber(*n) {
		return errors.ErrUnsupported
	}
	return enc.WriteValue(jsontext.Value(*n))
}

func readNumber(dec *jsontext.Decoder, n *stdjson.Number) error {
	if dec.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	v, err := dec.ReadValue()
	*n = stdjson.Number(v)
	return err
}

// readNilRaw keeps nil raw JSON nil; its own unmarshaler would store the text "null".
func readNilRaw[T any](dec *jsontext.Decoder, _ *T) error {
	if dec.PeekKind() != 'n' {
		return errors.ErrUnsupported
	}
	return dec.SkipValue()
}

// readAny reads whole numbers as int64, where the library would round them to float64.
func readAny(dec *jsontext.Decoder, into *any) error {
	if dec.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	v, err := dec.ReadValue()
	if err != nil {
		return err
	}
	if i, err := strconv.ParseInt(string(v), 10, 64); err == nil {
		*into = i
		return nil
	}
	f, err := strconv.ParseFloat(string(v), 64)
	if f == math.Trunc(f) && math.Abs(f) < 1<<63 {
		*into = int64(f)
	} else {
		*into = f
	}
	return err
}

func readNamedAny(dec *jsontext.Decoder, into any) error {
	v := reflect.ValueOf(into)
	if v.Elem().Kind() != reflect.Interface {
		return errors.ErrUnsupported
	}
	var x any
	err := readAny(dec, &x)
	if err == nil {
		v.Elem().Set(reflect.ValueOf(x))
	}
	return err
}
