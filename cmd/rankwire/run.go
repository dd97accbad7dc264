package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/rankwire/rankwire/internal/rankset"
	"github.com/rankwire/rankwire/launcher"
)

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] [--] PROGRAM [ARGS...] [: FLAGS PROGRAM [ARGS...]]...",
		Short: "Run a program as the ranks of a job",
		Long: `Run a program as the ranks of a job.

PROGRAM is an executable, or a Go package, which is built once. An MPI program
gets rankwire's library in place of its own. Output arrives in whole lines and
standard input goes to rank 0. The first failure ends the job and sets the exit
code, and no rank outlives the launcher.

A colon followed by -n, -N, -H, --hostfile, -x or --wdir starts another program of
the same job.`,
		Example: `  rankwire run -n 4 ./examples/hello
  rankwire run -n 4 lmp -in melt.in
  rankwire run -H a:4,b:4 -x OMP_NUM_THREADS=2 ./solver input.dat
  rankwire run -H a -n 4 ./prefill : -H b -n 8 ./decode
  rankwire run -H a,b --bind-to numa python train.py
  rankwire run -n 8 --on-failure continue ./examples/resilient
  rankwire run -n 4 --trace job.json --stats ./solver
  rankwire run --hostfile hosts --dry-run`,
		DisableFlagsInUseLine: true,
	}
	job, f := addJobFlags(cmd), cmd.Flags()
	f.SetInterspersed(false)
	f.StringVar(&job.cfg.MPI, "mpi", "", "the `library` for ranks that load MPI: auto for rankwire's, off for their own, or a directory (default auto)")
	dryRun := f.Bool("dry-run", false, "show where each rank would run, and start nothing")
	asJSON := f.Bool("json", false, "with --dry-run, print JSON")
	debug := f.String("debug", "", "start this `rank` under Delve or gdb; dlv:RANK and gdb:RANK choose")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if cmd.ArgsLenAtDash() != 0 {
			if args, job.cfg.More, err = splitPrograms(f, args); err != nil {
				return err
			}
		}
		if f.Changed("debug") {
			if job.cfg.Debug, err = parseDebug(*debug); err != nil {
				return err
			}
		}
		switch {
		case *dryRun:
			return showPlan(cmd, job, *asJSON)
		case *asJSON:
			return usagef("--json needs --dry-run; for how a job ended, use --summary-json FILE")
		case len(args) == 0:
			return usagef("no program to run\nsee 'rankwire run --help'")
		}
		return job.launch(cmd, args[0], args[1:])
	}
	return cmd
}

func parseDebug(text string) (*launcher.Debug, error) {
	debugger, number, chosen := strings.Cut(strings.ToLower(text), ":")
	if !chosen {
		debugger, number = "", text
	}
	rank, err := strconv.Atoi(number)
	if err != nil {
		return nil, usagef("--debug %q: want RANK, dlv:RANK or gdb:RANK", text)
	}
	return &launcher.Debug{Rank: rank, Debugger: debugger}, nil
}

func showPlan(cmd *cobra.Command, job *jobFlags, asJSON bool) error {
	cfg, err := job.config(cmd)
	if err != nil {
		return err
	}
	plan, err := launcher.Plan(cfg)
	if err != nil {
		return err
	}
	if asJSON {
		return writeJSON(cmd.OutOrStdout(), plan)
	}
	w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	header := "rank\thost\tGOMAXPROCS\tbound to\tGPU"
	if len(cfg.More) > 0 {
		header += "\tprogram"
	}
	fmt.Fprintln(w, header)
	for _, p := range plan {
		fmt.Fprintf(w, "%d\t%s\t%s\t%s\t%s", p.Rank, p.Host, cmp.Or(p.GOMAXPROCS, "-"), cmp.Or(rankset.Ranges(p.CPUs), "-"), cmp.Or(p.GPU, "-"))
		if len(cfg.More) > 0 {
			fmt.Fprintf(w, "\t%d", p.Program)
		}
		fmt.Fprintln(w)
	}
	err = w.Flush()
	if slices.ContainsFunc(plan, func(p launcher.Placement) bool { return p.Assumed }) {
		fmt.Fprintln(cmd.ErrOrStderr(), "rankwire: a host with no count is shown with one slot; in a real run it has one for each GPU")
	}
	return err
}
