//go:build unix && !linux

package main

import "syscall"

// Only on Linux can a child be tied to its parent.
func endWithParent(*syscall.SysProcAttr) {}
