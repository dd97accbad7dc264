// Package launcher starts and supervises the ranks of a job. It is what
// `rankwire run` calls.
//
// [Run] places the ranks, hosts the NATS server at which they meet, forwards
// their output in whole lines, and explains how the job ended:
//
//	result, err := launcher.Run(ctx, launcher.Config{
//		Ranks:   4,
//		Program: "./examples/hello",
//		Stdout:  os.Stdout,
//		Stderr:  os.Stderr,
//	})
//
// Other hosts are reached through ssh or srun, and need nothing installed. No rank
// outlives the launching process, however that ends. The package installs no
// signal handlers; to forward signals, pass them in [Config.Signals].
package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rankwire/rankwire/internal/runclock"
	"github.com/rankwire/rankwire/launcher/internal/agent"
	"github.com/rankwire/rankwire/launcher/internal/console"
	"github.com/rankwire/rankwire/launcher/internal/stdin"
)

// A job is what all attempts at a Config share.
type job struct {
	*layout
	cfg         Config
	hosts       []string        // by rank, once the ranks are placed
	executables []agent.Program // by program
	binary      agent.Binary
	signalGrace time.Duration // replaces cfg.Grace after a signal
	input       *stdin.Input
	out         *console.Output
	trace       *trace
	status      *statusServer
	mpi         *mpiSupply
}

// Run runs a job to its end, which comes early if ctx ends. If ranks were
// started it returns their Result, and if they failed also an [*Error] that
// reads as the summary. Any other error means that the job could not start.
// When Run returns, no rank is left, and Stdout and Stderr are no longer used
// unless they blocked while the job was being interrupted.
func Run(ctx context.Context, cfg Config) (*Result, error) {
	j, err := newJob(ctx, cfg)
	if err != nil {
		return nil, err
	}
	defer j.status.close()
	defer j.mpi.close()
	if cfg.Timeout > 0 {
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
		defer runclock.AfterFunc(cfg.Timeout, func() { cancel(errTimeout) }).Stop()
	}
	var result *Result
	defer j.input.Close()
	for restarts := 0; ; restarts++ {
		result, err = j.runAttempt(ctx, restarts)
		if err != nil || restarts == cfg.MaxRestarts || !result.retry {
			break
		}
		if cause := j.input.Rewind(); cause != nil {
			j.out.Notice("not restarting the job, because its standard input cannot be read again: %v", cause)
			break
		}
		j.out.Notice("%s\nrestarting the job (%d of %d)", result.Summary(), restarts+1, cfg.MaxRestarts)
	}
	if dropped := j.trace.overflow(); dropped > 0 {
		j.out.Notice("the trace holds the first %d spans, and lacks %d more", maxSpans, dropped)
	}
	patience, hurry := context.WithCancelCause(context.Background())
	if _, stopped := errors.AsType[startError](err); stopped || result != nil && result.interrupted {
		hurry(nil)
	}
	stopWatching := cfg.watch(ctx, hurry)
	j.out.Close(patience)
	stopWatching()
	hurry(nil)
	if result != nil && result.ExitCode != 0 {
		err = &Error{result}
	}
	if cause := j.trace.close(); cause != nil {
		err = errors.Join(err, fmt.Errorf("write the trace: %w", cause))
	}
	return result, err
}

var errTimeout = errors.New("the job's time limit passed")

func newJob(ctx context.Context, cfg Config) (j *job, err error) {
	if err := cfg.normalize(); err != nil {
		return nil, usage(err)
	}
	j = &job{cfg: cfg, input: stdin.New(cfg.Stdin, cfg.MaxRestarts > 0)}
	if j.layout, err = newLayout(ctx, &cfg); err != nil {
		return nil, err
	}
	j.cfg.Grace = cmp.Or(cfg.Grace, DefaultGrace)
	j.signalGrace = j.cfg.Grace
	if allocation := j.cluster.allocation; allocation != nil && cfg.Grace == 0 { // Slurm's users count on its grace
		j.signalGrace = max(DefaultGrace, allocation.KillWait)
	}
	for i := range j.programs {
		executable, err := cfg.findExecutable(ctx, &j.programs[i])
		if err == nil && j.spansHosts() && executable.Path != "" {
			executable.Digest, err = agent.Digest(executable.Path)
		}
		if err != nil {
			return nil, err
		}
		j.executables = append(j.executables, executable)
	}
	if j.usesAgents() {
		if j.binary, err = cfg.agentBinary(); err != nil {
			return nil, err
		}
	}
	if j.out, err = console.New(console.Config{Stdout: cfg.Stdout, Stderr: cfg.Stderr, Tag: cfg.TagOutput, Dir: cfg.OutputDir}); err != nil {
		return nil, usage(err)
	}
	j.mpi = newMPISupply(cfg, j.out)
	j.status = serveStatus(append([]string{cfg.Program}, cfg.Args...))
	return j, nil
}

// placeRanks fixes the size of the job, once the hosts have said what they have.
func (j *job) placeRanks() error {
	if err := j.place(); err != nil {
		return err
	}
	if d := j.cfg.Debug; d != nil && (d.Rank < 0 || d.Rank >= len(j.ranks)) {
		return usagef("cannot debug rank %d in a job of %d ranks", d.Rank, len(j.ranks))
	}
	for _, r := range j.ranks {
		j.hosts = append(j.hosts, r.node.name)
	}
	return j.out.Open(len(j.ranks))
}

// reader returns the rank that gets the job's standard input.
func (j *job) reader() int {
	if j.cfg.Debug != nil {
		return j.cfg.Debug.Rank
	}
	return 0
}

func (j *job) spansHosts() bool {
	return slices.ContainsFunc(j.nodes, func(n *node) bool { return !n.here })
}

func (j *job) usesAgents() bool {
	return slices.ContainsFunc(j.nodes, func(n *node) bool { return !n.local })
}
