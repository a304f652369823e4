// Package mapping gets memory from the operating system, outside the Go heap.
package mapping

import "runtime"

// Mapping is a range of memory. Its addresses stay valid for as long as the
// Mapping is reachable, even after Discard, so readers need no reference count.
type Mapping struct {
	Bytes []byte
}

func adopt(mem []byte) *Mapping {
	m := &Mapping{Bytes: mem}
	runtime.AddCleanup(m, unmap, mem)
	return m
}
