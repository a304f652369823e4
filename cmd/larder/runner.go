package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"sync"
	"syscall"
)

// runner runs the user's command, and passes on the signals that we get.
type runner struct {
	argv []string

	// interrupted ends at the first signal that asks us to go. Its cause is the
	// exitStatus of a process that the signal killed.
	interrupted context.Context

	mu    sync.Mutex
	child *child // nil between runs
}

// newRunner catches signals from now on, so that none keeps us from releasing
// a lock or a lease.
func newRunner(ctx context.Context, argv []string) *runner {
	ctx, interrupt := context.WithCancelCause(ctx)
	r := &runner{argv: argv, interrupted: ctx}
	signals := make(chan os.Signal, 8)
	for _, s := range slices.Concat(endingSignals, otherSignals) {
		if !signal.Ignored(s) { // as under nohup; the child inherits that
			signal.Notify(signals, s)
		}
	}
	go func() {
		for s := range signals {
			s := s.(syscall.Signal)
			r.mu.Lock()
			if slices.Contains(endingSignals, s) {
				interrupt(killedBy(s))
			}
			if r.child != nil {
				r.child.signal(s)
			}
			r.mu.Unlock()
		}
	}()
	return r
}

// explain gives a wait that a signal ended the status of that signal.
func (r *runner) explain(err error) error {
	if errors.Is(err, context.Canceled) {
		return context.Cause(r.interrupted)
	}
	return err
}

// killedBy follows the shell's convention.
func killedBy(s syscall.Signal) exitStatus { return exitStatus(128 + s) }

// run runs the command once. If it fails, the error is its exitStatus. If ctx
// ends first, the command is stopped and the error is the cause.
func (r *runner) run(ctx context.Context, stdin io.Reader, stdout io.Writer, env ...string) error {
	cmd := exec.Command(r.argv[0], r.argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Env = stdin, stdout, os.Stderr, append(os.Environ(), env...)
	c, err := r.start(cmd)
	if err != nil {
		return err
	}
	stopped := make(chan struct{})
	spare := context.AfterFunc(ctx, func() {
		c.stop()
		close(stopped)
	})
	err = cmd.Wait()
	if !spare() {
		<-stopped
		err = context.Cause(ctx)
	}
	r.mu.Lock()
	r.child = nil
	r.mu.Unlock()

	exit, failed := errors.AsType[*exec.ExitError](err)
	if !failed {
		return err
	}
	if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
		return killedBy(status.Signal())
	}
	return exitStatus(exit.ExitCode())
}

// start holds the mutex, so that a signal either prevents the child or reaches it.
func (r *runner) start(cmd *exec.Cmd) (*child, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := context.Cause(r.interrupted); err != nil {
		return nil, err
	}
	var err error
	if r.child, err = startChild(cmd); err != nil {
		return nil, cannotRun(err)
	}
	return r.child, nil
}

// cannotRun does not wrap, or advice would take the error for a table's.
func cannotRun(err error) error {
	return errors.New(err.Error() + "; give a program and its arguments, or use sh -c for shell syntax")
}
