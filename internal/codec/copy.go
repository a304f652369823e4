package codec

import (
	"maps"
	"reflect"
	"slices"

	"github.com/larder/larder/store"
)

// Sharing says how one decoded value can serve several callers.
type Sharing uint8

const (
	// Immutable values hold no mutable reference: assignment copies them.
	Immutable Sharing = iota
	// Copyable values need [Plan.Detach].
	Copyable
	// Opaque values hold state that only their own unmarshaler can rebuild.
	Opaque
)

// Sharing reports how a V that was decoded from the given format can serve several callers.
func (p *Plan[V]) Sharing(format store.Format) Sharing {
	switch {
	case p.opaque, p.opaqueAsJSON && format != store.Packed:
		return Opaque
	case p.root.mutable:
		return Copyable
	}
	return Immutable
}

// Detach makes the shallow copy *v a deep one. The original must come from Decode
// and not be Opaque.
func (p *Plan[V]) Detach(v *V) {
	if p.root.mutable {
		p.root.detach(addressOf(v))
	}
}

// detach replaces all that the mutable value at a refers to with copies. It
// lets a escape nowhere, so that the copy can stay on the caller's stack.
func (p *plan) detach(a address) {
	switch {
	case p.kind == reflect.Struct:
		// What a cached value refers to is seldom in the CPU's cache. It arrives while its copy is allocated.
		for _, part := range p.parts {
			if part.nilable {
				as[address](a.plus(part.offset)).prefetch()
			}
		}
		for _, part := range p.parts {
			if a := a.plus(part.offset); part.flatSlice && as[slice](a).len > 0 {
				*as[slice](a) = part.elem.grown(*as[slice](a), as[slice](a).len) // as detach would, three calls sooner
			} else {
				part.detach(a)
			}
		}
	case p.kind == reflect.Array:
		p.elem.detachEach(a, p.len)
	case as[address](a).isNil():
	case p.kind == reflect.Interface:
		*as[any](a) = copyAny(*as[any](a))
	case p.cloneMap != nil:
		*as[address](a) = p.cloneMap(*as[address](a))
	case p.kind == reflect.Map:
		*as[address](a) = p.cloneAnyMap(*as[address](a))
	case p.kind == reflect.Pointer:
		*as[address](a) = p.elem.clone(slice{*as[address](a), 1, 1}).data
	default:
		*as[slice](a) = p.elem.clone(*as[slice](a))
	}
}

func (p *plan) detachEach(first address, n int) {
	for i := 0; p.mutable && i < n; i++ {
		p.detach(p.nth(first, i))
	}
}

// clone returns a deep copy of a slice of p's type.
func (p *plan) clone(old slice) slice {
	out := p.grown(old, old.len)
	p.detachEach(out.data, out.len)
	return out
}

func (p *plan) cloneAnyMap(m address) address {
	old := p.view(addressOf(&m))
	out := reflect.MakeMapWithSize(p.typ, old.Len())
	for key, elem := range entries(old) {
		p.elem.detachEach(locationOf(elem), 1)
		out.SetMapIndex(key, elem)
	}
	return targetOf(out)
}

// cloners has maps.Clone for the common types. It copies whole groups without
// hashing, but reflection cannot reach it.
var cloners = map[reflect.Type]func(address) address{}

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
	cloners[reflect.TypeFor[map[K]E]()] = func(m address) address {
		return targetOf(reflect.ValueOf(maps.Clone(*as[map[K]E](addressOf(&m)))))
	}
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
