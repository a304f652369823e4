package codec

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"

	"github.com/tinylib/msgp/msgp"
)

// chunkSize is the most bytes that short strings share. One allocation serves
// many of them, and a string that outlives the others holds little memory.
const chunkSize = 256

// errMisfit stands for an error that value will describe.
var errMisfit = errors.New("misfit")

type decoder struct {
	rest   []byte
	depth  int
	budget int // how many more elements the data could hold, at a byte each
	chunk  strings.Builder
	inKey  bool
	asJSON bool // Dynamic values are built to be printed.
}

func newDecoder(data []byte) (decoder, error) {
	if len(data) == 0 || data[0] != version {
		return decoder{}, errors.New("it was not packed by this version of Larder")
	}
	return decoder{rest: data[1:], budget: len(data)}, nil
}

// end returns err, or an error if there is data left over.
func (d *decoder) end(err error) error {
	if err == nil && len(d.rest) > 0 {
		return errDamaged
	}
	return err
}

// value reads into v, which must be addressable and zero.
func (d *decoder) value(p *plan, v reflect.Value) error {
	start, fits := d.rest, true
	var err error
	switch p.kind {
	case reflect.Bool:
		*pointerTo[bool](v), d.rest, err = msgp.ReadBoolBytes(d.rest)
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		var n int64
		n, d.rest, err = msgp.ReadInt64Bytes(d.rest)
		v.SetInt(n)
		fits = v.Int() == n
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		var n uint64
		n, d.rest, err = msgp.ReadUint64Bytes(d.rest)
		v.SetUint(n)
		fits = v.Uint() == n
	case reflect.Float32, reflect.Float64:
		fits = d.float(v)
	case reflect.String:
		*pointerTo[string](v), err = d.string()
	case reflect.Complex64, reflect.Complex128:
		return d.value(p.elem, viewAs(p.elem.typ, v))
	case reflect.Interface:
		*pointerTo[any](v), err = d.dynamic()
		return err
	case kindNumber, kindTime, kindMarshaled:
		if err = d.extended(p, v); !errors.Is(err, errMisfit) {
			return err
		}
	default:
		if nilable(v.Kind()) && d.null(p) {
			return nil
		}
		if d.depth >= maxDepth {
			return errTooDeep
		}
		d.depth++
		err = d.contents(p, v)
		d.depth--
		if err == nil || !errors.Is(err, errMisfit) {
			return err
		}
	}
	if err != nil || !fits {
		return fmt.Errorf("the stored %v does not fit a %v", msgp.NextType(start), p.typ)
	}
	return nil
}

// float reads any number that v can hold exactly.
func (d *decoder) float(v reflect.Value) bool {
	var err error
	next := msgp.NextType(d.rest)
	switch {
	case next == msgp.Float32Type && v.Kind() == reflect.Float32:
		*pointerTo[float32](v), d.rest, err = msgp.ReadFloat32Bytes(d.rest)
		return err == nil
	case next == msgp.IntType, next == msgp.UintType:
		var n int64
		n, d.rest, err = msgp.ReadInt64Bytes(d.rest)
		v.SetFloat(float64(n))
		return err == nil && v.Float() < math.MaxInt64 && int64(v.Float()) == n
	}
	var f float64
	f, d.rest, err = msgp.ReadFloat64Bytes(d.rest)
	v.SetFloat(f)
	return err == nil && (v.Float() == f || math.IsNaN(f))
}

func (d *decoder) string() (string, error) {
	text, rest, err := msgp.ReadStringZC(d.rest)
	d.rest = rest
	if len(text) == 0 || len(text) > chunkSize/4 {
		return string(text), err
	}
	if len(text) > d.chunk.Cap()-d.chunk.Len() {
		d.chunk.Reset()
		d.chunk.Grow(min(chunkSize, len(text)+len(rest)))
	}
	d.chunk.Write(text)
	return d.chunk.String()[d.chunk.Len()-len(text):], nil
}

// extended reads a value that is stored as an extension.
func (d *decoder) extended(p *plan, v reflect.Value) (err error) {
	tag, payload, rest := extension(d.rest)
	d.rest = rest
	switch {
	case p.kind == kindTime && tag == tagTime:
		*pointerTo[time.Time](v), err = readTime(payload)
	case p.kind == kindNumber && tag == tagNumber:
		v.SetString(string(payload))
	case p.kind == kindRaw && tag == tagRaw:
		v.SetBytes(bytes.Clone(payload))
	default:
		var built reflect.Value
		if built, err = p.unmarshal(tag, payload); err != nil {
			return err
		}
		// A pointer takes what was built where it is, since that may point to itself.
		if v.Type() == p.typ {
			built = built.Elem()
		}
		v.Set(built)
	}
	return err
}

// null reads a nil, if that is next.
func (d *decoder) null(p *plan) bool {
	if msgp.IsNil(d.rest) {
		d.rest = d.rest[1:]
		return true
	}
	tag, _, rest := extension(d.rest)
	if tag != tagTypedNil || p.kind == reflect.Pointer {
		return false
	}
	d.rest = rest
	return true
}

// header reads the length of an array or a map. All lengths come out of one
// budget, so that nested headers cannot each claim the same bytes.
func (d *decoder) header(read func([]byte) (uint32, []byte, error)) (int, error) {
	n, rest, err := read(d.rest)
	if err != nil {
		return 0, errMisfit
	}
	if uint64(n) > uint64(d.budget) {
		return 0, errDamaged
	}
	d.rest = rest
	d.budget -= int(n)
	return int(n), nil
}

// room returns how many of n elements of the given size to allocate before any is read.
func (d *decoder) room(n int, size uintptr) int {
	return min(n, 1+16*len(d.rest)/int(size+1))
}

func (d *decoder) contents(p *plan, v reflect.Value) error {
	switch p.kind {
	case reflect.Struct:
		return d.structure(p, v)
	case reflect.Slice, reflect.Array:
		return d.list(p, v)
	case reflect.Map:
		return d.mapping(p, v)
	case reflect.Pointer:
		return d.pointer(p, v)
	case kindRaw:
		return d.extended(p, v)
	}
	b, rest, err := msgp.ReadBytesZC(d.rest)
	switch {
	case err != nil, v.Kind() == reflect.Array && v.Len() != len(b):
		return errMisfit
	case v.Kind() == reflect.Array:
		copy(v.Bytes(), b)
	default:
		v.SetBytes(bytes.Clone(b))
	}
	d.rest = rest
	return nil
}

func (d *decoder) pointer(p *plan, v reflect.Value) error {
	if p.elem.kind == kindMarshaled {
		return d.extended(p.elem, v)
	}
	v.Set(reflect.New(p.elem.typ))
	tag, target, rest := extension(d.rest)
	if tag != tagPointer {
		return d.value(p.elem, v.Elem())
	}
	d.rest = target
	err := d.end(d.value(p.elem, v.Elem()))
	d.rest = rest
	return err
}

func (d *decoder) list(p *plan, v reflect.Value) error {
	n, err := d.header(msgp.ReadArrayHeaderBytes)
	switch {
	case err != nil:
		return err
	case p.kind == reflect.Array && n != v.Len():
		return errMisfit
	case p.kind == reflect.Slice && n == 0:
		v.Set(reflect.MakeSlice(p.typ, 0, 0))
	}
	for i := range n {
		if i == v.Len() {
			v.Grow(d.room(n-i, p.elem.typ.Size()))
			v.SetLen(min(n, v.Cap()))
		}
		if err := d.value(p.elem, v.Index(i)); err != nil {
			return at(fmt.Sprintf("[%d]", i), err)
		}
	}
	return nil
}

func (d *decoder) mapping(p *plan, v reflect.Value) error {
	n, err := d.header(msgp.ReadMapHeaderBytes)
	if err != nil {
		return err
	}
	v.Set(reflect.MakeMapWithSize(p.typ, d.room(n, p.key.typ.Size()+p.elem.typ.Size())))
	key, elem := reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
	for range n {
		key.SetZero()
		elem.SetZero()
		if err := d.value(p.key, key); err != nil {
			return at("[key]", err)
		}
		if err := d.value(p.elem, elem); err != nil {
			return at("[]", err)
		}
		v.SetMapIndex(key, elem)
	}
	if v.Len() != n {
		return errKeysMerge
	}
	return nil
}

func (d *decoder) structure(p *plan, v reflect.Value) error {
	n, err := d.header(msgp.ReadMapHeaderBytes)
	if err != nil {
		return err
	}
	found := make([]bool, len(p.fields))
	next := 0
	for range n {
		i, err := d.field(p, next)
		if err != nil {
			return err
		}
		if i < 0 {
			continue
		}
		if found[i] {
			return errDamaged
		}
		f := &p.fields[i]
		if err := d.value(f.plan, f.reach(v)); err != nil {
			return at(f.path, err)
		}
		for next = i; next <= i+f.covers; next++ {
			found[next] = true
		}
	}
	for i := range found {
		if f := &p.fields[i]; !found[i] && !f.optional {
			return at(f.path, fmt.Errorf("the stored value has no field %q", f.name))
		}
	}
	return nil
}

// field reads a name, which is most often the expected field's, and returns its
// index. If p has no such field, it skips the value too and returns -1.
func (d *decoder) field(p *plan, expected int) (int, error) {
	if expected < len(p.fields) {
		if name := p.fields[expected].packed; len(d.rest) >= len(name) && string(d.rest[:len(name)]) == name {
			d.rest = d.rest[len(name):]
			return expected, nil
		}
	}
	name, rest, err := msgp.ReadStringZC(d.rest)
	if err != nil {
		return 0, errMisfit
	}
	if i, ok := p.byName[string(name)]; ok {
		d.rest = rest
		return i, nil
	}
	if d.rest, err = msgp.Skip(rest); err != nil {
		return 0, errDamaged
	}
	return -1, nil
}
