package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/larder/larder"
	"github.com/larder/larder/internal/background"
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
	asked := time.Now()
	l, err := acquire(r.interrupted, c, name, ttl, wait)
	if errors.Is(err, larder.ErrLocked) {
		warn(fmt.Errorf("lock %q is held; try later, or raise --wait", name))
		return statusMiss
	}
	if err != nil {
		return r.statusIfInterrupted(err)
	}
	if time.Since(asked) > ttl/4 {
		// The ttl began at some time during the wait. A renewal gives it a known beginning.
		asked = time.Now()
		if err := l.Extend(r.ctx, ttl); err != nil {
			_ = l.Release(r.ctx) // or else it expires
			return fmt.Errorf("the command was not started: %w", err)
		}
	}
	held := background.WhileRenewing(r.ctx, asked, ttl, l.Extend, larder.ErrLockLost, func(ctx context.Context) {
		err = r.run(ctx, os.Stdin, os.Stdout, fmt.Sprint("LARDER_FENCE=", l.Fence()))
	})
	releaseErr := l.Release(r.ctx)
	switch {
	case errors.Is(err, larder.ErrLockLost):
		return fmt.Errorf("the command was stopped: %w, since it expired or the store did not answer; check the store, or raise --ttl", err)
	case !held || errors.Is(releaseErr, larder.ErrLockLost):
		return fmt.Errorf("lock %q was lost before the command ended; raise --ttl", name)
	case releaseErr != nil:
		warn(releaseErr) // the command's work stands, and the lock will expire
	}
	return err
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
	l, err = c.Lock(ctx, name, ttl)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, larder.ErrLocked
	}
	return l, err
}
