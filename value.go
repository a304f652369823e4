package larder

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/larder/larder/internal/codec"
	"github.com/larder/larder/store"
)

// buffers holds the bytes of a value on their way to or from a store.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// encode returns v as an item with no Meta, and its shape. The Value is v
// itself if that is a []byte, and otherwise lies in *buffer.
func encode[V any](v V, buffer *[]byte) (item store.Item, shape uint64, err error) {
	switch raw := any(v).(type) {
	case []byte:
		return store.Item{Format: bytesFormat(raw), Value: raw}, 0, nil
	case string:
		*buffer = append((*buffer)[:0], raw...)
		return store.Item{Format: store.String, Value: *buffer}, 0, nil
	}
	plan := codec.For[V]()
	text, err := plan.Append((*buffer)[:0], v)
	if err != nil {
		return item, 0, fmt.Errorf("%w: %w", ErrUnsupportedValue, err)
	}
	*buffer = text
	return store.Item{Format: store.JSON, Value: text}, plan.Shape(), nil
}

func bytesFormat(b []byte) store.Format {
	if b == nil {
		return store.NilBytes
	}
	return store.Bytes
}

// decode builds a V that shares no memory with the item.
func decode[V any](item *store.Item, shape uint64) (*V, error) {
	v, text := new(V), item.Value
	if item.Format != store.JSON {
		if setRaw(v, item) {
			return v, nil
		}
		// Bytes become base64 in JSON, which only a slice reads back as bytes.
		var err error
		if text, err = asJSON(item); err != nil || item.Format != store.String && reflect.TypeFor[V]().Kind() != reflect.Slice {
			return nil, fmt.Errorf("%w: it holds raw bytes, not a %v", ErrWrongType, reflect.TypeFor[V]())
		}
	}
	if err := codec.For[V]().Decode(text, shape, v); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrWrongType, err)
	}
	return v, nil
}

// setRaw stores a raw item in *into if that is a string, a []byte or an any.
func setRaw(into any, item *store.Item) bool {
	switch into := into.(type) {
	case *string:
		*into = string(item.Value)
	case *[]byte:
		if item.Format != store.NilBytes {
			*into = append([]byte{}, item.Value...)
		}
	case *any:
		if item.Format == store.String {
			*into = string(item.Value)
			break
		}
		var b []byte
		setRaw(&b, item)
		*into = b
	default:
		return false
	}
	return true
}

// asJSON returns the JSON of the value that an item was written from.
func asJSON(item *store.Item) ([]byte, error) {
	switch item.Format {
	case store.JSON:
		return item.Value, nil
	case store.String:
		return json.Marshal(string(item.Value))
	case store.NilBytes:
		return []byte("null"), nil
	default:
		return json.Marshal(item.Value)
	}
}

// sharingOf says how a V decoded from an item may be given to several callers.
func sharingOf[V any](format store.Format) codec.Sharing {
	if format == store.Bytes {
		return codec.Opaque // reading bytes again is as cheap as copying them
	}
	return codec.For[V]().Sharing()
}

// share returns a value for one caller from one that others may see, unless it
// cannot be copied.
func share[V any](v *V, sharing codec.Sharing, readOnly bool) (own V, ok bool) {
	switch {
	case readOnly || sharing == codec.Immutable:
		return *v, true
	case sharing == codec.Copyable:
		return codec.For[V]().Copy(v), true
	}
	return own, false
}
