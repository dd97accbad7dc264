package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/internal/rendezvous"
	"github.com/rankwire/rankwire/launcher"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [PID]",
		Short: "Ask a running job what its ranks are doing",
		Long: `Ask a running job what its ranks are doing: which calls wait, for whom, and where
the missing ranks are.

It asks your launchers on this host, or only the one with process id PID. With
--job it asks a job that a scheduler started, through the server and secret in
RANKWIRE_NATS and RANKWIRE_SECRET or RANKWIRE_SECRET_FILE.`,
		Example: `  rankwire status
  rankwire status --job 81234.0    # Slurm job 81234, step 0`,
		Args: cobra.MaximumNArgs(1),
	}
	name := cmd.Flags().String("job", "", "`name` of a job with no launcher: its RANKWIRE_JOB, or JOB.STEP under Slurm")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var jobs []launcher.Status
		if *name != "" && len(args) > 0 {
			return exitError{errors.New("give a process id or --job, not both"), 2}
		} else if *name != "" {
			jobs, err = askScheduledJob(cmd.Context(), *name)
		} else {
			jobs, err = askLaunchers(cmd.Context(), args)
		}
		if len(jobs) == 0 {
			return err
		}
		if *asJSON {
			return errors.Join(writeJSON(cmd.OutOrStdout(), jobs), err)
		}
		for _, job := range jobs {
			title := fmt.Sprintf("launcher %d: %s", job.PID, shellquote.Join(job.Command...))
			fmt.Fprintf(cmd.OutOrStdout(), "%s\n%v\n", cmp.Or(*name, title), job.Report)
		}
		return err
	}
	return cmd
}

func askLaunchers(ctx context.Context, args []string) ([]launcher.Status, error) {
	pid, none := 0, errors.New("you have no launcher running on this host; for a scheduler's job, give --job")
	if len(args) > 0 {
		pid, _ = strconv.Atoi(args[0])
		if pid < 1 {
			return nil, usagef("%q is not a process id", args[0])
		}
		none = fmt.Errorf("process %d is not a launcher of yours", pid)
	}
	jobs, err := launcher.Running(ctx, pid)
	if err == nil && len(jobs) == 0 {
		err = none
	}
	return jobs, err
}

func askScheduledJob(ctx context.Context, name string) ([]launcher.Status, error) {
	var options jobenv.Options
	secret, err := jobenv.Secret(os.Getenv)
	if err := cmp.Or(err, jobenv.FillOptions(&options, os.Getenv)); err != nil {
		return nil, usage(err)
	}
	if options.NATS == "" || secret == "" {
		return nil, usagef("--job needs the job's %s, and its %s or %s", jobenv.NATSVar, jobenv.SecretVar, jobenv.SecretFileVar)
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	conn, err := jobenv.Server(options).Dial(ctx, secret)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	report, err := rendezvous.Status(ctx, conn, rendezvous.Job{ID: name, Secret: secret})
	if err != nil {
		return nil, err
	}
	return []launcher.Status{{Report: report}}, nil
}
