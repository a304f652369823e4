package shm

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

func TestReservingEndsThoughSignalsUndoEachLongCall(t *testing.T) {
	const size, betweenSignals = 1<<30 + 4096, 3 << 20
	var reserved, calls int64
	err := inPieces(size, func(offset, length int64) error {
		calls++
		switch {
		case calls > 1000 || offset != reserved:
			return unix.EINVAL
		case length > betweenSignals:
			return unix.EINTR
		}
		reserved += length
		return nil
	})
	if err != nil || reserved != size {
		t.Errorf("reserved %d bytes in %d calls: %v", reserved, calls, err)
	}
	if err := inPieces(size, func(int64, int64) error { return unix.ENOSPC }); !errors.Is(err, unix.ENOSPC) {
		t.Errorf("on a full file system: %v", err)
	}
}
