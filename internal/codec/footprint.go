package codec

import "reflect"

const (
	mapHeader = 48
	// minSkipped is the length from which asking whether elements hold anything is cheaper than visiting them.
	minSkipped = 16
)

// held estimates the heap bytes that v refers to. Decoded values are trees,
// except for opaque ones: for those, seen is not nil and guards against cycles.
func held(v reflect.Value, seen visited) (n int) {
	if nilable(v.Kind()) && v.IsNil() {
		return 0
	}
	if seen != nil {
		if ref, ok := referenceOf(v); ok {
			if seen[ref] {
				return 0
			}
			seen[ref] = true
		}
	}
	switch v.Kind() {
	case reflect.String:
		return (v.Len() + 7) &^ 7
	case reflect.Pointer, reflect.Interface:
		return int(v.Elem().Type().Size()) + held(v.Elem(), seen)
	case reflect.Slice:
		n = v.Cap() * int(v.Type().Elem().Size())
		fallthrough
	case reflect.Array:
		if v.Len() < minSkipped || !flat(v.Type().Elem(), false) {
			for i := range v.Len() {
				n += held(v.Index(i), seen)
			}
		}
	case reflect.Map:
		key, elem := v.Type().Key(), v.Type().Elem()
		if v.Len() == 0 {
			return mapHeader
		}
		// A map has at least eight slots, and is about two thirds full.
		n = mapHeader + max(8, v.Len()*3/2)*int(key.Size()+elem.Size()+1)
		if v.CanInterface() && (!flat(key, false) || !flat(elem, false)) {
			for k, e := range entries(v) {
				n += held(k, seen) + held(e, seen)
			}
		}
	case reflect.Struct:
		if !frozen(v.Type()) {
			for i := range v.NumField() {
				n += held(v.Field(i), seen)
			}
		}
	}
	return n
}
