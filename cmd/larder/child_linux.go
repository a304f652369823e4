package main

import "syscall"

// endWithParent keeps a command from going on without its lock if we are killed.
func endWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
