//go:build !unix && !windows

package mapping

// Private returns zeroed memory. This system has only the Go heap to offer.
func Private(size int) (*Mapping, error) { return adopt(make([]byte, size)), nil }

// Discard leaves the memory to the garbage collector.
func (*Mapping) Discard() error { return nil }

func unmap([]byte) {}
