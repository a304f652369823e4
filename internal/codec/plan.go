package codec

import (
	stdjson "encoding/json"
	"fmt"
	"iter"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// traits are facts about a type or anything that it holds.
type traits uint8

const (
	mutable  traits = 1 << iota // holds references, so a copy must be deep
	opaque                      // holds references that cannot be copied
	checked                     // some values need a look before encoding
	foreign                     // has marshalers that we know nothing about
	hooked                      // needs our own marshalers: any, json.Number, raw JSON
	namedAny                    // holds a defined type whose underlying type is any
)

// A plan is what is known about one type. Plans of recursive types form cycles.
type plan struct {
	traits
	typ       reflect.Type
	custom    bool // written by its own marshaler, not by its parts
	building  bool
	key, elem *plan
	fields    []field // with those of embedded structs
	embedded  [][]int // index paths of embedded pointers, outer before inner
	cloneMap  func(reflect.Value) reflect.Value
}

// A field is one member of a struct's JSON object.
type field struct {
	*plan
	name, goName string
	index        []int
	owner        []int // index path of the nearest embedded pointer above it
	omit, quoted bool  // tagged omitempty or omitzero; tagged string
}

func (t traits) has(one traits) bool { return t&one != 0 }

var (
	timeType   = reflect.TypeFor[time.Time]()
	numberType = reflect.TypeFor[stdjson.Number]()
	byteType   = reflect.TypeFor[byte]()
)

// frozen reports whether t is known never to change what it points to.
func frozen(t reflect.Type) bool {
	return t == timeType || t == reflect.TypeFor[netip.Addr]() ||
		t == reflect.TypeFor[netip.AddrPort]() || t == reflect.TypeFor[netip.Prefix]()
}

func isRaw(t reflect.Type) bool {
	return t == reflect.TypeFor[stdjson.RawMessage]() || t == reflect.TypeFor[jsontext.Value]()
}

func nilable(k reflect.Kind) bool {
	return k == reflect.Pointer || k == reflect.Slice || k == reflect.Map || k == reflect.Interface
}

func numeric(k reflect.Kind) bool { return reflect.Int <= k && k <= reflect.Float64 }

// flat reports whether t holds no references, apart from strings if those are allowed.
func flat(t reflect.Type, allowStrings bool) bool {
	switch t.Kind() {
	case reflect.String:
		return allowStrings
	case reflect.Array:
		return flat(t.Elem(), allowStrings)
	case reflect.Struct:
		if frozen(t) {
			return true
		}
		for f := range t.Fields() {
			if !flat(f.Type, allowStrings) {
				return false
			}
		}
		return true
	}
	return t.Kind() <= reflect.Complex128
}

// plans holds the plan of every type reachable from one root.
type plans map[reflect.Type]*plan

func (all plans) build(t reflect.Type) (*plan, error) {
	if p := all[t]; p != nil {
		if p.building {
			p.traits |= checked // only a recursive type can hold a cycle
		}
		return p, nil
	}
	p := &plan{typ: t, building: true}
	all[t] = p
	defer func() { p.building = false }()

	writes, reads, err := marshalers(t)
	if err != nil {
		return nil, err
	}
	if nilable(t.Kind()) {
		p.traits |= mutable
	}
	if t.Kind() == reflect.Map {
		p.cloneMap = mapCloner(t)
	}
	switch {
	case t == timeType:
		p.traits |= checked
	case t == numberType, isRaw(t):
		p.traits |= hooked
	case reads && !frozen(t):
		p.traits |= foreign
		if !flat(t, true) && !flatCollection(t) {
			p.traits |= opaque
		}
	}
	if p.custom = writes; p.custom {
		p.elem = &plan{} // if it is ever copied, its elements are flat
		return p, nil
	}
	return p, all.parts(p)
}

func flatCollection(t reflect.Type) bool {
	k := t.Kind()
	return (k == reflect.Slice || k == reflect.Map && flat(t.Key(), true)) && flat(t.Elem(), true)
}

// parts plans what a type without a marshaler is made of.
func (all plans) parts(p *plan) (err error) {
	switch t := p.typ; t.Kind() {
	case reflect.Struct:
		return all.addFields(p, t, nil, nil, "")
	case reflect.Interface:
		if t.NumMethod() > 0 {
			return fmt.Errorf("interface %v does not say which type to build", t)
		}
		p.traits |= checked | hooked
		if t != reflect.TypeFor[any]() {
			p.traits |= namedAny
		}
	case reflect.Map:
		if p.key, err = all.build(t.Key()); err != nil {
			return at("[key]", err)
		}
		if k := t.Key().Kind(); !p.key.custom && k != reflect.String && !numeric(k) {
			return fmt.Errorf("map key %v is not a string, a number or a text marshaler", t.Key())
		}
		fallthrough
	case reflect.Slice, reflect.Array:
		p.elem, err = all.build(t.Elem())
		return at("[]", err)
	case reflect.Pointer:
		if nilable(t.Elem().Kind()) {
			p.traits |= checked
		}
		p.elem, err = all.build(t.Elem())
		for e := p.elem; e != nil && e.typ.Kind() == reflect.Pointer; e = e.elem {
			if e == p {
				return fmt.Errorf("%v points only to itself", t)
			}
		}
	case reflect.Func, reflect.Chan, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return fmt.Errorf("JSON cannot carry a %v", t.Kind())
	}
	return err
}

// addFields adds to p the fields of t, which is p's type or a struct embedded in it at index.
func (all plans) addFields(p *plan, t reflect.Type, index, owner []int, prefix string) error {
	for sf := range storedFields(t) {
		tag := strings.Split(sf.Tag.Get("json"), ",")
		f := field{
			name: tag[0], goName: prefix + "." + sf.Name,
			index: slices.Concat(index, sf.Index), owner: owner,
			omit:   slices.Contains(tag[1:], "omitempty") || slices.Contains(tag[1:], "omitzero"),
			quoted: slices.Contains(tag[1:], "string"),
		}
		if sf.Anonymous && f.name == "" || slices.Contains(tag[1:], "embed") {
			if err := all.embed(p, sf, f); err != nil {
				return err
			}
			continue
		}
		if !sf.IsExported() {
			return refuse(f.goName, `unexported field would be lost; export it, tag it json:"-" or give %v a marshaler`, t)
		}
		if f.name == "" {
			f.name = sf.Name
		}
		if i := slices.IndexFunc(p.fields, func(g field) bool { return g.name == f.name }); i >= 0 {
			return refuse(f.goName, "has the same JSON name, %q, as %s", f.name, p.fields[i].goName[1:])
		}
		var err error
		if f.plan, err = all.build(sf.Type); err != nil {
			return at(f.goName, err)
		}
		if f.omit && (f.owner != nil || f.isCollection()) {
			p.traits |= checked
		}
		p.fields = append(p.fields, f)
	}
	return nil
}

func (all plans) embed(p *plan, sf reflect.StructField, f field) error {
	t := sf.Type
	if t.Kind() == reflect.Pointer {
		if !sf.IsExported() {
			return refuse(f.goName, "an embedded pointer to an unexported type cannot be set")
		}
		t, f.owner = t.Elem(), f.index
		again := func(index []int) bool {
			return slices.Equal(index, f.index[:min(len(index), len(f.index))]) && p.typ.FieldByIndex(index).Type == sf.Type
		}
		if slices.ContainsFunc(p.embedded, again) {
			return refuse(f.goName, "embeds itself, so its fields hide each other")
		}
		p.embedded = append(p.embedded, f.index)
		p.traits |= mutable
	}
	if t.Kind() != reflect.Struct || first(t, writers) != nil || first(t, readers) != nil {
		return refuse(f.goName, "embedded %v is not a plain struct, so it needs a JSON name", t)
	}
	return all.addFields(p, t, f.index, f.owner, f.goName)
}

// storedFields yields the fields of t that hold data and are not opted out.
func storedFields(t reflect.Type) iter.Seq[reflect.StructField] {
	return func(yield func(reflect.StructField) bool) {
		for f := range t.Fields() {
			padding := f.Name == "_" || !f.IsExported() && f.Type.Size() == 0
			if !padding && f.Tag.Get("json") != "-" && !yield(f) {
				return
			}
		}
	}
}

func (p *plan) isCollection() bool {
	return p.typ.Kind() == reflect.Slice || p.typ.Kind() == reflect.Map
}

// children returns the plans of the parts that p's JSON is written from.
func (p *plan) children() (out []*plan) {
	if p.key != nil {
		out = append(out, p.key)
	}
	if p.elem != nil && !p.custom {
		out = append(out, p.elem)
	}
	for _, f := range p.fields {
		out = append(out, f.plan)
	}
	return out
}

// spreadTraits gives each plan the traits of its parts. Recursive types need several passes.
func (all plans) spreadTraits() {
	for changed := true; changed; {
		changed = false
		for _, p := range all {
			for _, c := range p.children() {
				changed = changed || c.traits&^p.traits != 0
				p.traits |= c.traits
			}
		}
	}
}
