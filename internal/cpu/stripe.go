// Package cpu holds what depends on the processor: memory ordering, a cheap
// clock, and a way to keep goroutines off each other's cache lines.
package cpu

import (
	"math/rand/v2"
	"unsafe"
)

const stripeBits = 6

// Stripes is how many values Stripe can return.
const Stripes = 1 << stripeBits

// salt tells apart processes whose stacks lie at the same addresses.
var salt = rand.Uint64()

// Stripe returns a number that tends to stay the same within a goroutine and
// to differ between goroutines. It hashes the address of the caller's stack.
func Stripe() uint64 {
	var onStack byte
	return (uint64(uintptr(unsafe.Pointer(&onStack)))>>11 ^ salt) * 0x9e3779b97f4a7c15 >> (64 - stripeBits)
}
