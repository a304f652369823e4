package codec

// The exact encoding is slower than the plain one, and is used only for values
// in which the walker found something that the plain one would lose.

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// oddOffset reports whether t's offset has seconds, as most zones do before
// 1900. RFC 3339 drops them, which would move the instant.
func oddOffset(t time.Time) bool {
	_, offset := t.Zone()
	return offset%60 != 0
}

func writeTime(enc *jsontext.Encoder, t *time.Time) error {
	if !oddOffset(*t) {
		return errors.ErrUnsupported
	}
	return json.MarshalEncode(enc, t.UTC())
}

// lostIfOmitted reports whether obeying the tag of f, whose value in parent is
// v, could turn an empty collection or an embedded pointer into nil.
func (f *field) lostIfOmitted(parent, v reflect.Value) bool {
	return f.omit && (f.isCollection() && !v.IsNil() && v.Len() == 0 ||
		f.owner != nil && parent.FieldByIndex(f.owner).Elem().IsZero())
}

// structWriter writes each struct that has omittable fields through a stand-in
// struct of pointers to its fields, in which we choose what is left out.
func (all plans) structWriter() *json.Marshalers {
	standIns := map[reflect.Type]reflect.Type{}
	for t, p := range all {
		if p.has(checked) && slices.ContainsFunc(p.fields, func(f field) bool { return f.omit }) {
			standIns[t] = p.standIn()
		}
	}
	return json.MarshalToFunc(func(enc *jsontext.Encoder, ptr any) error {
		v := reflect.ValueOf(ptr).Elem()
		t := standIns[v.Type()]
		if t == nil {
			return errors.ErrUnsupported
		}
		out := reflect.New(t)
		for i, f := range all[v.Type()].fields {
			fv, ok := fieldOf(v, f.index)
			if !ok || f.omit && fv.IsZero() && !f.lostIfOmitted(v, fv) {
				continue
			}
			slot := out.Elem().Field(i + 1)
			if slot.Type() != f.typ {
				fv = fv.Addr()
			}
			slot.Set(fv)
		}
		return json.MarshalEncode(enc, out.Interface())
	})
}

// standInMark keeps a stand-in from being identical to any type of the user's.
type standInMark struct{}

func (p *plan) standIn() reflect.Type {
	fields := []reflect.StructField{{Name: "Mark", Type: reflect.TypeFor[standInMark](), Tag: `json:"-"`}}
	for i, f := range p.fields {
		t, tag := reflect.PointerTo(f.typ), f.name+",omitempty"
		if f.quoted {
			tag += ",string"
			if f.typ.Kind() == reflect.Pointer {
				t = f.typ // the string tag reaches through one pointer only
			}
		}
		fields = append(fields, reflect.StructField{
			Name: fmt.Sprint("F", i), Type: t, Tag: reflect.StructTag(fmt.Sprintf("json:%q", tag)),
		})
	}
	return reflect.StructOf(fields)
}
