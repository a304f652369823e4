package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/larder/larder"
)

func lockCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lock NAME -- COMMAND...",
		Short: "Run a command under a lock",
		Long: `Take the lock, run COMMAND while extending it, and exit with the command's
status. LARDER_FENCE gives the command a number that grows with each holder. If
the lock is lost, the command is stopped. If the command or larder is cut short,
everything that the command started ends before the lock does.`,
		Example: `  larder lock deploy -- ./deploy.sh production
  larder lock backup --wait 0 -- ./backup.sh`,
		Args: argsThenCommand(1),
	}
	ttl, wait := duration{Duration: 30 * time.Second}, duration{Duration: larder.Forever, allowZero: true}
	cmd.Flags().Var(&ttl, "ttl", "how long the lock outlives a holder that is killed")
	cmd.Flags().Var(&wait, "wait", "how long to wait for the lock before exiting with 1")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return supervised(cmd.Context(), args[1:], func(r *runner) error {
			return t.use(readWrite, func(c *connection) error {
				return runLocked(r, c, args[0], ttl.Duration, wait.Duration)
			})
		})
	}
	return cmd
}

func runLocked(r *runner, c *connection, name string, ttl, wait time.Duration) error {
	l, err := acquire(r.interrupted, c, name, ttl, wait)
	if errors.Is(err, larder.ErrLocked) {
		warn(fmt.Errorf("lock %q is held; try later, or raise --wait", name))
		return statusMiss
	}
	if err != nil {
		return r.statusIfInterrupted(err)
	}
	err = runWhileRenewing(r, l, ttl)
	releaseErr := l.Release(r.ctx)
	switch {
	case releaseErr == nil || errors.Is(err, larder.ErrLockLost):
	case errors.Is(releaseErr, larder.ErrLockLost):
		return fmt.Errorf("lock %q was lost before the command ended; raise --ttl", name)
	default:
		warn(releaseErr) // the command's work stands, and the lock will expire
	}
	return err
}

// runWhileRenewing renews the lock for as long as the job has a process, even
// one that is being stopped. If the lock is lost, it stops the job.
func runWhileRenewing(r *runner, l *larder.Lock, ttl time.Duration) error {
	held, stopJob := context.WithCancelCause(r.ctx)
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(r.ctx))
	var renewal sync.WaitGroup
	renewal.Go(func() {
		stopJob(fmt.Errorf("the command was stopped: %w", keep(renewing, l, ttl)))
	})
	defer renewal.Wait()
	defer stopRenewing()
	return r.run(held, os.Stdin, os.Stdout, fmt.Sprint("LARDER_FENCE=", l.Fence()))
}

// acquire returns ErrLocked if the lock is still held after the wait.
func acquire(ctx context.Context, c *connection, name string, ttl, wait time.Duration) (*larder.Lock, error) {
	// The first try has no deadline, so that a short wait never hides a store's error.
	l, err := c.TryLock(ctx, name, ttl)
	if !errors.Is(err, larder.ErrLocked) || wait == 0 {
		return l, err
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	if l, err = c.Lock(ctx, name, ttl); err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, larder.ErrLocked
	}
	return l, err
}

// keep extends a lock until ctx ends, or returns why it could not. A store that
// does not answer is tried again for as long as the lock is sure to stand.
func keep(ctx context.Context, l *larder.Lock, ttl time.Duration) error {
	for expires := time.Now().Add(ttl); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(ttl/4, time.Until(expires))):
		}
		start := time.Now()
		attempt, cancel := context.WithDeadline(ctx, expires)
		err := l.Extend(attempt, ttl)
		cancel()
		switch {
		case err == nil:
			expires = start.Add(ttl)
		case errors.Is(err, larder.ErrLockLost) || !time.Now().Before(expires):
			return fmt.Errorf("%w, since it expired or the store did not answer; check the store, or raise --ttl", larder.ErrLockLost)
		}
	}
}
