package main

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"iter"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/larder/larder"
)

func keysCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keys [PREFIX]",
		Short: "List the keys of a scope",
		Long:  "List the keys of a scope, in no order. A key that would not print as it is appears in quotes.",
		Example: `  larder keys product:
  larder keys --recursive
  larder keys --json | jq -r '.[] | select(.size > 1000) | .key'`,
		Args: argCount(0, 1),
	}
	asJSON := jsonFlag(cmd)
	recursive := cmd.Flags().BoolP("recursive", "r", false, "include nested scopes, and print each key after the parts of its scope")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		out := bufio.NewWriterSize(os.Stdout, 64<<10)
		write := func(keys iter.Seq2[larder.Info, error]) error {
			if *asJSON {
				return writeKeysAsJSON(out, keys)
			}
			return writeKeys(out, keys, *recursive)
		}
		err := t.use(readOnly, func(c *connection) error {
			c.warnIfTiered()
			prefix := strings.Join(args, "")
			if *recursive {
				return write(c.AllKeys(cmd.Context(), prefix))
			}
			return write(c.Keys(cmd.Context(), prefix))
		})
		if errors.Is(err, errNoDefaultTable) {
			err = write(func(func(larder.Info, error) bool) {})
		}
		return cmp.Or(err, out.Flush())
	}
	return cmd
}

// writeKeys writes a key to a line. Tabs part it from its scope, since quote
// leaves no tab in a name.
func writeKeys(out io.Writer, keys iter.Seq2[larder.Info, error], withScopes bool) error {
	for info, err := range keys {
		if err != nil {
			return err
		}
		var line string
		if withScopes {
			for _, part := range info.Scope {
				line += quote(part) + "\t"
			}
		}
		if _, err := io.WriteString(out, line+quote(info.Key)+"\n"); err != nil {
			return err
		}
	}
	return nil
}

// writeKeysAsJSON writes an array, one element to a line.
func writeKeysAsJSON(out io.Writer, keys iter.Seq2[larder.Info, error]) error {
	before, end := "[\n", "[]\n"
	for info, err := range keys {
		if err != nil {
			return err
		}
		text, err := compactJSON(reportEntry(info))
		if err == nil {
			_, err = io.WriteString(out, before+text)
		}
		if err != nil {
			return err
		}
		before, end = ",\n", "\n]\n"
	}
	_, err := io.WriteString(out, end)
	return err
}
