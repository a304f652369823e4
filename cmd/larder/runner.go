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
	"time"
)

const (
	// stopGrace is how long a job has between SIGTERM and SIGKILL.
	stopGrace = 5 * time.Second

	// reapInterval is how often a running job's ended orphans are collected.
	reapInterval = time.Second
)

// errKilled, as the cause of a context, stops a job with no grace.
var errKilled = killedBy(syscall.SIGKILL)

// runner runs the user's command, and passes on the signals that we get.
type runner struct {
	ctx        context.Context // the program's; no signal ends it
	argv       []string
	afterStart func() // if set, it is called once the command has started

	// interrupted ends at the first signal that asks us to go. Its cause is the
	// exitStatus of a process that the signal killed.
	interrupted context.Context

	mu  sync.Mutex
	job *job // nil between runs
}

// newRunner catches signals from now on, so that none keeps us from releasing
// a lock or a lease.
func newRunner(ctx context.Context, argv []string) *runner {
	interrupted, interrupt := context.WithCancelCause(ctx)
	r := &runner{ctx: ctx, argv: argv, interrupted: interrupted}
	signals := catchSignals()
	go func() {
		for s := range signals {
			s := s.(syscall.Signal)
			r.mu.Lock()
			if slices.Contains(endingSignals, s) {
				interrupt(killedBy(s))
			}
			if r.job != nil {
				r.job.forward(s)
			}
			r.mu.Unlock()
		}
	}()
	return r
}

func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 8)
	for _, s := range slices.Concat(endingSignals, otherSignals) {
		if !signal.Ignored(s) { // as under nohup; the command inherits that
			signal.Notify(signals, s)
		}
	}
	return signals
}

// statusIfInterrupted turns the error of a wait that a signal ended into the
// exit status for that signal.
func (r *runner) statusIfInterrupted(err error) error {
	if errors.Is(err, context.Canceled) {
		return context.Cause(r.interrupted)
	}
	return err
}

// killedBy follows the shell's convention.
func killedBy(s syscall.Signal) exitStatus { return exitStatus(128 + s) }

// run runs the command once. If it fails, the error is its exitStatus. If ctx
// ends first, the job is stopped and the error is the cause.
//
// A command that is cut short cannot wait for what it started, so run then
// stops the rest of the job. One that ends by itself may leave a daemon behind.
func (r *runner) run(ctx context.Context, stdin io.Reader, stdout io.Writer, env ...string) error {
	cmd := exec.Command(r.argv[0], r.argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, os.Stderr
	cmd.Env = append(os.Environ(), env...)
	j, err := r.start(cmd)
	if err != nil {
		return err
	}
	defer r.forgetJob()

	var waitErr error
	exited := make(chan struct{})
	go func() {
		waitErr = cmd.Wait()
		close(exited)
	}()
	reaping := time.Tick(reapInterval)
	for {
		select {
		case <-reaping:
			j.reap()
		case <-exited:
			signaled, err := exitOf(waitErr)
			if signaled || r.interrupted.Err() != nil {
				j.stop(graceFor(ctx))
			}
			return err
		case <-ctx.Done():
			j.stop(graceFor(ctx))
			<-exited
			return context.Cause(ctx)
		}
	}
}

func graceFor(ctx context.Context) time.Duration {
	if errors.Is(context.Cause(ctx), errKilled) {
		return 0
	}
	return stopGrace
}

// start holds the mutex, so that a signal either prevents the job or reaches it.
func (r *runner) start(cmd *exec.Cmd) (*job, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := context.Cause(r.interrupted); err != nil {
		return nil, err
	}
	j, err := startJob(cmd)
	if err != nil {
		return nil, cannotRun(err)
	}
	r.job = j
	if r.afterStart != nil {
		r.afterStart()
	}
	return j, nil
}

func (r *runner) forgetJob() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.job = nil
}

// exitOf turns the result of Wait into an exitStatus, if the command failed, and
// reports whether a signal ended it.
func exitOf(waitErr error) (signaled bool, err error) {
	exit, failed := errors.AsType[*exec.ExitError](waitErr)
	if !failed {
		return false, waitErr
	}
	if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
		return true, killedBy(status.Signal())
	}
	return false, exitStatus(exit.ExitCode())
}

// cannotRun does not wrap, or advice would take the error for a table's.
func cannotRun(err error) error {
	return errors.New(err.Error() + "; give a program and its arguments, or use sh -c for shell syntax")
}
