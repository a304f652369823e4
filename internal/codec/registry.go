package codec

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
)

// Codec stores the values of one type through a user's functions.
type Codec struct {
	typ reflect.Type
	marshaler
}

// NewCodec returns the codec of T. NewRegistry checks it.
func NewCodec[T any](marshal func(T) ([]byte, error), unmarshal func([]byte, T) error) Codec {
	if marshal == nil || unmarshal == nil {
		return Codec{}
	}
	return Codec{reflect.TypeFor[T](), marshaler{
		tag:       tagCodec,
		marshal:   func(v any) ([]byte, error) { return marshal(v.(T)) },
		unmarshal: func(v any, data []byte) error { return unmarshal(data, v.(T)) },
	}}
}

// takes reports whether c stores values of type t, which it is given by pointer.
func (c Codec) takes(t reflect.Type) bool {
	if c.typ.Kind() == reflect.Pointer {
		return c.typ == reflect.PointerTo(t)
	}
	if t.Kind() == reflect.Struct && c.typ.NumMethod() > 0 {
		for f := range t.Fields() {
			if f.Anonymous && (f.Type.Implements(c.typ) || reflect.PointerTo(f.Type).Implements(c.typ)) {
				return false // The methods are promoted, and cannot see t's other fields.
			}
		}
	}
	return t.PkgPath() != "" && reflect.PointerTo(t).Implements(c.typ)
}

// Registry holds a cache's codecs and the plans made with them. Nil has no codecs.
type Registry struct {
	codecs []Codec
	plans  snapshot[uintptr, any]   // *Plan[V], by the address of V's descriptor
	firsts [127]atomic.Pointer[any] // the first plan to come for each residue of that address; quicker than plans
	trees  sync.Map                 // *tree, by reflect.Type
}

var noCodecs Registry

// NewRegistry checks codecs and returns their registry. The first that takes a type is used.
func NewRegistry(codecs []Codec) (*Registry, error) {
	for i, c := range codecs {
		if c.typ == nil {
			return nil, fmt.Errorf("codec %d lacks a function; give NewCodec both", i)
		}
		if c.typ.Kind() != reflect.Interface && (c.typ.Kind() != reflect.Pointer || c.typ.Name() != "") {
			return nil, fmt.Errorf("codec %d is for %v, which unmarshal cannot fill; use a pointer or an interface type", i, c.typ)
		}
	}
	if len(codecs) == 0 {
		return &noCodecs, nil
	}
	return &Registry{codecs: slices.Clone(codecs)}, nil
}

func (r *Registry) codec(t reflect.Type) *Codec {
	if i := slices.IndexFunc(r.codecs, func(c Codec) bool { return c.takes(t) }); i >= 0 {
		return &r.codecs[i]
	}
	return nil
}

func (r *Registry) tree(t reflect.Type) *tree {
	found, ok := r.trees.Load(t)
	if !ok {
		found, _ = r.trees.LoadOrStore(t, newTree(r, t))
	}
	return found.(*tree)
}

// A snapshot is a map that is copied on write, so that readers share no lock.
// Of two racing puts one may be lost, so it holds only what can be made again.
type snapshot[K comparable, V any] struct{ atomic.Pointer[map[K]V] }

func (s *snapshot[K, V]) all() map[K]V {
	if m := s.Load(); m != nil {
		return *m
	}
	return nil
}

func (s *snapshot[K, V]) put(key K, value V) {
	next := map[K]V{key: value}
	maps.Copy(next, s.all())
	s.Store(&next)
}
