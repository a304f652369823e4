package codec

// This is the one file that uses unsafe. Plans work on addresses and offsets,
// since reflect.Value costs more than the encoding itself.

import (
	"reflect"
	"unsafe"

	"github.com/larder/larder/internal/cpu"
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

func (a address) prefetch() { cpu.PrefetchThree(a.pointer) }

func (a address) plus(offset uintptr) address { return address{unsafe.Add(a.pointer, offset)} }

// locationOf returns where the addressable v lies.
func locationOf(v reflect.Value) address { return targetOf(v.Addr()) }

// nth returns the address of element i in an array of p's type.
func (p *plan) nth(first address, i int) address { return first.plus(uintptr(i) * p.size) }

// elements returns the slice or array at a as a slice.
func (p *plan) elements(a address) slice {
	if p.nilable {
		return *as[slice](a)
	}
	return slice{a, p.len, p.len}
}

// leastSize is the length of an array, or of a string or a slice, which begin
// alike. It is 0 for other values. No value is stored in fewer bytes.
func (p *plan) leastSize(a address) int {
	if p.hasLen {
		return len(*as[string](a))
	}
	return p.len
}

// view returns the value at a. It is reflect.NewAt without the search for the pointer
// type: it builds an interface from its two words, a type and a pointer.
func (p *plan) view(a address) reflect.Value {
	words := [2]address{as[[2]address](addressOf(&p.nilPointer))[0], a}
	return reflect.ValueOf(*as[any](addressOf(&words))).Elem()
}

// descriptorOf returns the runtime's description of t, which is all that a
// reflect.Type holds.
func descriptorOf(t reflect.Type) address { return as[[2]address](addressOf(&t))[1] }

func (a address) number() uintptr { return uintptr(a.pointer) }

// grown returns a new slice of n elements of p's type, which begins with those of old.
func (p *plan) grown(old slice, n int) slice {
	s := slice{address{newArray(p.descriptor.pointer, n)}, n, n}
	copySlice(p.descriptor.pointer, s, old)
	return s
}

// assign copies one value. Unlike reflect.Value.Set, it lets dst stay on the stack.
func (p *plan) assign(dst, src address) {
	copySlice(p.descriptor.pointer, slice{dst, 1, 1}, slice{src, 1, 1})
}

// These are make and copy for a type that is known only at run time. Through
// reflect.Value they take twice as long. The runtime has promised to keep them:
// see go.dev/issue/67401.

//go:linkname newArray reflect.unsafe_NewArray
func newArray(descriptor unsafe.Pointer, n int) unsafe.Pointer

//go:linkname copySlice reflect.typedslicecopy
//go:noescape
func copySlice(descriptor unsafe.Pointer, dst, src slice) int

// exposed returns the addressable v with full access, even if it is an unexported field.
func exposed(v reflect.Value) reflect.Value {
	return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
}

// copyString copies text to the start of room, and returns that part, which must never be written again.
func copyString(room, text []byte) string { return unsafe.String(&room[0], copy(room, text)) }
