package codec

import (
	"maps"
	"reflect"
	"slices"
)

// maxGrown is the longest slice that is copied by growing it, which takes one
// allocation where MakeSlice takes two, but doubles the capacity.
const maxGrown = 8

// detach replaces all that the settable value v refers to with copies.
func (p *plan) detach(v reflect.Value) {
	if !p.has(mutable) || nilable(v.Kind()) && v.IsNil() {
		return
	}
	switch v.Kind() {
	case reflect.Interface:
		v.Set(reflect.ValueOf(copyAny(v.Interface())))
	case reflect.Pointer:
		repoint(v)
		p.elem.detach(v.Elem())
	case reflect.Slice:
		n := v.Len()
		v.SetCap(n) // appends to two copies must not meet in spare capacity
		if n > maxGrown {
			out := reflect.MakeSlice(p.typ, n, n)
			reflect.Copy(out, v)
			v.Set(out)
		} else if n > 0 {
			v.Grow(1)
		}
		fallthrough
	case reflect.Array:
		if p.elem.has(mutable) {
			for i := range v.Len() {
				p.elem.detach(v.Index(i))
			}
		}
	case reflect.Map:
		if p.cloneMap != nil {
			v.Set(p.cloneMap(v))
			return
		}
		out := reflect.MakeMapWithSize(p.typ, v.Len())
		for k, e := range entries(v) {
			p.elem.detach(e)
			out.SetMapIndex(k, e)
		}
		v.Set(out)
	case reflect.Struct:
		for _, index := range p.embedded {
			if ptr, ok := fieldOf(v, index); ok && !ptr.IsNil() {
				repoint(ptr)
			}
		}
		for i := range p.fields {
			if f := &p.fields[i]; f.has(mutable) {
				if fv, ok := fieldOf(v, f.index); ok {
					f.detach(fv)
				}
			}
		}
	}
}

// repoint makes ptr point to a shallow copy of its target.
func repoint(ptr reflect.Value) {
	fresh := reflect.New(ptr.Type().Elem())
	fresh.Elem().Set(ptr.Elem())
	ptr.Set(fresh)
}

// copyAny copies what decoding can put in an interface.
func copyAny(v any) any {
	switch v := v.(type) {
	case map[string]any:
		out := maps.Clone(v)
		for k, e := range v {
			switch e.(type) {
			case map[string]any, []any:
				out[k] = copyAny(e)
			}
		}
		return out
	case []any:
		out := slices.Clone(v)
		for i, e := range v {
			out[i] = copyAny(e)
		}
		return out
	}
	return v
}

// mapCloner returns a fast copier for maps of type t, or nil. maps.Clone copies
// whole groups without hashing, but reflection cannot reach it, so it is
// instantiated here for the common types.
func mapCloner(t reflect.Type) func(reflect.Value) reflect.Value {
	return cloners[reflect.MapOf(t.Key(), t.Elem())]
}

var cloners = map[reflect.Type]func(reflect.Value) reflect.Value{}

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
	t := reflect.TypeFor[map[K]E]()
	cloners[t] = func(v reflect.Value) reflect.Value {
		return reflect.ValueOf(maps.Clone(v.Convert(t).Interface().(map[K]E)))
	}
}
