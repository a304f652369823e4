package cpu

import "unsafe"

// window is a quarter of Lag.
var window = frequency() / 4000

// Ticks reads the processor's counter.
func Ticks() uint64

func frequency() uint64

// Fence keeps earlier loads ahead of later loads, and earlier stores ahead of
// later stores. An acquiring load does not order the plain loads before it,
// nor a releasing store the plain stores after it.
func Fence()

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
