//go:build !amd64 && !arm64

package cpu

import (
	"sync/atomic"
	"unsafe"
)

// With no counter, Clock always reads the real time.
const window = 0

// Ticks reads the processor's counter.
func Ticks() uint64 { return 0 }

// Fence keeps earlier loads ahead of later loads, and earlier stores ahead of
// later stores.
func Fence() {
	var word atomic.Uint32
	word.Add(1)
}

// Relax pauses a spinning processor for a moment.
func Relax() { Fence() }

// Prefetch does nothing on this processor.
func Prefetch(unsafe.Pointer) {}

// PrefetchThree does nothing on this processor.
func PrefetchThree(unsafe.Pointer) {}
