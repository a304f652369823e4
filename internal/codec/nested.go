package codec

// This file has the forms of values that hold others.

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"

	"github.com/tinylib/msgp/msgp"
)

// trackFrom is the depth from which cycles are looked for, so that shallow values do not pay for it.
const trackFrom = 32

// nested adds to a form the handling of nil, and the limits.
func nested(write func(*encoder, *plan, address) error, read func(*decoder, *plan, address) error) form {
	return form{func(e *encoder, p *plan, a address) error {
		switch {
		case p.nilable && e.null(p, a):
			return nil
		case len(e.buf) > maxSize:
			return errTooLarge
		case e.depth >= maxDepth:
			return errTooDeep
		case e.depth >= trackFrom && !e.path.add(p.view(a)):
			return errors.New(`cycle: the value contains itself; tag the field that points back larder:"-"`)
		}
		e.depth++
		err := write(e, p, a)
		e.depth--
		if e.depth >= trackFrom {
			e.path.remove(p.view(a))
		}
		return err
	}, func(d *decoder, p *plan, a address) error {
		if p.nilable && d.null(p) {
			return nil
		}
		if d.depth >= maxDepth {
			return errTooDeep
		}
		d.depth++
		err := read(d, p, a)
		d.depth--
		return err
	}}
}

func writePointer(e *encoder, p *plan, a address) error {
	start := len(e.buf)
	err := e.value(p.elem, *as[address](a))
	target := e.buf[start:]
	if tag, _, _ := extension(target); tag == tagPointer || msgp.IsNil(target) {
		e.buf = appendExtension(e.buf[:start], tagPointer, bytes.Clone(target))
	}
	return err
}

func readPointer(d *decoder, p *plan, a address) error {
	if p.elem.kind == kindMarshaled {
		// What was built stays where it is, since it may point to itself.
		built, err := d.marshaled(p.elem)
		*as[address](a) = built
		return err
	}
	target := targetOf(reflect.New(p.elem.typ))
	*as[address](a) = target
	tag, payload, rest := extension(d.rest())
	if tag != tagPointer {
		return d.value(p.elem, target)
	}
	d.next = len(d.data) - len(rest) - len(payload)
	if err := d.value(p.elem, target); err != nil {
		return err
	}
	return d.advance(rest, len(d.rest()) == len(rest))
}

// elements returns the slice or array at a as a slice.
func (p *plan) elements(a address) slice {
	if p.nilable {
		return *as[slice](a)
	}
	return slice{a, p.len, p.len}
}

func writeList(e *encoder, p *plan, a address) error {
	list := p.elements(a)
	e.buf = msgp.AppendArrayHeader(e.buf, uint32(list.len))
	for i := range list.len {
		if err := e.value(p.elem, list.data.plus(uintptr(i)*p.elem.size)); err != nil {
			return at(fmt.Sprintf("[%d]", i), err)
		}
	}
	return nil
}

func readList(d *decoder, p *plan, a address) error {
	n, err := d.length(msgp.ReadArrayHeaderBytes(d.rest()))
	switch {
	case err != nil:
		return err
	case !p.nilable && n != p.len:
		return errMisfit
	case p.nilable && n == 0:
		*as[[]struct{}](a) = []struct{}{}
	}
	list := p.elements(a)
	for i := range n {
		if i == list.len {
			p.view(a).Grow(d.room(n-i, p.elem.size))
			as[slice](a).len = min(n, as[slice](a).cap)
			list = p.elements(a)
		}
		if err := d.value(p.elem, list.data.plus(uintptr(i)*p.elem.size)); err != nil {
			return at(fmt.Sprintf("[%d]", i), err)
		}
	}
	return nil
}

func writeMap(e *encoder, p *plan, a address) error { return p.maps.write(e, p, a) }

func (e *encoder) mapHeader(n int) { e.buf = msgp.AppendMapHeader(e.buf, uint32(n)) }

func (e *encoder) entry(p *plan, key, elem address) error {
	if err := e.value(p.key, key); err != nil {
		return at("[key]", err)
	}
	if err := e.value(p.elem, elem); err != nil {
		return at(fmt.Sprintf("[%#v]", p.key.view(key)), err)
	}
	return nil
}

func readMap(d *decoder, p *plan, a address) error {
	n, err := d.length(msgp.ReadMapHeaderBytes(d.rest()))
	if err != nil {
		return err
	}
	read, err := p.maps.read(d, p, a, n)
	if err == nil && read != n {
		return errKeysMerge
	}
	return err
}

func (d *decoder) entry(p *plan, key, elem address) error {
	if err := d.value(p.key, key); err != nil {
		return at("[key]", err)
	}
	if err := d.value(p.elem, elem); err != nil {
		return at("[]", err)
	}
	return nil
}

func writeStruct(e *encoder, p *plan, a address) error {
	fields := p.fields
	if p.embeds {
		fields = p.stored(p.view(a))
	}
	e.mapHeader(len(fields))
	for i := range fields {
		f := &fields[i]
		e.buf = append(e.buf, f.packed...)
		if err := e.value(f.plan, p.locate(f, a)); err != nil {
			return at(f.path, err)
		}
	}
	return nil
}

func readStruct(d *decoder, p *plan, a address) error {
	n, err := d.length(msgp.ReadMapHeaderBytes(d.rest()))
	if err != nil {
		return err
	}
	// Most entries have just the reader's fields, in the reader's order.
	done := 0
	for ; !p.embeds && done < min(n, len(p.fields)); done++ {
		f := &p.fields[done]
		if rest := d.rest(); len(rest) < len(f.packed) || string(rest[:len(f.packed)]) != f.packed {
			break
		}
		d.next += len(f.packed)
		if err := d.value(f.plan, a.plus(f.offset)); err != nil {
			return at(f.path, err)
		}
	}
	if done == n && done == len(p.fields) {
		return nil
	}
	return readByName(d, p, a, done, n)
}

// readByName reads the rest of n stored fields, after the first done of p's.
func readByName(d *decoder, p *plan, a address, done, n int) error {
	found := make([]bool, len(p.fields))
	for range n - done {
		name, rest, err := msgp.ReadStringZC(d.rest())
		if err != nil {
			return errMisfit
		}
		i, needed := p.byName[string(name)]
		if !needed {
			if rest, err = msgp.Skip(rest); err != nil {
				return errDamaged
			}
			d.moveTo(rest)
			continue
		}
		if i < done || found[i] {
			return errDamaged
		}
		d.moveTo(rest)
		f := &p.fields[i]
		if err := d.value(f.plan, p.locate(f, a)); err != nil {
			return at(f.path, err)
		}
		for covered := range 1 + f.covers {
			found[i+covered] = true
		}
	}
	for i := done; i < len(found); i++ {
		if f := &p.fields[i]; !found[i] && !f.optional {
			return at(f.path, fmt.Errorf("the stored value has no field %q", f.name))
		}
	}
	return nil
}
