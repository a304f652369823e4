//go:build !linux

package testredis

import "os/exec"

// Only on Linux can a child be tied to its parent.
func endWithParent(*exec.Cmd) {}
