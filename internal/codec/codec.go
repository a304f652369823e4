// Package codec stores Go values by their structure, so that each comes back as
// it went in or is refused. It also copies and measures decoded values.
// docs/values.md has the rules and the format.
package codec

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync"

	"github.com/tinylib/msgp/msgp"

	"github.com/larder/larder/store"
)

// ErrUnsupported means that part of a value would be lost in the cache.
var ErrUnsupported = errors.New("unsupported value")

// Raw is any entry as it is stored. It is decoded and appended unchanged.
type Raw struct {
	Data   []byte
	Format store.Format
}

// Plan encodes, decodes and copies values of type V. It is safe for concurrent use.
type Plan[V any] struct {
	*tree
	shape     uint64
	jsonShape func() uint64
	spare     sync.Pool // of zero *scratch[V]
}

// scratch holds what would otherwise move to the heap in each call.
type scratch[V any] struct {
	streams
	v V
}

type streams struct {
	e encoder
	d decoder
}

// For returns the plan of V.
func For[V any](r *Registry) *Plan[V] {
	if r == nil {
		r = &noCodecs
	}
	t := reflect.TypeFor[V]()
	id := reflect.ValueOf(t).Pointer()
	first := &r.firsts[id/32%uintptr(len(r.firsts))]
	if plan := first.Load(); plan != nil {
		if p, ok := (*plan).(*Plan[V]); ok {
			return p
		}
	}
	if p, ok := r.plans.all()[id]; ok {
		if first.Load() == nil {
			first.Store(new(p))
		}
		return p.(*Plan[V])
	}
	p := &Plan[V]{tree: r.tree(t), spare: sync.Pool{New: func() any { return new(scratch[V]) }}}
	p.shape = hashGraph(t, p.describe)
	p.jsonShape = sync.OnceValue(func() uint64 { return jsonShapeOf(t) })
	r.plans.put(id, p)
	return p
}

// Err is nil unless no value of the type can be stored. It wraps ErrUnsupported.
func (p *Plan[V]) Err() error { return p.err }

// Shape returns a hash of what a reader of V needs, the same in every process.
func (p *Plan[V]) Shape() uint64 { return p.shape }

// Append appends the stored form of v to dst. Its error wraps ErrUnsupported.
func (p *Plan[V]) Append(dst []byte, v V) ([]byte, store.Format, error) {
	switch raw := any(v).(type) {
	case []byte:
		if raw == nil {
			return dst, store.NilBytes, nil
		}
		return append(dst, raw...), store.Bytes, nil
	case string:
		return append(dst, raw...), store.String, nil
	case Raw:
		return append(dst, raw.Data...), raw.Format, nil
	}
	if p.err != nil {
		return dst, 0, p.err
	}
	s := p.spare.Get().(*scratch[V])
	s.v = v
	data, format, err := p.write(&s.streams, dst, addressOf(&s.v))
	p.release(s)
	if err != nil {
		return dst, 0, fmt.Errorf("%w: %w", ErrUnsupported, at(p.root.typ.String(), err))
	}
	return data, format, nil
}

// Decode builds a V that shares no memory with data. jsonShape comes from entry
// metadata 1, or is 0. Its error wraps store.ErrWrongType, or is that of Err.
func (p *Plan[V]) Decode(data []byte, format store.Format, jsonShape uint64) (v V, err error) {
	if raw, ok := any(&v).(*Raw); ok {
		*raw = Raw{slices.Clone(data), format}
		return v, nil
	}
	if p.err != nil || setRaw(&v, data, format) {
		return v, p.err
	}
	if format == store.JSON && jsonShape != 0 && p.jsonShape() != 0 && jsonShape != p.jsonShape() {
		return v, fmt.Errorf("%w: written from structs whose fields differ from those of %v", store.ErrWrongType, p.root.typ)
	}
	s := p.spare.Get().(*scratch[V])
	if err = p.read(&s.d, data, format, addressOf(&s.v)); err == nil {
		v = s.v
	} else {
		err = fmt.Errorf("%w: %w", store.ErrWrongType, at(p.root.typ.String(), err))
	}
	p.release(s)
	return v, err
}

func (p *Plan[V]) release(s *scratch[V]) {
	*s = scratch[V]{}
	p.spare.Put(s)
}

// setRaw reports whether data is raw and into takes it as it is, and sets it if so.
func setRaw(into any, data []byte, format store.Format) bool {
	if format > store.String {
		return false
	}
	switch into := into.(type) {
	case *string:
		*into = string(data)
	case *[]byte:
		if format != store.NilBytes {
			*into = append([]byte{}, data...)
		}
	case *any:
		if format == store.String {
			*into = string(data)
			break
		}
		var b []byte
		setRaw(&b, data, format)
		*into = b
	default:
		return false
	}
	return true
}

func (t *tree) write(s *streams, dst []byte, a address) ([]byte, store.Format, error) {
	if t.root.kind == kindRaw && isJSONEntry(*as[[]byte](a)) {
		return append(dst, *as[[]byte](a)...), store.JSON, nil
	}
	e := &s.e
	e.buf, e.registry = dst, t.registry
	e.buf = append(e.buf, version)
	if err := e.value(t.root, a); err != nil {
		return nil, 0, err
	}
	packed := e.buf[len(dst):]
	if len(packed) > maxSize {
		return nil, 0, errTooLarge
	}
	if t.keysMayMerge {
		if err := t.read(&s.d, packed, store.Packed, targetOf(reflect.New(t.root.typ))); err != nil {
			return nil, 0, err
		}
	}
	// Increment needs decimal, but a type's own unmarshaler might misread that.
	if next := msgp.NextType(packed[1:]); !t.readsJSON && (next == msgp.IntType || next == msgp.UintType) {
		if n, _, err := msgp.ReadInt64Bytes(packed[1:]); err == nil {
			return strconv.AppendInt(e.buf[:len(dst)], n, 10), store.JSON, nil
		}
	}
	return e.buf, store.Packed, nil
}

func (t *tree) read(d *decoder, data []byte, format store.Format, a address) error {
	if format != store.Packed {
		return t.readUnpacked(d, data, format, a)
	}
	if err := d.start(data); err != nil {
		return err
	}
	// At the top, JSON text and other types read each other.
	switch tag, text, _ := extension(d.rest()); {
	case tag == tagRaw && !isRaw(pointee(t.root.typ)):
		return readJSON(text, t.root.view(a))
	case tag != tagRaw && t.root.kind == kindRaw && !msgp.IsNil(d.rest()):
		text, err := JSON(data, format)
		*as[[]byte](a) = text
		return err
	}
	return d.end(d.value(t.root, a))
}
