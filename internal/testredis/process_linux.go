package testredis

import (
	"os/exec"
	"syscall"
)

// endWithParent stops the server even when a test panics or is killed.
func endWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
