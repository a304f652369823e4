// Package cpu holds what depends on the processor: memory ordering, a cheap
// clock, and a way to keep goroutines off each other's cache lines.
package cpu

import (
	"math/rand/v2"
	_ "unsafe" // for linkname
)

// Stripes is above any value that Stripe returns.
const Stripes = 64

// offset tells apart processes, which all number their Ps from 0.
var offset = rand.Uint32N(Stripes)

// Stripe returns a number that follows the scheduler's P, so goroutines that run
// at the same time get different ones, and a new goroutine finds its stripe in
// the processor's cache. The stride keeps Ps off adjacent cache lines, which
// some processors fetch in pairs.
//
// The first pair is left out. Go checks the counters' pointer for nil by reading
// their first line, so a write there would slow every other P.
func Stripe() uint32 {
	p := procPin()
	procUnpin()
	return 2 + (uint32(p)*3+offset)%(Stripes-2)
}

// The runtime has promised to keep these two: see go.dev/issue/67401.

//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()
