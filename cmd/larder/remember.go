package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/larder/larder"
)

func rememberCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remember KEY --ttl DURATION -- COMMAND...",
		Short: "Print a command's cached output, running it if need be",
		Long: `Print the output cached under KEY. On a miss, one caller runs COMMAND and the
others wait for it, however long it takes. A command that fails passes on its
output and status, and is not cached.`,
		Example: "  larder remember usage --ttl 1m -- du -sh /var/log",
		Args:    argsThenCommand(1),
	}
	var ttl duration
	cmd.Flags().Var(&ttl, "ttl", "how long to keep the output")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if ttl.Duration == 0 {
			return usageError(cmd, "no --ttl")
		}
		r := newRunner(cmd.Context(), args[1:])
		var output string
		err := t.use(readWrite, func(c *connection) (err error) {
			out := capture{limit: c.maxValue(), overflow: os.Stdout}
			output, err = larder.Remember(r.interrupted, c.Cache, args[0], ttl.Duration, func(context.Context) (string, error) {
				err := r.run(cmd.Context(), os.Stdin, &out)
				if err == nil && out.overflowed {
					warn(c.tooLarge("the output"))
				}
				// A command that was interrupted may succeed with half of its output. An
				// exitStatus of 0 keeps such output out of the cache, and is no failure.
				if err != nil || out.overflowed || r.interrupted.Err() != nil {
					return "", cmp.Or[error](err, exitStatus(0))
				}
				return string(out.held), nil
			})
			if err != nil {
				output = string(out.held)
			}
			return r.statusIfInterrupted(err)
		})
		signal.Reset() // so that a signal still ends us if the reader of the output stalls
		_, writeErr := io.WriteString(os.Stdout, output)
		return cmp.Or(writeErr, err)
	}
	return cmd
}
