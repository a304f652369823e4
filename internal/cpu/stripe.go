// Package cpu holds what depends on the processor: memory ordering, a cheap
// clock, and a way to keep goroutines off each other's cache lines.
package cpu

import (
	"math/rand/v2"
	_ "unsafe" // for linkname
)

// Stripes is how many values Stripe can return.
const Stripes = 64

// offset tells apart processes, which all number their Ps from 0.
var offset = rand.Uint64()

// Stripe returns a number that follows the scheduler's P, so goroutines that run
// at the same time get different ones, and a new goroutine finds its stripe in
// the processor's cache. The stride keeps Ps off adjacent cache lines, which
// some processors fetch in pairs.
func Stripe() uint64 {
	p := procPin()
	procUnpin()
	return (uint64(p)*3 + offset) % Stripes
}

// The runtime has promised to keep these two: see go.dev/issue/67401.

//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()
