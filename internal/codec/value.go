package codec

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"

	"github.com/larder/larder/store"
)

// ErrUnsupported means that part of a value would be lost in the cache.
var ErrUnsupported = errors.New("unsupported value")

// Codec stores the values of one type through a user's functions.
type Codec struct{}

// NewCodec returns the codec of T.
func NewCodec[T any](func(T) ([]byte, error), func([]byte, T) error) Codec { return Codec{} }

// Registry holds a cache's codecs and the plans made with them. Nil has no codecs.
type Registry struct{}

// NewRegistry checks codecs and returns their registry.
func NewRegistry(codecs []Codec) (*Registry, error) {
	if len(codecs) > 0 {
		return nil, errors.New("codecs are not supported yet")
	}
	return nil, nil
}

// Plan encodes, decodes and copies values of type V. It is safe for concurrent use.
type Plan[V any] struct{ *jsonCodec[V] }

// For returns the plan of V.
func For[V any](*Registry) Plan[V] { return Plan[V]{jsonFor[V]()} }

// Err is nil unless no value of the type can be stored. It wraps ErrUnsupported.
func (p Plan[V]) Err() error {
	if p.err != nil {
		return fmt.Errorf("%w: %w", ErrUnsupported, p.err)
	}
	return nil
}

// Shape returns a hash of what a reader of V needs, the same in every process.
func (p Plan[V]) Shape() uint64 { return p.shape }

// JSONShape is what entry metadata 1 records of the structs in V.
func (p Plan[V]) JSONShape() uint64 { return p.shape }

// Append appends the stored form of v to dst. Its error wraps ErrUnsupported.
func (p Plan[V]) Append(dst []byte, v V) ([]byte, store.Format, error) {
	switch raw := any(v).(type) {
	case []byte:
		if raw == nil {
			return dst, store.NilBytes, nil
		}
		return append(dst, raw...), store.Bytes, nil
	case string:
		return append(dst, raw...), store.String, nil
	}
	text, err := p.jsonCodec.Append(dst, v)
	if err != nil {
		return dst, 0, fmt.Errorf("%w: %w", ErrUnsupported, err)
	}
	return text, store.JSON, nil
}

// Decode builds a V that shares no memory with data. jsonShape comes from entry
// metadata 1, or is 0. Its error wraps store.ErrWrongType, or is that of Err.
func (p Plan[V]) Decode(data []byte, format store.Format, jsonShape uint64) (v V, err error) {
	if format != store.JSON {
		if setRaw(&v, &store.Item{Value: data, Format: format}) {
			return v, nil
		}
		// Bytes become base64 in JSON, which only a slice reads back as bytes.
		if data, err = JSON(data, format); err != nil || format != store.String && reflect.TypeFor[V]().Kind() != reflect.Slice {
			return v, fmt.Errorf("%w: it holds raw bytes, not a %v", store.ErrWrongType, reflect.TypeFor[V]())
		}
	}
	if err := p.jsonCodec.Decode(data, jsonShape, &v); err != nil {
		return *new(V), fmt.Errorf("%w: %w", store.ErrWrongType, err)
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

// JSON returns a stored value as JSON. Bytes are in base64.
func JSON(data []byte, format store.Format) ([]byte, error) {
	switch format {
	case store.JSON:
		return data, nil
	case store.String:
		return json.Marshal(string(data))
	case store.NilBytes:
		return []byte("null"), nil
	default:
		return json.Marshal(data)
	}
}
