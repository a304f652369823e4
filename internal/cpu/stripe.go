// Package cpu holds what depends on the processor: memory ordering, a cheap
// clock, and a way to keep goroutines off each other's cache lines.
package cpu

import (
	"math/rand/v2"
	"sync/atomic"
	_ "unsafe" // for linkname
)

const stripes = 64

// Striped is eight counts, each spread over cache lines so that goroutines which
// run at the same time write to different ones. It holds no pointers.
type Striped [stripes][8]atomic.Uint64

// stripeOf has the stripe of each P. A random offset tells apart processes, which
// all number their Ps from 0. The stride keeps Ps off adjacent cache lines, which
// some processors fetch in pairs.
//
// The first pair is left out. Go checks the counters' pointer for nil by reading
// their first line, so a write there would slow every other P.
var stripeOf = func() (of [256]uint8) {
	offset := rand.N(stripes)
	for p := range of {
		of[p] = uint8(2 + (p*3+offset)%(stripes-2))
	}
	return of
}()

// Local returns the caller's stripe of count i. It follows the scheduler's P, so a
// new goroutine finds it in the processor's cache.
func (s *Striped) Local(i uint8) *atomic.Uint64 {
	p := procPin()
	procUnpin()
	return &s[stripeOf[uint8(p)]%stripes][i%8]
}

// Total returns count i.
func (s *Striped) Total(i uint8) (total uint64) {
	for stripe := range s {
		total += s[stripe][i].Load()
	}
	return total
}

// The runtime has promised to keep these two: see go.dev/issue/67401.

//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()
