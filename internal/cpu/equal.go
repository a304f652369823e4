package cpu

import (
	"encoding/binary"
	"unsafe"
)

// Equal is a == b. Go compares in a loop, whose end the processor mispredicts
// when keys vary in length. For the usual lengths, this compares three windows
// that may overlap, with no branch.
func Equal(a, b string) bool {
	last := len(a) - 16
	if len(a) != len(b) || last < 0 || last > 32 {
		return a == b
	}
	return differ(a, b, 0)|differ(a, b, last/2)|differ(a, b, last) == 0
}

func differ(a, b string, at int) uint64 {
	x := (*[16]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(a)), at))
	y := (*[16]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(b)), at))
	word := binary.LittleEndian
	return (word.Uint64(x[:8]) ^ word.Uint64(y[:8])) | (word.Uint64(x[8:]) ^ word.Uint64(y[8:]))
}
