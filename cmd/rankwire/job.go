package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/launcher"
)

// jobFlags are the flags of every command that launches ranks.
type jobFlags struct {
	cfg      launcher.Config
	first    programFlags
	access   accessFlags
	rankfile string
	noStdin  bool
	trace    string
	summary  string
}

func addJobFlags(cmd *cobra.Command) *jobFlags {
	j := &jobFlags{}
	f := cmd.Flags()
	f.SortFlags = false
	j.first.register(f)
	j.access.register(f)
	f.StringVar(&j.cfg.MapBy, "map-by", "", "deal the ranks out by `part`: slot, node, numa or socket (default slot)")
	f.StringVar(&j.cfg.BindTo, "bind-to", "", "bind each rank to a `part` near its GPU: none, hwthread, core, numa or socket (default none)")
	f.IntVar(&j.cfg.CPUsPerRank, "cpus-per-rank", 0, "bind each rank to this `number` of cores of its own")
	f.StringVar(&j.rankfile, "rankfile", "", "`file` that gives each rank its host, cores and GPU")
	f.BoolVar(&j.cfg.ReportBindings, "report-bindings", false, "print each rank's host, CPUs, memory and GPU")
	f.BoolVar(&j.cfg.IsolateGPUs, "isolate-gpus", false, "let each rank see only its own GPU")
	f.BoolVar(&j.noStdin, "no-stdin", false, "do not give standard input to rank 0")
	f.BoolVar(&j.cfg.TagOutput, "tag-output", false, "start each line of output with its rank")
	f.StringVar(&j.cfg.OutputDir, "output-dir", "", "also keep each rank's output in this `directory`")
	f.StringVar(&j.trace, "trace", "", "write a timeline of all ranks to this `file`, for Perfetto")
	f.BoolVar(&j.cfg.Stats, "stats", false, "print where each rank's time went, and name the straggler")
	f.StringVar(&j.summary, "summary-json", "", "write how the job ended to this `file`")
	f.Var((*jobenv.Limit)(&j.cfg.Timeout), "timeout", "stop the job after this `duration`, with exit code 110")
	f.Var((*jobenv.Limit)(&j.cfg.Grace), "grace", "`duration` from asking ranks to stop to killing them (default 10s)")
	f.IntVar(&j.cfg.MaxRestarts, "max-restarts", 0, "start a failed job again up to this `number` of times")
	f.AddGoFlagSet(jobenv.Flags(&j.cfg.Options))
	for _, name := range []string{"oversubscribe", "allow-run-as-root"} { // mpirun needs them
		f.Bool(name, false, "")
		f.Lookup(name).Hidden = true
	}
	for name, values := range map[string][]string{
		"transport": jobenv.Transports, "on-failure": {"abort", "continue"},
		"bind-to": {"none", "hwthread", "core", "numa", "socket"}, "map-by": {"slot", "node", "numa", "socket"},
	} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
	}
	return j
}

// config returns the job that the flags and the environment describe.
func (j *jobFlags) config(cmd *cobra.Command) (cfg launcher.Config, err error) {
	cfg = j.cfg
	first, err := j.first.program()
	if err != nil {
		return cfg, usage(err)
	}
	cfg.Ranks, cfg.Hosts, cfg.PerHost, cfg.Env, cfg.Dir = first.Ranks, first.Hosts, first.PerHost, first.Env, first.Dir
	if cmd.Flags().Changed("rankfile") {
		if cfg.Assignments, err = parseFile(j.rankfile, launcher.ParseRankfile); err != nil {
			return cfg, usagef("--rankfile: %w", err)
		}
	}
	if cmd.Flags().Changed("cpus-per-rank") && cfg.CPUsPerRank < 1 {
		return cfg, usagef("--cpus-per-rank %d: want 1 or more", cfg.CPUsPerRank)
	}
	err = cmp.Or(fillFromEnvironment(cmd, &cfg), j.access.apply(&cfg))
	return cfg, usage(err)
}

// fillFromEnvironment takes the secret, and each option that has no flag, from
// the variables of -x or else from this process's own.
func fillFromEnvironment(cmd *cobra.Command, cfg *launcher.Config) (err error) {
	env := cfg.Env
	if !nested() {
		env = append(os.Environ(), env...)
	}
	cfg.Env = jobenv.Scrub(cfg.Env) // the launcher sets those from the options
	values := map[string]string{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	jobenv.Flags(&cfg.Options).VisitAll(func(f *flag.Flag) {
		if cmd.Flags().Changed(f.Name) { // even to false
			delete(values, jobenv.Variable(f.Name))
		}
	})
	getenv := func(name string) string { return values[name] }
	if cfg.Secret, err = jobenv.Secret(getenv); err != nil {
		return err
	}
	return jobenv.FillOptions(&cfg.Options, getenv)
}

// launchSelf runs this binary, with args, as every rank of a job.
func (j *jobFlags) launchSelf(cmd *cobra.Command, args ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return j.launch(cmd, self, args)
}

// launch runs a job on this process's standard streams and signals.
func (j *jobFlags) launch(cmd *cobra.Command, program string, args []string) error {
	cfg, err := j.config(cmd)
	if err != nil {
		return err
	}
	cfg.Program, cfg.Args, cfg.Stdout, cfg.Stderr = program, args, cmd.OutOrStdout(), cmd.ErrOrStderr()
	if !j.noStdin {
		cfg.Stdin = standardInput()
	}
	var files [2]*os.File // created now, so that a bad path does not waste a job
	for i, path := range []string{j.trace, j.summary} {
		if path != "" {
			if files[i], err = os.Create(path); err != nil {
				return usage(err)
			}
			defer files[i].Close()
		}
	}
	if files[0] != nil {
		cfg.Trace = files[0]
	}
	cfg.Signals = catchSignals()

	result, err := launcher.Run(cmd.Context(), cfg)
	go exitOnSignal(cfg.Signals)
	if result == nil {
		result = &launcher.Result{ExitCode: exitCode(err), Failures: []launcher.Failure{{Rank: -1, Kind: "startup", Cause: err.Error(), ExitCode: exitCode(err)}}}
	}
	if result.Stats != nil {
		fmt.Fprintln(cfg.Stderr, result.Stats)
	}
	if result.ExitCode == 0 && len(result.Failures) > 0 {
		fmt.Fprintln(cfg.Stderr, "rankwire:", result.Summary())
	}
	if result.ExitCode == 128+int(syscall.SIGPIPE) && result.Failures[0].Kind == "output" {
		err = exitError{code: result.ExitCode} // `| head` has seen enough
	}
	if files[1] != nil {
		err = errors.Join(err, writeJSON(files[1], result))
	}
	return err
}

func writeJSON[T any](w io.Writer, v T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}
