package cpu

import "unsafe"

// Equal is a == b. Go compares in a loop, whose end the processor mispredicts
// when keys vary in length. For the usual lengths, this compares three windows
// that may overlap. It is small enough to inline.
func Equal(a, b string) bool {
	type window [16]byte
	last := uint(len(a) - 16)
	if len(a) != len(b) || last > 32 {
		return a == b
	}
	x, y := unsafe.Pointer(unsafe.StringData(a)), unsafe.Pointer(unsafe.StringData(b))
	return *(*window)(x) == *(*window)(y) &&
		*(*window)(unsafe.Add(x, last/2)) == *(*window)(unsafe.Add(y, last/2)) &&
		*(*window)(unsafe.Add(x, last)) == *(*window)(unsafe.Add(y, last))
}
