package codec

// This is the one file that uses unsafe. A copy is on the path of a hit, and
// works by offsets so that the value can stay on the caller's stack.

import (
	"maps"
	"reflect"
	"slices"
	"unsafe"
)

// Sharing says how one decoded value can serve several callers.
type Sharing uint8

const (
	// Immutable values hold no mutable reference: assignment copies them.
	Immutable Sharing = iota
	// Copyable values need [Plan.Copy].
	Copyable
	// Opaque values hold state that only their own unmarshaler can rebuild.
	Opaque
)

// Sharing reports how a decoded V can serve several callers.
func (p *Plan[V]) Sharing() Sharing {
	switch {
	case p.opaque:
		return Opaque
	case p.root.mutable:
		return Copyable
	}
	return Immutable
}

// Copy returns a deep copy of *v, which must come from Decode and not be Opaque.
func (p *Plan[V]) Copy(v *V) V {
	out := *v
	if p.root.mutable {
		p.root.detach(unsafe.Pointer(&out))
	}
	return out
}

// A part is a field of a struct.
type part struct {
	*plan
	offset uintptr
}

// detach replaces all that the mutable value at ptr refers to with copies.
func (p *plan) detach(ptr unsafe.Pointer) {
	switch p.kind {
	case reflect.Struct:
		for _, part := range p.parts {
			part.detach(unsafe.Add(ptr, part.offset))
		}
	case reflect.Array:
		p.elem.detachEach(ptr, p.typ.Len())
	case reflect.Interface:
		*(*any)(ptr) = copyAny(*(*any)(ptr))
	case reflect.Pointer, reflect.Map:
		if target := (*unsafe.Pointer)(ptr); *target != nil {
			*target = p.clone(*target)
		}
	default:
		p.detachSlice(ptr)
	}
}

func (p *plan) detachEach(first unsafe.Pointer, n int) {
	for i := 0; p.mutable && i < n; i++ {
		p.detach(unsafe.Add(first, uintptr(i)*p.typ.Size()))
	}
}

type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

func (p *plan) detachSlice(ptr unsafe.Pointer) {
	header := (*sliceHeader)(ptr)
	switch {
	case header.len == 0:
		header.cap = 0 // Appends to two copies must not meet in spare capacity.
	case p.elem.kind == reflect.String:
		*(*[]string)(ptr) = slices.Clone(*(*[]string)(ptr))
	default:
		// Growing a nil slice takes one allocation, where MakeSlice takes two.
		old := *header
		*header = sliceHeader{}
		v := reflect.NewAt(p.typ, ptr).Elem()
		v.Grow(old.len)
		header.len = old.len
		reflect.Copy(v, reflect.NewAt(p.typ, unsafe.Pointer(&old)).Elem())
		p.elem.detachEach(header.data, header.len)
	}
}

// clone returns a deep copy of a pointer or a map, either of which is one word.
func (p *plan) clone(old unsafe.Pointer) unsafe.Pointer {
	if p.cloneMap != nil {
		return p.cloneMap(old)
	}
	if p.kind == reflect.Pointer {
		out := reflect.New(p.elem.typ)
		out.Elem().Set(reflect.NewAt(p.elem.typ, old).Elem())
		p.elem.detachEach(out.UnsafePointer(), 1)
		return out.UnsafePointer()
	}
	m := reflect.NewAt(p.typ, unsafe.Pointer(new(old))).Elem()
	out := reflect.MakeMapWithSize(p.typ, m.Len())
	for key, elem := range entries(m) {
		p.elem.detachEach(unsafe.Pointer(elem.UnsafeAddr()), 1)
		out.SetMapIndex(key, elem)
	}
	return out.UnsafePointer()
}

// copyAny copies what decoding can put in an interface.
func copyAny(v any) any {
	switch v := v.(type) {
	case map[string]any:
		out := maps.Clone(v)
		for key, elem := range v {
			switch elem.(type) {
			case map[string]any, []any, []byte:
				out[key] = copyAny(elem)
			}
		}
		return out
	case []any:
		out := slices.Clone(v)
		for i, elem := range v {
			out[i] = copyAny(elem)
		}
		return out
	case []byte:
		return slices.Clone(v)
	}
	return v
}

// A mapCloner calls maps.Clone, which copies whole groups without hashing.
// Reflection cannot reach it, so it is instantiated here for the common types.
type mapCloner func(unsafe.Pointer) unsafe.Pointer

var cloners = map[reflect.Type]mapCloner{}

func init() {
	addCloners[string]()
	addCloners[int]()
	addCloners[int64]()
}

func addCloners[K comparable]() {
	addCloner[K, string]()
	addCloner[K, bool]()
	addCloner[K, int]()
	addCloner[K, int64]()
	addCloner[K, uint64]()
	addCloner[K, float32]()
	addCloner[K, float64]()
	addCloner[K, struct{}]()
}

func addCloner[K comparable, E any]() {
	cloners[reflect.TypeFor[map[K]E]()] = func(old unsafe.Pointer) unsafe.Pointer {
		out := maps.Clone(*(*map[K]E)(unsafe.Pointer(&old)))
		return *(*unsafe.Pointer)(unsafe.Pointer(&out))
	}
}

// pointerTo returns the address of v, whose underlying type must be T's.
func pointerTo[T any](v reflect.Value) *T { return (*T)(unsafe.Pointer(v.UnsafeAddr())) }

// viewAs returns the addressable v as a t of the same layout, even if v is an unexported field.
func viewAs(t reflect.Type, v reflect.Value) reflect.Value {
	return reflect.NewAt(t, unsafe.Pointer(v.UnsafeAddr())).Elem()
}
