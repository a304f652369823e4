package codec

import (
	"reflect"
	"slices"
)

// visited is a set of pointers, maps and slices. It ignores other values.
type visited map[reference]bool

type reference struct {
	typ  reflect.Type
	addr uintptr
	len  int
}

func referenceOf(v reflect.Value) reference {
	switch v.Kind() {
	case reflect.Pointer, reflect.Map:
		return reference{v.Type(), v.Pointer(), 0}
	case reflect.Slice:
		return reference{v.Type(), v.Pointer(), v.Len()}
	}
	return reference{}
}

// add reports whether v is new to the set.
func (s *visited) add(v reflect.Value) bool {
	ref := referenceOf(v)
	if ref.typ == nil || (*s)[ref] {
		return ref.typ == nil
	}
	if *s == nil {
		*s = visited{}
	}
	(*s)[ref] = true
	return true
}

func (s *visited) remove(v reflect.Value) { delete(*s, referenceOf(v)) }

// hasCycle reports whether v's exported parts lead in a circle. onPath has the
// references that were met, and whether each leads to v.
func hasCycle(v reflect.Value, onPath map[reference]bool) bool {
	if ref := referenceOf(v); ref.addr != 0 {
		if leadsHere, met := onPath[ref]; met {
			return leadsHere
		}
		onPath[ref] = true
		defer func() { onPath[ref] = false }()
	}
	var parts []reflect.Value
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		parts = append(parts, v.Elem())
	case reflect.Slice, reflect.Array, reflect.Map:
		for _, elem := range v.Seq2() {
			parts = append(parts, elem)
		}
	case reflect.Struct:
		for f, value := range v.Fields() {
			if f.IsExported() || f.Anonymous {
				parts = append(parts, value)
			}
		}
	}
	return slices.ContainsFunc(parts, func(part reflect.Value) bool { return hasCycle(part, onPath) })
}
