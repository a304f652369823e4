package main

import (
	"context"
	"os"
	"os/exec"
	"syscall"
	"time"
)

var (
	endingSignals = []syscall.Signal{syscall.SIGINT, syscall.SIGTERM}
	otherSignals  []syscall.Signal
)

// job is a running command. What it starts is not followed on Windows.
type job struct{ process *os.Process }

func startJob(cmd *exec.Cmd) (*job, error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &job{cmd.Process}, nil
}

// forward has nothing to do: the console sends its events to the command too.
func (*job) forward(syscall.Signal) {}

// reap has no orphans to collect.
func (*job) reap() {}

func (j *job) stop(time.Duration) {
	_ = j.process.Kill() // fails if it has already ended
}

// supervised runs f in this process.
func supervised(ctx context.Context, argv []string, f func(*runner) error) error {
	return f(newRunner(ctx, argv))
}
