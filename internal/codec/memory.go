package codec

// This is the one file that uses unsafe. Plans work on addresses and offsets,
// since reflect.Value costs more than the encoding itself.

import (
	"reflect"
	"unsafe"
)

// An address is where a value lies. The plan that goes with it knows its type.
type address struct{ pointer unsafe.Pointer }

// slice is the layout of any slice. A pointer or a map is one address.
type slice struct {
	data     address
	len, cap int
}

func addressOf[T any](v *T) address { return address{unsafe.Pointer(v)} }

// targetOf returns what the pointer or map v refers to.
func targetOf(v reflect.Value) address { return address{v.UnsafePointer()} }

// as returns a as a *T. The value there must have T's layout.
func as[T any](a address) *T { return (*T)(a.pointer) }

func (a address) isNil() bool { return a.pointer == nil }

func (a address) plus(offset uintptr) address { return address{unsafe.Add(a.pointer, offset)} }

func (a address) bytes(n int) []byte { return unsafe.Slice((*byte)(a.pointer), n) }

// view returns the value at a. It is reflect.NewAt without the search for the
// pointer type: it builds an interface from its two words, a type and a pointer.
func (p *plan) view(a address) reflect.Value {
	words := [2]address{as[[2]address](addressOf(&p.nilPointer))[0], a}
	return reflect.ValueOf(*as[any](addressOf(&words))).Elem()
}

// exposed returns the addressable v with full access, even if it is an unexported field.
func exposed(v reflect.Value) reflect.Value {
	return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
}

// copyString copies text to the start of room, and returns that part, which must never be written again.
func copyString(room, text []byte) string { return unsafe.String(&room[0], copy(room, text)) }
