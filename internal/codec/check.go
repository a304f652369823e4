package codec

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"reflect"
	"strings"
	"time"
)

const (
	// maxDepth counts pointers and interfaces too. It stays below the decoder's
	// limit of 10,000 levels, so that what is written can be read.
	maxDepth = 9000
	// trackFrom is the depth from which references are remembered; shallow values never pay for it.
	trackFrom = 32
)

// A reference identifies what a pointer, map or slice refers to.
type reference struct {
	typ  reflect.Type
	addr uintptr
	len  int
}

type visited map[reference]bool

// referenceOf returns the identity of v, if v is a pointer, map or slice.
func referenceOf(v reflect.Value) (reference, bool) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Map:
		return reference{v.Type(), v.Pointer(), 0}, true
	case reflect.Slice:
		return reference{v.Type(), v.Pointer(), v.Len()}, true
	}
	return reference{}, false
}

// A walker looks in a value for the losses that its type alone does not show.
type walker struct {
	depth int
	path  visited
	exact bool // the plain encoding would lose something that the exact one keeps
}

// value checks v, whose plan is p. Inside an interface there is no plan, and p is nil.
func (w *walker) value(p *plan, v reflect.Value) error {
	if p != nil && p.typ == timeType {
		t, _ := reflect.TypeAssert[time.Time](v)
		w.exact = w.exact || oddOffset(t)
		return nil
	}
	if p != nil && !p.has(checked) {
		return nil
	}
	if p == nil {
		if err := checkDynamic(v); err != nil {
			return err
		}
	}
	if w.depth >= maxDepth {
		return fmt.Errorf("nested more than %d deep", maxDepth)
	}
	if w.depth >= trackFrom {
		if ref, ok := referenceOf(v); ok {
			if w.path[ref] {
				return errors.New("cycle: the value contains itself")
			}
			if w.path == nil {
				w.path = visited{}
			}
			w.path[ref] = true
			defer delete(w.path, ref)
		}
	}
	w.depth++
	err := w.parts(p, v)
	w.depth--
	return err
}

func (w *walker) parts(p *plan, v reflect.Value) error {
	var elem *plan
	if p != nil {
		elem = p.elem
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if v.IsNil() {
			return nil
		}
		e := v.Elem()
		if elem != nil && nilable(e.Kind()) && e.IsNil() && !elem.has(foreign) {
			return fmt.Errorf("a pointer to a nil %v would come back as a nil pointer", e.Type())
		}
		return w.value(elem, e)
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			if err := w.value(elem, v.Index(i)); err != nil {
				return at(fmt.Sprintf("[%d]", i), err)
			}
		}
	case reflect.Map:
		for k, e := range entries(v) {
			if p != nil {
				if err := w.value(p.key, k); err != nil {
					return err
				}
			}
			if err := w.value(elem, e); err != nil {
				return at(fmt.Sprintf("[%#v]", k), err)
			}
		}
	case reflect.Struct:
		for i := range p.fields {
			f := &p.fields[i]
			if !f.omit && !f.has(checked) {
				continue
			}
			if fv, ok := fieldOf(v, f.index); ok {
				w.exact = w.exact || f.lostIfOmitted(v, fv)
				if err := w.value(f.plan, fv); err != nil {
					return at(f.goName, err)
				}
			}
		}
	}
	return nil
}

// checkDynamic refuses a value inside an interface unless it comes back as the same plain data.
func checkDynamic(v reflect.Value) error {
	t, k := v.Type(), v.Kind()
	ok := true
	switch {
	case t == numberType:
		n := stdjson.Number(v.String())
		_, notInt := n.Int64()
		_, notFloat := n.Float64()
		ok = isNumber(n) && (notInt == nil || notFloat == nil && strings.ContainsAny(string(n), ".eE"))
	case k == reflect.Struct, t.PkgPath() != "" && first(t, writers) != nil:
		ok = false
	case k == reflect.Slice, k == reflect.Array:
		ok = t.Elem() != byteType
	case k == reflect.Map:
		ok = t.Key().Kind() == reflect.String && (t.Key().PkgPath() == "" || first(t.Key(), writers) == nil)
	case v.CanUint():
		ok = v.Uint() <= math.MaxInt64
	}
	if !ok {
		return fmt.Errorf("this %v inside an interface would come back as something else; use a concrete type", t)
	}
	return nil
}

// fieldOf returns the field of v at index, unless a nil embedded pointer is in the way.
func fieldOf(v reflect.Value, index []int) (reflect.Value, bool) {
	f, err := v.FieldByIndexErr(index)
	return f, err == nil
}

// entries yields the keys and elements of a map in two settable values, which
// it reuses so that an entry costs no allocation.
func entries(m reflect.Value) iter.Seq2[reflect.Value, reflect.Value] {
	return func(yield func(k, e reflect.Value) bool) {
		k, e := reflect.New(m.Type().Key()).Elem(), reflect.New(m.Type().Elem()).Elem()
		for it := m.MapRange(); it.Next(); {
			k.SetIterKey(it)
			e.SetIterValue(it)
			if !yield(k, e) {
				return
			}
		}
	}
}
