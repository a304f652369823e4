package main

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/larder/larder"
	"github.com/larder/larder/internal/codec"
	"github.com/larder/larder/store"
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
		if *asJSON || e.Format == "json" {
			return printJSON(e.JSON)
		}
		return printText(string(e.Value))
	}
	return cmd
}

func takeCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "take KEY",
		Short:   "Print a value and remove it",
		Long:    "Print a value as get does, and remove it. Of several who race, one gets it. A miss exits with 1.",
		Example: "  larder take code:ada",
		Args:    argCount(1, 1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return t.use(readWrite, func(c *connection) error {
			value, found, err := larder.Take[codec.Raw](cmd.Context(), c.Cache, args[0])
			if err != nil || !found {
				return cmp.Or[error](err, statusMiss)
			}
			isText := value.Format != store.JSON && value.Format != store.Packed
			if isText && !*asJSON {
				return printText(string(value.Data))
			}
			text, err := codec.JSON(value.Data, value.Format)
			if err != nil {
				return err
			}
			return printJSON(string(text))
		})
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
		e, found, err = c.Inspect(ctx, key)
		if err == nil && !found {
			c.warnIfTiered()
			return statusMiss
		}
		return err
	})
	if errors.Is(err, errNoDefaultTable) {
		err = statusMiss
	}
	return e, err
}

type entryReport struct {
	Key       string         `json:"key"`
	KeyBase64 string         `json:"keyBase64,omitzero"`
	Scope     []string       `json:"scope,omitempty"`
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
		Key: i.Key, KeyBase64: base64IfBinary(i.Key), Scope: i.Scope, Format: i.Format, Size: i.Size,
		Age: seconds(i.Age), TTL: seconds(i.TTL), Pinned: i.Pinned, Tags: i.Tags,
	}
}
