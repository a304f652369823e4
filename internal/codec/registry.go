package codec

import (
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/larder/larder/store"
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

// userinfoCodec stores the one private part of a url.URL, which can then go by its
// structure. The URL's own marshalers change paths such as "/Zürich".
var userinfoCodec = NewCodec(
	func(u *url.Userinfo) ([]byte, error) { return []byte(u.String()), nil },
	func(text []byte, u *url.Userinfo) error {
		parsed, err := url.Parse("//" + string(text) + "@host")
		if err != nil || parsed.User == nil {
			return errDamaged // the parser's error would show a password
		}
		*u = *parsed.User
		return nil
	})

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
	codecs   []Codec
	maxSize  int
	tooLarge error
	trees    sync.Map // *tree, by reflect.Type
	plans    sync.Map // *Plan[V], by reflect.Type
	// firsts has the first plan to come for each residue of a type's address. It is quicker than plans.
	firsts [509]atomic.Pointer[any]
}

var noCodecs, _ = NewRegistry(nil, MaxSize)

// NewRegistry checks codecs and returns their registry. The first that takes a
// type is used. Packing a value stops with ErrValueTooLarge once it passes maxSize bytes.
func NewRegistry(codecs []Codec, maxSize int) (*Registry, error) {
	for i, c := range codecs {
		if c.typ == nil {
			return nil, fmt.Errorf("codec %d lacks a function; give NewCodec both", i)
		}
		if c.typ.Kind() != reflect.Interface && (c.typ.Kind() != reflect.Pointer || c.typ.Name() != "") {
			return nil, fmt.Errorf("codec %d is for %v, which unmarshal cannot fill; use a pointer or an interface type", i, c.typ)
		}
	}
	tooLarge := fmt.Errorf("%w: it has more than %d bytes", store.ErrValueTooLarge, maxSize)
	return &Registry{codecs: append(slices.Clone(codecs), userinfoCodec), maxSize: maxSize, tooLarge: tooLarge}, nil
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
