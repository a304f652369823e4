//go:build unix && !linux

package main

import (
	"os"
	"os/exec"
	"syscall"
)

func executable() (string, error) { return os.Executable() }

// endWithParent does nothing, since only Linux can tie a child to its parent.
func endWithParent(*syscall.SysProcAttr) {}

// processTree is a command and, if it has one, its process group. Orphans go to
// init here, so a process that leaves the group cannot be followed.
type processTree struct{ command int }

func startTree(cmd *exec.Cmd) (*processTree, error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &processTree{command: cmd.Process.Pid}, nil
}

// signalAll signals every process, and reports whether there was any.
func (t *processTree) signalAll(s syscall.Signal) bool {
	return syscall.Kill(-t.command, s) == nil || syscall.Kill(t.command, s) == nil
}

// reap has no orphans to collect.
func (*processTree) reap() {}
