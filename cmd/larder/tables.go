package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/larder/larder/internal/table"
	"github.com/larder/larder/store/shm"
)

func createCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "create",
		Short:   "Make a table that stays until destroy or a reboot",
		Long:    "Make a table that stays until destroy or a reboot. If just such a table is there, do nothing.",
		Example: "  larder create --store shm://jobs --size 64MiB",
		Args:    argCount(0, 0),
	}
	var total, maxValue size
	cmd.Flags().Var(&total, "size", "the table's memory (default 32MiB)")
	cmd.Flags().Var(&maxValue, "max-value", "the largest value (default 1MiB, less in a small table)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		name, err := t.tableName(cmd)
		if err != nil {
			return err
		}
		want, err := table.Plan(table.Limits{Size: int64(total), Bytes: int(maxValue)})
		if err != nil {
			return fmt.Errorf("%w; change --size (Size) or --max-value (Bytes)", err)
		}
		s, err := shm.Open(name, shm.Options{Size: int64(total), Bytes: int(maxValue), Dir: t.dir, Keep: true})
		if err != nil {
			return err
		}
		switch has := s.Options(); {
		case !has.Keep:
			err = fmt.Errorf("%s belongs to a running service, and ends with it; use it as it is, or pick another name", t.url)
		case total != 0 && has.Size != want.Size, maxValue != 0 && has.Bytes != int(want.Bytes):
			err = fmt.Errorf("%s exists, with %v and values up to %v; to resize it, run 'larder destroy' first", t.url, size(has.Size), size(has.Bytes))
		}
		return cmp.Or(err, s.Close())
	}
	return cmd
}

func destroyCommand(t *target) *cobra.Command {
	return &cobra.Command{
		Use:     "destroy",
		Short:   "Remove a table that no process has open",
		Example: "  larder destroy --store shm://jobs",
		Args:    argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			name, err := t.tableName(cmd)
			if err != nil {
				return err
			}
			names, err := shm.List(shm.Options{Dir: t.dir})
			if err != nil {
				return err
			}
			if !slices.Contains(names, name) && t.url != defaultStore {
				return fmt.Errorf("no table %s; see 'larder list'", t.url)
			}
			err = shm.Remove(name, shm.Options{Dir: t.dir})
			if err != nil && advice(err) == "" {
				return fmt.Errorf("%w; stop them first", err)
			}
			return err
		},
	}
}

func checkCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check",
		Short:   "Verify a table's structure",
		Long:    "Verify a table's whole structure. It is safe beside live writers. Damage exits with 2.",
		Example: "  larder check --store shm://shop",
		Args:    argCount(0, 0),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if _, err := t.tableName(cmd); err != nil {
			return err
		}
		return t.use(readOnly, func(c *connection) error {
			if err := c.table.Check(); err != nil {
				return fmt.Errorf("%w; if it fails again, stop the table's processes and run 'larder destroy'", err)
			}
			return show(*asJSON, map[string]bool{"ok": true}, "ok\n")
		})
	}
	return cmd
}

func listCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the tables on this host",
		Example: "  larder list --json",
		Args:    argCount(0, 0),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		names, err := shm.List(shm.Options{Dir: t.dir})
		if err != nil {
			return err
		}
		var reports []tableReport
		rows := grid{{"NAME", "SIZE", "USED", "ENTRIES", "PROCESSES", "STATE"}}
		for _, name := range names {
			r := reportTable(cmd.Context(), t.dir, name)
			reports = append(reports, r)
			if r.Usage == nil {
				rows.add(name, "-", "-", "-", "-", escape(r.Error))
			} else {
				rows.add(name, size(r.Usage.MaxBytes).String(), size(r.Usage.UsedBytes).String(),
					strconv.Itoa(r.Usage.Entries), strconv.Itoa(len(r.Usage.Processes)), r.Usage.State)
			}
		}
		return show(*asJSON, reports, rows.String())
	}
	return cmd
}

type tableReport struct {
	Name  string `json:"name"`
	Usage *usage `json:",embed"`
	Error string `json:"error,omitzero"` // why it cannot be read; the others are still listed
}

func reportTable(ctx context.Context, dir, name string) tableReport {
	r, t := tableReport{Name: name}, target{url: tableScheme + name, dir: dir}
	err := t.use(readOnly, func(c *connection) (err error) {
		r.Usage, err = c.usage(ctx)
		return err
	})
	if err != nil {
		r.Error = err.Error()
	}
	return r
}
