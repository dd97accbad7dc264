// Rankwire starts, inspects and measures jobs of cooperating ranks.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
)

func main() { reapingOrphans(func() { os.Exit(run(os.Args[1:])) }) }

// run returns the exit code of a command line.
func run(args []string) int {
	err := execute(command(args))
	if err == nil {
		return 0
	}
	if text := err.Error(); text != "" {
		fmt.Fprintln(os.Stderr, "rankwire:", text)
	}
	return exitCode(err)
}

func command(args []string) *cobra.Command {
	if len(args) >= 2 && args[0] == "bench" && args[1] == "rank" { // a rank has no use for the other commands
		cmd := newBenchRankCommand()
		cmd.SetArgs(args[2:])
		return cmd
	}
	root := newRootCommand()
	if len(args) == 1 && args[0] == "--version" {
		args = []string{"version"}
	}
	if len(args) > 1 && (args[0] == "-n" || args[0] == "-np") { // as mpirun is called
		args = append([]string{"run"}, args...)
	}
	root.SetArgs(translateMpirunFlags(root, args))
	return root
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "rankwire",
		Short: "Run jobs of cooperating ranks",
		Example: `  rankwire run -n 4 ./examples/hello
  rankwire run --hostfile hosts ./solver input.dat
  rankwire doctor`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(flagError)
	root.AddCommand(
		newRunCommand(),
		newBenchCommand(),
		newStatusCommand(),
		newServeCommand(),
		newDoctorCommand(),
		newMPICommand(),
		newAgentCommand(),
		newVersionCommand(),
	)
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = `  source <(rankwire completion bash)
  rankwire completion fish | source`
	}
	root.InitDefaultHelpCmd()
	refuseUnknownTopics(root)
	return root
}

// An exitError gives an error an exit code. With no error, nothing is printed.
type exitError struct {
	cause error
	code  int
}

func (e exitError) ExitCode() int { return e.code }

func (e exitError) Error() string {
	if e.cause == nil {
		return ""
	}
	return e.cause.Error()
}

func exitCode(err error) int {
	var coded interface{ ExitCode() int }
	if errors.As(err, &coded) && coded.ExitCode() > 0 {
		return coded.ExitCode()
	}
	return 1
}

// translateMpirunFlags lets the long flags of a command that takes hosts have one dash.
func translateMpirunFlags(root *cobra.Command, args []string) []string {
	cmd, _, err := root.Find(args[:min(1, len(args))])
	if err != nil || cmd.Flags().Lookup("hostfile") == nil {
		return args
	}
	return append([]string{args[0]}, withTwoDashes(cmd.Flags(), args[1:])...)
}
