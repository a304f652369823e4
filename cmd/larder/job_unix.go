//go:build unix

package main

import (
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var (
	endingSignals = []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}
	otherSignals  = []syscall.Signal{syscall.SIGUSR1, syscall.SIGUSR2}
)

// pollInterval is how often a job that is being stopped is looked at.
const pollInterval = 10 * time.Millisecond

// job is a running command and every process that it starts.
type job struct {
	*processTree
	target     int         // gets forwarded signals: the command or, if negative, its process group
	terminated atomic.Bool // it has been sent SIGTERM
}

// startJob gives the command a process group, so that signals reach what it
// starts too. One that may use our terminal has to stay in our group.
func startJob(cmd *exec.Cmd) (*job, error) {
	ownGroup := cmd.Stdin == nil || !hasTerminal()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: ownGroup}
	endWithParent(cmd.SysProcAttr)
	tree, err := startTree(cmd)
	if err != nil {
		return nil, err
	}
	j := &job{processTree: tree, target: cmd.Process.Pid}
	if ownGroup {
		j.target = -j.target
	}
	return j, nil
}

func hasTerminal() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	tty.Close()
	return true
}

// forward passes on a signal that we got.
func (j *job) forward(s syscall.Signal) {
	switch {
	case s == syscall.SIGTERM:
		j.terminated.Store(true)
		j.signalAll(s)
	case (s == syscall.SIGINT || s == syscall.SIGQUIT) && j.hearsKeyboard():
		// The terminal has sent it to the job too, and at a second interrupt many
		// programs abandon their cleanup.
	default:
		_ = syscall.Kill(j.target, s) // fails only if the job has ended
	}
}

// hearsKeyboard reports whether standard input is a terminal that has the job in
// its foreground.
func (j *job) hearsKeyboard() bool {
	group, err := unix.Getpgid(j.command)
	if err != nil {
		return false
	}
	foreground, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP)
	return err == nil && foreground == group
}

// stop asks the job to end, kills what is left after the grace, and returns
// once none of its processes remains. It sends no SIGTERM if one was forwarded,
// since many programs cut their cleanup short at the second.
func (j *job) stop(grace time.Duration) {
	if j.terminated.CompareAndSwap(false, true) {
		j.signalAll(syscall.SIGTERM)
	}
	deadline := time.Now().Add(grace)
	for time.Now().Before(deadline) && j.signalAll(0) {
		time.Sleep(pollInterval)
		j.reap()
	}
	j.kill()
}

// kill returns once no process remains. It signals again and again, since a
// process may fork between being listed and being killed.
func (t *processTree) kill() {
	for t.signalAll(syscall.SIGKILL) {
		time.Sleep(pollInterval)
		t.reap()
	}
}
