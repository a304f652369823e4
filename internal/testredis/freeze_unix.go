//go:build unix

package testredis

import (
	"syscall"
	"testing"
)

// Freeze stops the process, whose connections stay open, until thaw is called.
func (s *Server) Freeze(tb testing.TB) (thaw func()) {
	tb.Helper()
	must(tb, s.cmd.Process.Signal(syscall.SIGSTOP))
	return func() { must(tb, s.cmd.Process.Signal(syscall.SIGCONT)) }
}
