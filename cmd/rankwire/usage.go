package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// usage marks an error in the command line, or in a file or variable that stands
// for a part of it. The exit code is 2.
func usage(err error) error {
	if err == nil {
		return nil
	}
	return exitError{err, 2}
}

func usagef(format string, args ...any) error { return usage(fmt.Errorf(format, args...)) }

func flagError(cmd *cobra.Command, err error) error {
	return usagef("%w\nsee '%s --help'", plainNumberError(err), cmd.CommandPath())
}

// plainNumberError replaces strconv's wording in the error of a flag.
func plainNumberError(err error) error {
	if number, ok := errors.AsType[*strconv.NumError](err); ok && number.Func == "ParseInt" {
		return errors.New(strings.Replace(err.Error(), number.Error(), "want a whole number", 1))
	}
	return err
}

// execute runs the command line. Whatever fails before a command starts, such as
// an unknown command or a stray argument, is a usage error.
func execute(root *cobra.Command) error {
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	err := root.Execute()
	if !started {
		return usage(err)
	}
	return err
}

// refuseUnknownTopics corrects Cobra's own commands, which print help and succeed
// when given a shell or a topic that does not exist.
func refuseUnknownTopics(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() } // only a runnable command checks its arguments
		case "help":
			cmd.Args = func(_ *cobra.Command, topic []string) error {
				_, _, err := root.Find(topic)
				return err
			}
		}
	}
}
