//go:build !amd64

package cpu

import "sync/atomic"

// Publish stores v after every earlier store and before every later one.
func Publish(word *atomic.Uint64, v uint64) {
	word.Store(v)
	Fence()
}
