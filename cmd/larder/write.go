package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/larder/larder"
)

func setCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set KEY [VALUE]",
		Short: "Store a value",
		Long:  "Store VALUE, or else standard input, as a string, byte for byte.",
		Example: `  larder set greeting hello --ttl 30s
  larder set logo < logo.png
  larder set product:7 '{"id": 7, "name": "Jam"}' --json --ttl 5m --tag products`,
		Args: argCount(1, 2),
	}
	ttl := duration{Duration: larder.Forever}
	cmd.Flags().Var(&ttl, "ttl", "how long to keep the value")
	asJSON := cmd.Flags().Bool("json", false, "store JSON, which Go code reads as a struct, map, slice or number")
	tags := cmd.Flags().StringArray("tag", nil, "a `tag` by which 'larder invalidate' removes the value; repeat it for several")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, key, input := cmd.Context(), args[0], io.Reader(os.Stdin)
		if len(args) == 2 {
			input = strings.NewReader(args[1])
		}
		return t.use(readWrite, func(c *connection) error {
			value, err := io.ReadAll(io.LimitReader(input, int64(c.maxValue())+1))
			switch {
			case err != nil:
				return err
			case len(value) > c.maxValue():
				// As after any Set that is refused, the old value is out of date.
				return cmp.Or(c.Delete(ctx, key), c.tooLarge("the value"))
			case !*asJSON:
				return larder.Set(ctx, c.Cache, key, string(value), ttl.Duration, larder.Tags(*tags...))
			}
			data, err := parseJSON(value)
			if err != nil {
				return fmt.Errorf("the value is not JSON (%w); correct it, or leave out --json to store text", err)
			}
			return larder.Set(ctx, c.Cache, key, data, ttl.Duration, larder.Tags(*tags...))
		})
	}
	return cmd
}

// parseJSON checks and compacts JSON without decoding it, so that numbers keep
// every digit.
func parseJSON(text []byte) (jsontext.Value, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, err
	}
	value := jsontext.Value(text)
	if err := value.Format(); err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	return value, nil
}

func (c *connection) tooLarge(what string) error {
	remedy := "make it smaller"
	if c.table != nil {
		remedy += ", or make a table with 'larder create --max-value SIZE'"
	}
	return fmt.Errorf("%s is over the store's limit of %d bytes, so it is not cached; %s", what, c.maxValue(), remedy)
}

func incrCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "incr KEY [AMOUNT]",
		Short: "Add to a counter, and print the sum",
		Long:  "Add AMOUNT, or else 1, to a counter, and print the sum. A new counter starts at 0.",
		Example: `  larder incr logins:ada --ttl 1m
  larder incr stock:jam -3`,
		Args: argCount(1, 2),
	}
	ttl := duration{Duration: larder.Forever}
	cmd.Flags().Var(&ttl, "ttl", "how long to keep a counter that this call starts")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		amount := int64(1)
		if len(args) == 2 {
			if amount, err = strconv.ParseInt(args[1], 10, 64); err != nil {
				return fmt.Errorf("the amount is %q; write a whole number that fits in 64 bits, such as 5 or -5", args[1])
			}
		}
		return t.use(readWrite, func(c *connection) error {
			sum, err := c.Increment(cmd.Context(), args[0], amount, ttl.Duration)
			if err == nil {
				_, err = fmt.Println(sum)
			}
			return err
		})
	}
	return cmd
}

func touchCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "touch KEY --ttl DURATION",
		Short:   "Change when an entry ends",
		Long:    "Make an entry end DURATION from now. A miss exits with 1.",
		Example: "  larder touch session:abc --ttl 30min",
		Args:    argCount(1, 1),
	}
	var ttl duration
	cmd.Flags().Var(&ttl, "ttl", "how long to keep the entry from now")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if ttl.Duration == 0 {
			return usageError(cmd, "no --ttl")
		}
		return t.use(readWrite, func(c *connection) error {
			found, err := c.Touch(cmd.Context(), args[0], ttl.Duration)
			if err == nil && !found {
				return statusMiss
			}
			return err
		})
	}
	return cmd
}

func deleteCommand(t *target) *cobra.Command {
	return &cobra.Command{
		Use:     "delete KEY...",
		Short:   "Remove keys, if they are there",
		Example: "  larder delete product:7 product:8",
		Args:    argCount(1, math.MaxInt),
		RunE: func(cmd *cobra.Command, keys []string) error {
			return t.use(readWrite, func(c *connection) error { return c.Delete(cmd.Context(), keys...) })
		},
	}
}

func invalidateCommand(t *target) *cobra.Command {
	return &cobra.Command{
		Use:     "invalidate TAG...",
		Short:   "Remove the scope's entries that have any of the tags",
		Example: "  larder invalidate products prices",
		Args:    argCount(1, math.MaxInt),
		RunE: func(cmd *cobra.Command, tags []string) error {
			return t.use(readWrite, func(c *connection) error { return c.Invalidate(cmd.Context(), tags...) })
		},
	}
}

func flushCommand(t *target) *cobra.Command {
	return &cobra.Command{
		Use:     "flush",
		Short:   "Remove every entry and counter of a scope",
		Long:    "Remove the entries and counters of a scope and of those nested in it. Locks and other apps' keys stay.",
		Example: "  larder flush --scope tenant --scope 42",
		Args:    argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return t.use(readWrite, func(c *connection) error { return c.Flush(cmd.Context()) })
		},
	}
}
