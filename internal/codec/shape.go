package codec

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/zeebo/xxh3"
)

// shapeOf hashes the names and kinds under root. Shapes are stored, so nothing
// in this file may change what it computes.
//
// Each round hashes every type with its parts' hashes from the round before,
// until no more types are told apart. Unlike a descent, that depends neither on
// which types are shared or recursive, nor on how many paths lead to each.
func shapeOf(root *plan) uint64 {
	hashes, hasStruct := map[*plan]uint64{}, false
	for todo := []*plan{root}; len(todo) > 0; todo = todo[1:] {
		p := todo[0].pointee()
		if _, ok := hashes[p]; !ok {
			hashes[p] = 0
			hasStruct = hasStruct || p.shapeKind() == "struct"
			todo = append(todo, p.children()...)
		}
	}
	if !hasStruct {
		return 0
	}
	for classes := 0; ; {
		next := make(map[*plan]uint64, len(hashes))
		for p := range hashes {
			next[p] = p.shapeHash(hashes)
		}
		hashes = next
		distinct := slices.Compact(slices.Sorted(maps.Values(hashes)))
		if len(distinct) == classes {
			return max(1, xxh3.HashString(fmt.Sprint(hashes[root.pointee()], distinct)))
		}
		classes = len(distinct)
	}
}

func (p *plan) shapeHash(previous map[*plan]uint64) uint64 {
	var parts []string
	if p.typ.Kind() == reflect.Struct {
		for _, f := range p.fields {
			parts = append(parts, fmt.Sprintf("%x %t %d", f.name, f.quoted, previous[f.pointee()]))
		}
		slices.Sort(parts)
	} else {
		for _, c := range p.children() {
			parts = append(parts, fmt.Sprint(previous[c.pointee()]))
		}
	}
	return xxh3.HashString(fmt.Sprint(p.shapeKind(), parts))
}

func (p *plan) pointee() *plan {
	for p.typ.Kind() == reflect.Pointer {
		p = p.elem
	}
	return p
}

// shapeKind leaves out the width of numbers: a value that does not fit fails to decode.
func (p *plan) shapeKind() string {
	switch k := p.typ.Kind(); {
	case p.typ == timeType:
		return "time"
	case p.typ == numberType:
		return "number"
	case p.custom:
		return "custom"
	case k == reflect.Float32, k == reflect.Float64:
		return "float"
	case numeric(k):
		return "integer"
	case k != reflect.Slice && k != reflect.Array:
		return k.String() // bool, string, map, struct or interface
	case p.elem.typ == byteType:
		return "bytes"
	}
	return "list"
}
