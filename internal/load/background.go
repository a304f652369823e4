package load

import (
	"sync/atomic"

	"github.com/larder/larder/internal/background"
)

// Background is the goroutines of one cache, and a bound on the loads among them
// that no caller waits for.
type Background struct {
	*background.Group
	unattended atomic.Int64
}

// MaxUnattended is the most loads of one cache that run with no caller waiting.
const MaxUnattended = 256

// Reserve takes a place for an unattended load, if there is one. Free gives it back.
func (b *Background) Reserve() bool {
	if b.unattended.Add(1) > MaxUnattended {
		b.Free()
		return false
	}
	return true
}

// Free undoes a Reserve that succeeded.
func (b *Background) Free() { b.unattended.Add(-1) }
