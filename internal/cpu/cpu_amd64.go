package cpu

import (
	"sync/atomic"
	"unsafe"
)

// window is under Lag on any counter faster than 270 MHz.
const window = 1 << 18

// Ticks reads the processor's counter.
func Ticks() uint64

// Fence keeps earlier loads ahead of later loads, and earlier stores ahead of
// later stores. This processor never reorders either.
func Fence() {}

// Publish stores v after every earlier store and before every later one. Here
// a plain store does that, and an atomic one would also drain the store buffer.
func Publish(word *atomic.Uint64, v uint64) { *(*uint64)(unsafe.Pointer(word)) = v }

// Relax pauses a spinning processor for a moment.
func Relax()

// Prefetch starts to bring the memory at p into the processor's cache.
//
//go:noescape
func Prefetch(p unsafe.Pointer)

// PrefetchThree is Prefetch for three cache lines in a row, which need not exist.
//
//go:noescape
func PrefetchThree(p unsafe.Pointer)
