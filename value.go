package larder

import (
	"sync"

	"github.com/larder/larder/internal/codec"
	"github.com/larder/larder/store"
)

// buffers holds the bytes of a value on their way to or from a store.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

func encode[V any](v V, buffer *[]byte) (item store.Item, shape uint64, err error) {
	plan := codec.For[V](nil)
	item.Value, item.Format, err = plan.Append((*buffer)[:0], v)
	*buffer = item.Value
	return item, plan.JSONShape(), err
}

func bytesFormat(b []byte) store.Format {
	if b == nil {
		return store.NilBytes
	}
	return store.Bytes
}

func decode[V any](item *store.Item, shape uint64) (*V, error) {
	v, err := codec.For[V](nil).Decode(item.Value, item.Format, shape)
	return &v, err
}

func asJSON(item *store.Item) ([]byte, error) { return codec.JSON(item.Value, item.Format) }

// sharingOf says how a V decoded from an item may be given to several callers.
func sharingOf[V any](format store.Format) codec.Sharing {
	if format == store.Bytes {
		return codec.Opaque // reading bytes again is as cheap as copying them
	}
	return codec.For[V](nil).Sharing()
}

// share returns a value for one caller from one that others may see, unless it
// cannot be copied.
func share[V any](v *V, sharing codec.Sharing, readOnly bool) (own V, ok bool) {
	switch {
	case readOnly || sharing == codec.Immutable:
		return *v, true
	case sharing == codec.Copyable:
		return codec.For[V](nil).Copy(v), true
	}
	return own, false
}
