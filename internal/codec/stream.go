package codec

import (
	"errors"
	"reflect"

	"github.com/tinylib/msgp/msgp"
)

// An encoder is the state of one write.
type encoder struct {
	buf      []byte
	registry *Registry
	depth    int
	path     visited // the references that lead to the value in hand
	inAny    bool
}

func (e *encoder) value(p *plan, a address) error { return p.write(e, p, a) }

// null writes a nil, if the value at a is one. Each type that can be nil is so when its first word is.
func (e *encoder) null(p *plan, a address) bool {
	switch {
	case !p.nilable || !as[address](a).isNil():
		return false
	case !e.inAny || p.kind == reflect.Interface:
		e.buf = msgp.AppendNil(e.buf)
	case p.kind == kindBytes:
		e.buf = appendExtension(e.buf, tagTypedNil, []byte("b"))
	case p.kind == reflect.Map:
		e.buf = appendExtension(e.buf, tagTypedNil, []byte("m"))
	default:
		e.buf = appendExtension(e.buf, tagTypedNil, []byte("s"))
	}
	return true
}

// A decoder is the state of one read.
type decoder struct {
	data   []byte
	next   int // An offset, unlike a slice, is stored with no write barrier.
	depth  int
	budget int                  // how many more elements the data could hold, at a byte each
	chunk  []byte               // holds short strings
	used   int                  // bytes of chunk
	number [msgp.Int64Size]byte // a counter, packed
	inKey  bool
	asJSON bool // Dynamic values are built to be printed.
}

func (d *decoder) value(p *plan, a address) error { return p.read(d, p, a) }

func (d *decoder) rest() []byte { return d.data[d.next:] }

// moveTo makes rest, which ends where the data does, the next to be read.
func (d *decoder) moveTo(rest []byte) { d.next = len(d.data) - len(rest) }

func (d *decoder) start(data []byte) error {
	if len(data) == 0 || data[0] != version {
		return errors.New("it was not packed by this version of Larder")
	}
	*d = decoder{data: data, next: 1, budget: len(data)}
	return nil
}

// end returns err, or an error if there is data left over.
func (d *decoder) end(err error) error {
	if err == nil && len(d.rest()) > 0 {
		return errDamaged
	}
	return err
}

// advance moves on to rest, if the value before it fits the reader.
func (d *decoder) advance(rest []byte, fits bool) error {
	if !fits {
		return errMisfit
	}
	d.moveTo(rest)
	return nil
}

// null reads a nil, if that is next and p's type has one.
func (d *decoder) null(p *plan) bool {
	if msgp.IsNil(d.rest()) {
		return d.advance(d.rest()[1:], p.nilable) == nil
	}
	tag, _, rest := extension(d.rest())
	return d.advance(rest, tag == tagTypedNil && p.nilable && p.kind != reflect.Pointer) == nil
}

// length checks the header of an array or a map. All lengths come out of one
// budget, so that nested headers cannot each claim the same bytes.
func (d *decoder) length(n uint32, rest []byte, err error) (int, error) {
	if err != nil {
		return 0, errMisfit
	}
	if uint64(n) > uint64(d.budget) {
		return 0, errDamaged
	}
	d.moveTo(rest)
	d.budget -= int(n)
	return int(n), nil
}

// room returns how many of n elements of the given size to allocate before any is read.
func (d *decoder) room(n int, size uintptr) int {
	return min(n, 1+len(d.rest())/int(1+size/16))
}
