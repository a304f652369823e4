// Package mapping gets memory from the operating system, outside the Go heap.
package mapping

import "runtime"

// Mapping is a range of memory. Its addresses stay valid for as long as the
// Mapping is reachable, even after Discard, so readers need no reference count.
type Mapping struct {
	Bytes []byte

	whole   []byte // as the system gave it
	cleanup runtime.Cleanup
}

func adopt(mem []byte) *Mapping {
	m := &Mapping{Bytes: mem, whole: mem}
	m.cleanup = runtime.AddCleanup(m, unmap, mem)
	return m
}

// Unmap gives the addresses back at once. Nothing may still be using them.
func (m *Mapping) Unmap() {
	m.cleanup.Stop()
	unmap(m.whole)
}
