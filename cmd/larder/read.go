package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/larder/larder"
)

func getCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get KEY",
		Short: "Print a value",
		Long:  "Print a string or bytes as they are, and anything else as JSON. A miss exits with 1.",
		Example: `  larder get greeting
  larder get logo > logo.png
  larder --scope tenant --scope 42 get plan --json`,
		Args: argCount(1, 1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		e, err := t.inspect(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		text := string(e.Value)
		switch {
		case *asJSON || e.Format == "json":
			text = escape(e.JSON) + "\n"
		case isTerminal(os.Stdout):
			text = escapeExcept(strings.TrimSuffix(text, "\n"), "\n\t") + "\n"
		}
		_, err = io.WriteString(os.Stdout, text)
		return err
	}
	return cmd
}

func inspectCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "inspect KEY",
		Short:   "Show an entry's value, size, age and ttl",
		Example: "  larder inspect product:7 --json",
		Args:    argCount(1, 1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		e, err := t.inspect(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		report := reportEntry(e.Info)
		report.Value = jsontext.Value(e.JSON)
		return show(*asJSON, report, grid{
			{"key", quote(e.Key)},
			{"format", e.Format},
			{"size", strconv.Itoa(e.Size) + " bytes"},
			{"age", formatDuration(e.Age)},
			{"ttl", formatDuration(e.TTL)},
			{"pinned", strconv.FormatBool(e.Pinned)},
			{"tags", cmp.Or(quoteAll(e.Tags), "none")},
			{"value", escape(e.JSON)},
		}.String())
	}
	return cmd
}

// inspect returns a key's entry, or statusMiss.
func (t *target) inspect(ctx context.Context, key string) (e larder.Inspection, err error) {
	err = t.use(readOnly, func(c *connection) (err error) {
		var found bool
		if e, found, err = c.Inspect(ctx, key); err == nil && !found {
			return statusMiss
		}
		return err
	})
	if errors.Is(err, errNoDefaultTable) {
		err = statusMiss
	}
	return e, err
}

func keysCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keys [PREFIX]",
		Short: "List the keys of a scope",
		Long:  "List the keys of a scope, in no order. A key that would not print as it is appears in quotes.",
		Example: `  larder keys product:
  larder keys --json | jq -r '.[] | select(.size > 1000) | .key'`,
		Args: argCount(0, 1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		out, write := bufio.NewWriterSize(os.Stdout, 64<<10), writeKeys
		if *asJSON {
			write = writeKeysAsJSON
		}
		err := t.use(readOnly, func(c *connection) error { return write(out, c.Keys(cmd.Context(), strings.Join(args, ""))) })
		if errors.Is(err, errNoDefaultTable) {
			err = write(out, func(func(larder.Info, error) bool) {})
		}
		return cmp.Or(err, out.Flush())
	}
	return cmd
}

func writeKeys(out io.Writer, keys iter.Seq2[larder.Info, error]) error {
	for info, err := range keys {
		if err == nil {
			_, err = io.WriteString(out, quote(info.Key)+"\n")
		}
		if err != nil {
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

type entryReport struct {
	Key       string         `json:"key"`
	KeyBase64 string         `json:"keyBase64,omitzero"`
	Format    string         `json:"format"`
	Size      int            `json:"size"`
	Age       *float64       `json:"ageSeconds"`
	TTL       *float64       `json:"ttlSeconds"`
	Pinned    bool           `json:"pinned"`
	Tags      []string       `json:"tags"`
	Value     jsontext.Value `json:"value,omitzero"`
}

func reportEntry(i larder.Info) entryReport {
	return entryReport{
		Key: i.Key, KeyBase64: base64IfBinary(i.Key), Format: i.Format, Size: i.Size,
		Age: seconds(i.Age), TTL: seconds(i.TTL), Pinned: i.Pinned, Tags: i.Tags,
	}
}
