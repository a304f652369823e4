// Package codec turns Go values into JSON and back, refuses those that would
// not survive the round trip, and copies and measures decoded values.
package codec

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Sharing says how one decoded value can serve several callers.
type Sharing uint8

const (
	// Immutable values hold no mutable reference: assignment copies them.
	Immutable Sharing = iota
	// Copyable values need [Codec.Copy].
	Copyable
	// Opaque values hold state that only their own unmarshaler can rebuild.
	Opaque
)

// jsonCodec encodes, decodes and copies values of type V. It is safe for concurrent use.
type jsonCodec[V any] struct {
	root  *plan
	err   error // why no value of this type can be stored
	shape uint64

	encode, encodeExact, decode json.Options
}

// codecs maps the address of a type's descriptor to its *Codec. It is copied
// on write and keyed by an integer because every cache call reads it.
var codecs atomic.Pointer[map[uintptr]any]

func init() { codecs.Store(&map[uintptr]any{}) }

// jsonFor returns the codec of V. If V cannot be stored, Append and Decode say why.
func jsonFor[V any]() *jsonCodec[V] {
	id := reflect.ValueOf(reflect.TypeFor[V]()).Pointer()
	for {
		old := codecs.Load()
		if c, ok := (*old)[id]; ok {
			return c.(*jsonCodec[V])
		}
		next := maps.Clone(*old)
		next[id] = newCodec[V]()
		codecs.CompareAndSwap(old, &next)
	}
}

func newCodec[V any]() *jsonCodec[V] {
	t, all := reflect.TypeFor[V](), plans{}
	root, err := all.build(t)
	if err != nil {
		return &jsonCodec[V]{root: &plan{traits: opaque}, err: at(t.String(), err)}
	}
	all.spreadTraits()
	c := &jsonCodec[V]{root: root, shape: shapeOf(root)}
	c.encode, c.encodeExact, c.decode = all.options(root.traits)
	return c
}

// Append appends the JSON form of v to dst. An error means that v would not
// survive the round trip; dst is then returned as it was.
func (c *jsonCodec[V]) Append(dst []byte, v V) ([]byte, error) {
	if c.err != nil {
		return dst, c.err
	}
	opts := c.encode
	if c.root.has(checked) {
		var w walker
		if err := w.value(c.root, reflect.ValueOf(&v).Elem()); err != nil {
			return dst, at(c.root.typ.String(), err)
		}
		if w.exact {
			opts = c.encodeExact
		}
	}
	data, err := json.Marshal(&v, opts)
	if err != nil {
		return dst, err
	}
	// Nothing else shows that a type's unmarshaler accepts what its marshaler wrote.
	if c.root.has(foreign) {
		if err := c.Decode(data, c.shape, new(V)); err != nil {
			return dst, fmt.Errorf("cannot be read back: %w", err)
		}
	}
	if cap(dst) == 0 {
		return data, nil
	}
	return append(dst, data...), nil
}

// Shape returns a stable hash of the JSON names and kinds in V, or 0 if V holds
// no struct that is stored field by field.
func (c *jsonCodec[V]) Shape() uint64 { return c.shape }

// Decode reads data, written by a codec with the given shape, into *into, which
// must be zero. The result never aliases data, and is meaningless after an error.
func (c *jsonCodec[V]) Decode(data []byte, shape uint64, into *V) (err error) {
	if c.err != nil {
		return c.err
	}
	if shape != c.shape && shape != 0 && c.shape != 0 {
		return fmt.Errorf("written from structs whose fields differ from those of %v", c.root.typ)
	}
	if c.root.has(foreign) {
		// A type's own unmarshaler may keep its input, or panic on damaged data.
		data = bytes.Clone(data)
		defer func() {
			if r := recover(); r != nil {
				err = fmt.Errorf("an unmarshaler in %v panicked: %v", c.root.typ, r)
			}
		}()
	}
	if err := json.Unmarshal(data, into, c.decode); err != nil {
		return err
	}
	if jsontext.Value(data).Kind() == 'n' && !nilable(c.root.typ.Kind()) {
		// Optional types have a null of their own, which they write back.
		if back, _ := json.Marshal(into, c.encode); string(back) != "null" {
			return errors.New("null is not a value of " + c.root.typ.String())
		}
	}
	return nil
}

// Sharing reports how a decoded V can serve several callers.
func (c *jsonCodec[V]) Sharing() Sharing {
	switch {
	case c.root.has(opaque):
		return Opaque
	case c.root.has(mutable):
		return Copyable
	}
	return Immutable
}

// Copy returns a deep copy of *v, which must come from Decode and not be Opaque.
func (c *jsonCodec[V]) Copy(v *V) V {
	if !c.root.has(mutable) {
		return *v
	}
	out := *v
	c.root.detach(reflect.ValueOf(&out).Elem())
	return out
}

// Footprint estimates the heap bytes that a decoded value holds, V itself included.
func (c *jsonCodec[V]) Footprint(v *V) int {
	var seen visited
	if c.root.has(opaque) {
		seen = visited{}
	}
	rv := reflect.ValueOf(v).Elem()
	return int(rv.Type().Size()) + held(rv, seen)
}
