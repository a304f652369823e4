package codec

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/tinylib/msgp/msgp"
)

// trackFrom is the depth from which cycles are looked for, so that shallow values do not pay for it.
const trackFrom = 32

type encoder struct {
	buf      []byte
	registry *Registry
	depth    int
	path     visited // the references that lead to the value in hand
	inAny    bool
}

// value appends v, which must be addressable.
func (e *encoder) value(p *plan, v reflect.Value) error {
	switch p.kind {
	case reflect.Bool:
		e.buf = msgp.AppendBool(e.buf, v.Bool())
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		e.buf = msgp.AppendInt64(e.buf, v.Int())
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		if e.inAny && v.Uint() > math.MaxInt64 {
			return fmt.Errorf("this %v inside an interface does not fit an int64; use a concrete type", p.typ)
		}
		e.buf = msgp.AppendUint64(e.buf, v.Uint())
	case reflect.Float32:
		e.buf = msgp.AppendFloat32(e.buf, *pointerTo[float32](v))
	case reflect.Float64:
		e.buf = msgp.AppendFloat64(e.buf, v.Float())
	case reflect.Complex64, reflect.Complex128:
		return e.value(p.elem, viewAs(p.elem.typ, v))
	case reflect.String:
		e.buf = msgp.AppendString(e.buf, v.String())
	case kindNumber:
		e.buf = appendExtension(e.buf, tagNumber, []byte(v.String()))
	case kindTime:
		e.buf = appendTime(e.buf, *pointerTo[time.Time](v))
	case kindMarshaled:
		tag, payload, err := p.marshal(v)
		e.buf = appendExtension(e.buf, tag, payload)
		return err
	default:
		return e.nested(p, v)
	}
	return nil
}

// nested appends a value that holds others, within the limits.
func (e *encoder) nested(p *plan, v reflect.Value) error {
	switch {
	case nilable(v.Kind()) && v.IsNil():
		e.null(p)
		return nil
	case e.depth >= maxDepth:
		return errTooDeep
	case len(e.buf) > maxSize:
		return errTooLarge
	case e.depth >= trackFrom:
		if !e.path.add(v) {
			return errors.New(`cycle: the value contains itself; tag the field that points back larder:"-"`)
		}
		defer e.path.remove(v)
	}
	e.depth++
	err := e.contents(p, v)
	e.depth--
	return err
}

func (e *encoder) null(p *plan) {
	switch {
	case !e.inAny || p.kind == reflect.Interface:
		e.buf = msgp.AppendNil(e.buf)
	case p.kind == kindBytes:
		e.buf = appendExtension(e.buf, tagTypedNil, []byte("b"))
	case p.kind == reflect.Map:
		e.buf = appendExtension(e.buf, tagTypedNil, []byte("m"))
	default:
		e.buf = appendExtension(e.buf, tagTypedNil, []byte("s"))
	}
}

func (e *encoder) contents(p *plan, v reflect.Value) error {
	switch p.kind {
	case kindBytes:
		e.buf = msgp.AppendBytes(e.buf, v.Bytes())
	case kindRaw:
		e.buf = appendExtension(e.buf, tagRaw, v.Bytes())
	case reflect.Interface:
		return e.dynamic(v.Interface())
	case reflect.Pointer:
		start := len(e.buf)
		err := e.value(p.elem, v.Elem())
		target := e.buf[start:]
		if tag, _, _ := extension(target); tag == tagPointer || msgp.IsNil(target) {
			e.buf = appendExtension(e.buf[:start], tagPointer, bytes.Clone(target))
		}
		return err
	case reflect.Slice, reflect.Array:
		e.buf = msgp.AppendArrayHeader(e.buf, uint32(v.Len()))
		for i := range v.Len() {
			if err := e.value(p.elem, v.Index(i)); err != nil {
				return at(fmt.Sprintf("[%d]", i), err)
			}
		}
	case reflect.Map:
		e.buf = msgp.AppendMapHeader(e.buf, uint32(v.Len()))
		for key, elem := range entries(v) {
			if err := e.value(p.key, key); err != nil {
				return at("[key]", err)
			}
			if err := e.value(p.elem, elem); err != nil {
				return at(fmt.Sprintf("[%#v]", key), err)
			}
		}
	case reflect.Struct:
		fields := p.fields
		if p.embeds {
			fields = p.stored(v)
		}
		e.buf = msgp.AppendMapHeader(e.buf, uint32(len(fields)))
		for i := range fields {
			f := &fields[i]
			e.buf = append(e.buf, f.packed...)
			if err := e.value(f.plan, f.reach(v)); err != nil {
				return at(f.path, err)
			}
		}
	}
	return nil
}

// dynamic appends what an interface holds.
func (e *encoder) dynamic(v any) error {
	switch v := v.(type) {
	case string:
		e.buf = msgp.AppendString(e.buf, v)
	case float64:
		e.buf = msgp.AppendFloat64(e.buf, v)
	default:
		t := e.registry.tree(reflect.TypeOf(v))
		if t.needsType {
			return fmt.Errorf("this %T inside an interface would come back as something else; use a concrete type", v)
		}
		defer func(was bool) { e.inAny = was }(e.inAny)
		e.inAny = true
		return e.value(t.root, addressable(reflect.ValueOf(v)))
	}
	return nil
}
