//go:build !linux

package testdb

import (
	"os/exec"
	"syscall"
)

// Only on Linux do tests run as root, or can a child be tied to its parent.

func unprivileged(string) (*syscall.SysProcAttr, error) { return nil, nil }

func endWithParent(*exec.Cmd, syscall.Signal) {}
