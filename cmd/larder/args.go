package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// mask hides a leading dash from the flag parser. No real argument has a NUL.
const mask = "\x00"

// maskNegatives keeps an argument such as -5 from being read as a flag.
func maskNegatives(root *cobra.Command, args []string) []string {
	cmd, _, _ := root.Find(args) // Execute reports an unknown command
	masked := slices.Clone(args)
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		name, isFlag := strings.CutPrefix(args[i], "--")
		if flag := cmd.Flag(name); isFlag && flag != nil && flag.NoOptDefVal == "" {
			i++ // the next one is the flag's value
		} else if arg := args[i]; len(arg) > 1 && arg[0] == '-' && '0' <= arg[1] && arg[1] <= '9' {
			masked[i] = mask + arg
		}
	}
	return masked
}

func unmaskNegatives(args []string) {
	for i := range args {
		args[i] = strings.TrimPrefix(args[i], mask)
	}
}

// unknownCommand is for the root, where any argument is a command that we lack.
func unknownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	hint := "see 'larder --help'"
	root.SuggestionsMinimumDistance = 2
	if near := root.SuggestionsFor(args[0]); len(near) > 0 {
		hint = "did you mean " + strings.Join(near, " or ") + "?"
	}
	return fmt.Errorf("unknown command %q; %s", strings.TrimPrefix(args[0], mask), hint)
}

// argCount accepts from least to most arguments.
func argCount(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usageError(cmd, "too few arguments")
		case len(args) > most:
			return usageError(cmd, "too many arguments")
		}
		return nil
	}
}

// argsThenCommand accepts n arguments, "--" and a command. Without the dashes, the
// command's flags could be taken for ours.
func argsThenCommand(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if cmd.ArgsLenAtDash() < 0 || cmd.ArgsLenAtDash() == len(args) {
			return usageError(cmd, "no command after --")
		}
		return argCount(n, n)(cmd, args[:cmd.ArgsLenAtDash()])
	}
}

func usageError(cmd *cobra.Command, cause string) error {
	return fmt.Errorf("%s; usage: larder %s", cause, cmd.Use)
}

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }
