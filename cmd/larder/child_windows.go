package main

import (
	"os"
	"os/exec"
	"syscall"
)

var (
	endingSignals = []syscall.Signal{syscall.SIGINT, syscall.SIGTERM}
	otherSignals  []syscall.Signal
)

// child is a running command.
type child struct{ process *os.Process }

func startChild(cmd *exec.Cmd) (*child, error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &child{cmd.Process}, nil
}

// signal has nothing to do: the console sends its events to the child as well.
func (*child) signal(syscall.Signal) {}

func (c *child) stop() {
	_ = c.process.Kill() // fails if it has already ended
}
