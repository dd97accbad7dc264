package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/rankwire/rankwire/internal/rankset"
	"github.com/rankwire/rankwire/launcher"
)

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] [--] PROGRAM [ARGS...]",
		Short: "Run a program as the ranks of a job",
		Long: `Run a program as the ranks of a job.

PROGRAM is an executable, or a Go package, which is built once. Output arrives in
whole lines and standard input goes to rank 0. The first failure ends the job and
sets the exit code, and no rank outlives the launcher.`,
		Example: `  rankwire run -n 4 ./examples/hello
  rankwire run -H a:4,b:4 -x OMP_NUM_THREADS=2 ./solver input.dat
  rankwire run -n 8 --on-failure continue ./examples/resilient
  rankwire run -n 4 --trace job.json --stats ./solver
  rankwire run --hostfile hosts --dry-run`,
		DisableFlagsInUseLine: true,
	}
	job, f := addJobFlags(cmd), cmd.Flags()
	f.SetInterspersed(false)
	dryRun := f.Bool("dry-run", false, "show where each rank would run, and start nothing")
	asJSON := f.Bool("json", false, "with --dry-run, print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case *dryRun:
			cfg, err := job.config(cmd)
			if err != nil {
				return err
			}
			plan, err := launcher.Plan(cfg)
			if err != nil {
				return err
			}
			if *asJSON {
				return writeJSON(cmd.OutOrStdout(), plan)
			}
			return printPlan(cmd.OutOrStdout(), plan)
		case *asJSON:
			return exitError{errors.New("--json needs --dry-run; for how a job ended, use --summary-json FILE"), 2}
		case len(args) == 0:
			return exitError{errors.New("no program to run\nsee 'rankwire run --help'"), 2}
		case cmd.ArgsLenAtDash() != 0 && namesAnotherProgram(args):
			return exitError{errors.New("all ranks run one program, which can branch on RANKWIRE_RANK; to pass it \": -n\", put -- before it"), 2}
		}
		return job.launch(cmd, args[0], args[1:])
	}
	return cmd
}

// namesAnotherProgram recognises mpirun's "-n 1 a : -n 4 b", of which only a would run.
func namesAnotherProgram(args []string) bool {
	for i := 1; i < len(args); i++ {
		if args[i-1] == ":" && (args[i] == "-n" || args[i] == "-np") {
			return true
		}
	}
	return false
}

func printPlan(out io.Writer, plan []launcher.Placement) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "rank\thost\tGOMAXPROCS\tbound to\tGPU")
	for _, p := range plan {
		fmt.Fprintf(w, "%d\t%s\t%s\t%s\t%s\n", p.Rank, p.Host, cmp.Or(p.GOMAXPROCS, "-"), cmp.Or(rankset.Ranges(p.CPUs), "-"), cmp.Or(p.GPU, "-"))
	}
	return w.Flush()
}
