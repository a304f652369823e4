package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os/exec"
	"time"

	"github.com/spf13/cobra"

	"github.com/larder/larder"
)

func everyCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "every PERIOD KEY -- COMMAND...",
		Short: "Keep a key fresh with a command's output",
		Long: `Store COMMAND's output under KEY once each PERIOD, until a signal. Of all who
run this for one key, one runs the command in each period. If it fails, the last
good output stays, and the retry comes sooner.`,
		Example: "  larder every 30s disks -- df -h",
		Args:    argsThenCommand(2),
	}
	var timeout duration
	cmd.Flags().Var(&timeout, "timeout", "stop a run that takes longer (default PERIOD, and at least 1m)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var period duration
		if err := period.Set(args[0]); err != nil {
			return fmt.Errorf("invalid period %q: %w", args[0], err)
		}
		if _, err := exec.LookPath(args[2]); err != nil {
			return cannotRun(err)
		}
		limit := cmp.Or(timeout.Duration, max(period.Duration, time.Minute))
		tooSlow := fmt.Errorf("the command was stopped after %s; raise --timeout", formatDuration(limit))
		r := newRunner(cmd.Context(), args[2:])
		return t.use(readWrite, func(c *connection) error {
			stop, err := larder.Interval(c.Cache, args[1], period.Duration, func(registered context.Context) (string, error) {
				ctx, cancel := context.WithTimeoutCause(cmd.Context(), limit, tooSlow)
				defer cancel()
				out := capture{limit: c.maxValue(), overflow: io.Discard}
				err := r.run(ctx, nil, &out)
				if r.interrupted.Err() != nil {
					// Once the interval is stopped, this run counts as neither good nor failed.
					<-registered.Done()
					return "", registered.Err()
				}
				if err == nil && out.overflowed {
					err = c.tooLarge("the output")
				}
				return string(out.held), err
			})
			if err == nil {
				<-r.interrupted.Done()
				stop()
			}
			return err
		})
	}
	return cmd
}
