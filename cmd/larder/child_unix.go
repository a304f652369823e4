//go:build unix

package main

import (
	"os"
	"os/exec"
	"syscall"
	"time"
)

var (
	endingSignals = []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}
	otherSignals  = []syscall.Signal{syscall.SIGUSR1, syscall.SIGUSR2}
)

// stopGrace is how long a child has between SIGTERM and SIGKILL.
const stopGrace = 5 * time.Second

// child is a running command.
type child struct {
	id int // a process, or if negative a process group
}

// startChild gives the command a process group, so that signals reach what it
// starts too. One that may use our terminal has to stay in our group.
func startChild(cmd *exec.Cmd) (*child, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: cmd.Stdin == nil || !hasTerminal()}
	endWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	if cmd.SysProcAttr.Setpgid {
		return &child{id: -cmd.Process.Pid}, nil
	}
	return &child{id: cmd.Process.Pid}, nil
}

func hasTerminal() bool {
	tty, err := os.Open("/dev/tty")
	if err == nil {
		tty.Close()
	}
	return err == nil
}

// signal reports whether there was a process to get the signal.
func (c *child) signal(s syscall.Signal) bool { return syscall.Kill(c.id, s) == nil }

// stop returns once the child has ended or has been killed.
func (c *child) stop() {
	c.signal(syscall.SIGTERM)
	for deadline := time.Now().Add(stopGrace); c.signal(0); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.signal(syscall.SIGKILL)
			return
		}
	}
}
