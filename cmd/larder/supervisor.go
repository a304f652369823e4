//go:build unix

package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
)

// A process that gets SIGKILL cannot end its job, which would then run on beside
// the lock's next holder. So "larder lock" is two processes, and whichever
// survives kills the job:
//
//	supervisor    the one that the user started; it only forwards signals
//	└─ holder     this program again; it holds the lock and runs the command
//	   └─ job
//
// The holder learns of the supervisor's death when a pipe between them closes.
// The supervisor waits for the holder, and on Linux inherits its orphans.

// pipeVariable tells the holder what it is, and which descriptor is the pipe.
const pipeVariable = "LARDER_SUPERVISOR_FD"

// supervised starts this program again, and in that second process calls f.
func supervised(ctx context.Context, argv []string, f func(*runner) error) error {
	fd, err := strconv.Atoi(os.Getenv(pipeVariable))
	if err != nil {
		return supervise()
	}
	os.Unsetenv(pipeVariable)
	syscall.CloseOnExec(fd)

	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(uintptr(fd), "supervisor")) // nothing is ever written
		cancel(errKilled)
	}()
	r := newRunner(ctx, argv)
	r.afterStart = leaveProcessGroup
	return f(r)
}

// leaveProcessGroup keeps a signal to the supervisor's group, as timeout(1)
// sends, from killing both processes. It waits until the job has started, since
// at a terminal the job must inherit that group.
func leaveProcessGroup() {
	signal.Ignore(syscall.SIGTTOU) // so that we may still print from the background
	_ = syscall.Setpgid(0, 0)      // fails only for a session leader, which we are not
}

// supervise runs the holder, and returns its exit status.
func supervise() error {
	path, err := executable()
	if err != nil {
		return err
	}
	// Unlike ExtraFiles, this takes no descriptor that the user passes to the command.
	var pipe [2]int
	if err := syscall.Pipe(pipe[:]); err != nil {
		return err
	}
	syscall.CloseOnExec(pipe[1])
	holder := &exec.Cmd{
		Path: path, Args: os.Args, Env: append(os.Environ(), fmt.Sprint(pipeVariable, "=", pipe[0])),
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}
	signals := catchSignals()
	tree, err := startTree(holder)
	if err != nil {
		return fmt.Errorf("cannot start the lock's holder: %s", err.Error())
	}
	go func() {
		for s := range signals {
			_ = holder.Process.Signal(s) // fails only if it has ended
		}
	}()
	signaled, err := exitOf(holder.Wait())
	if signaled {
		tree.kill()
	}
	return err
}
