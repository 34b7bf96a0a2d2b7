package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// envFlag adds a flag whose default comes from an environment variable, if that is set.
func envFlag(c *cobra.Command, into *string, name, variable, fallback, usage string) {
	if value := os.Getenv(variable); value != "" {
		fallback = value
	}
	c.Flags().StringVar(into, name, fallback, fmt.Sprintf("%s [$%s]", usage, variable))
}

func complete(c *cobra.Command, flag string, choices ...string) {
	// The flag exists.
	_ = c.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

// checkLine refuses an empty value, so that an unset shell variable cannot widen a request or a
// pause. It also refuses a second value that would replace a flag's first. The flags have kept only
// their last values, so it goes through the whole command line again, without setting them.
func checkLine(c *cobra.Command, line []string) error {
	earlier := map[string]string{}
	err := c.Flags().ParseAll(line, func(f *pflag.Flag, value string) error {
		if strings.TrimSpace(value) == "" {
			return misuse("--%s is empty: give it a value, or leave it out", f.Name)
		}
		if first, repeated := earlier[f.Name]; repeated && first != value && !gathers(f) {
			return misuse("--%s is given twice, as %q and %q, but it takes one value", f.Name, first, value)
		}
		earlier[f.Name] = value
		return nil
	})
	if err == nil && slices.Contains(c.Flags().Args(), "") {
		return misuse("an argument is empty")
	}
	return err
}

// gathers reports whether a flag keeps all its values when it is repeated.
func gathers(f *pflag.Flag) bool {
	switch f.Value.(type) {
	case pflag.SliceValue, *labels:
		return true
	default:
		return false
	}
}

// explainFlagError says what a flag takes, where pflag would quote Go's parsers.
func explainFlagError(_ *cobra.Command, err error) error {
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return err
	}
	advice := invalid.Unwrap().Error()
	switch invalid.GetFlag().Value.Type() {
	case "bool":
		advice = "give true or false, or no value"
	case "int", "uint":
		advice = "give a whole number"
	}
	return misuse("--%s is %q: %s", invalid.GetFlag().Name, invalid.GetValue(), advice)
}
