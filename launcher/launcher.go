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
// Other hosts are reached through ssh, and need nothing installed. No rank
// outlives the launching process, however that ends. The package installs no
// signal handlers; to forward signals, pass them in [Config.Signals].
package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/internal/machine"
	"github.com/rankwire/rankwire/internal/runclock"
	"github.com/rankwire/rankwire/launcher/internal/agent"
)

// Options are the settings that the launcher passes on to the ranks. They are
// described at the same type in package rankwire. With NATS set, the job meets
// at that server and the launcher runs none.
type Options = jobenv.Options

// DefaultGrace is the default of [Config.Grace].
const DefaultGrace = 10 * time.Second

// Config describes a job. Only Program is required.
type Config struct {
	// Program is an executable, found as a shell would, or a Go package, which
	// is built once.
	Program string
	Args    []string
	Env     []string // NAME=value, added to the environment that each host provides
	Dir     string   // the ranks' working directory; by default this one, where it exists

	// Ranks is the size of the job. Zero fills the Hosts' slots; without Hosts,
	// it starts one rank per visible GPU, or else per core.
	Ranks   int
	Hosts   []Host // by default this host
	PerHost int    // replaces each host's slots

	BindTo      string // "hwthread", "core", "numa" or "socket"; by default ranks are not bound
	IsolateGPUs bool   // each rank sees only its own GPU

	Options

	// Secret is for an external server that `rankwire serve` runs. By default
	// each job draws its own.
	Secret string

	Timeout     time.Duration // of the whole job, restarts included and stopped time not; zero is none
	Grace       time.Duration // from asking ranks to stop to killing them; negative is none
	MaxRestarts int           // how often a failed job starts again

	Stdin          io.Reader // for rank 0; each restart reads it from the start
	Stdout, Stderr io.Writer // nil discards; the launcher's own notices go to Stderr
	TagOutput      bool      // start each line with its rank
	OutputDir      string    // also keep each rank's output in files here
	Trace          io.Writer // receives a timeline of all ranks for Perfetto
	Stats          bool      // measure time in calls, for [Result.Stats]

	// Signals are forwarded to every rank. SIGINT, SIGTERM, SIGHUP and SIGQUIT
	// also end the job, after Grace or at the second one.
	Signals <-chan os.Signal

	// SSH is the command that reaches other hosts, to which a host and a remote
	// command are appended. Srun reaches them within a Slurm allocation instead.
	SSH  []string
	Srun bool

	// AgentBinary is a rankwire binary on this host, shipped to those that lack
	// it. Without it, or on another platform, they run Agent: a path there, by
	// default "rankwire" in their PATH.
	AgentBinary string
	Agent       string

	// Listen is the address at which other hosts reach this one. By default the
	// launcher listens on all, and each host finds one that works.
	Listen string
}

// A job is what all attempts at a Config share.
type job struct {
	cfg     Config
	nodes   []node
	hosts   []string // by rank
	program agent.Program
	binary  agent.Binary
	input   *input
	out     *output
	trace   *trace
	status  *statusServer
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
	if cfg.Timeout > 0 {
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
		defer runclock.AfterFunc(cfg.Timeout, func() { cancel(errTimeout) }).Stop()
	}
	var result *Result
	defer j.input.close()
	for restarts := 0; ; restarts++ {
		if result, err = j.attempt(ctx, restarts); err != nil || restarts == cfg.MaxRestarts || !result.retry {
			break
		}
		if cause := j.input.rewind(); cause != nil {
			j.out.notice("not restarting the job, because its standard input cannot be read again: %v", cause)
			break
		}
		j.out.notice("%s\nrestarting the job (%d of %d)", result.Summary(), restarts+1, cfg.MaxRestarts)
	}
	if dropped := j.trace.overflow(); dropped > 0 {
		j.out.notice("the trace holds the first %d spans, and lacks %d more", maxSpans, dropped)
	}
	patience, hurry := context.WithCancelCause(context.Background())
	if _, stopped := errors.AsType[startError](err); stopped || result != nil && result.interrupted {
		hurry(nil)
	}
	stopWatching := cfg.watch(ctx, hurry)
	j.out.close(patience)
	stopWatching()
	hurry(nil)
	if result != nil && result.ExitCode != 0 {
		err = &Error{result}
	}
	if cfg.Trace != nil {
		if cause := j.trace.write(cfg.Trace, j.hosts); cause != nil {
			err = errors.Join(err, fmt.Errorf("write the trace: %w", cause))
		}
	}
	return result, err
}

var errTimeout = errors.New("the job's time limit passed")

func newJob(ctx context.Context, cfg Config) (j *job, err error) {
	if err := cfg.normalize(); err != nil {
		return nil, usage(err)
	}
	j = &job{cfg: cfg, input: newInput(cfg.Stdin, cfg.MaxRestarts > 0), trace: &trace{}}
	if j.nodes, err = place(cfg, func() int { return defaultSize(machine.Probe(), machine.GPUs(cfg.Env...)) }); err != nil {
		return nil, usage(err)
	}
	for _, n := range j.nodes {
		j.hosts = append(j.hosts, slices.Repeat([]string{n.Name}, len(n.ranks))...)
	}
	if j.program, err = findProgram(ctx, &j.cfg, slices.ContainsFunc(j.nodes, func(n node) bool { return n.local })); err != nil {
		return nil, err
	}
	if j.spansHosts() {
		if j.binary, err = cfg.agentBinary(); err == nil && j.program.Path != "" {
			j.program.Digest, err = agent.Digest(j.program.Path)
		}
		if err != nil {
			return nil, err
		}
	}
	if j.out, err = newOutput(cfg, len(j.hosts)); err != nil {
		return nil, err
	}
	j.status = serveStatus(append([]string{cfg.Program}, cfg.Args...))
	return j, nil
}

func (j *job) spansHosts() bool {
	return slices.ContainsFunc(j.nodes, func(n node) bool { return !n.local })
}

func (c *Config) normalize() (err error) {
	if c.BindTo = strings.ToLower(c.BindTo); c.BindTo == "none" {
		c.BindTo = ""
	}
	switch {
	case c.BindTo != "" && !slices.Contains(machine.Levels, c.BindTo):
		return fmt.Errorf("bind-to %q: want none, %s", c.BindTo, strings.Join(machine.Levels, ", "))
	case c.MaxRestarts < 0:
		return fmt.Errorf("max-restarts %d: want 0 or more", c.MaxRestarts)
	case c.NATS != "" && strings.Contains(c.Secret, "\x00"): // it travels in the ranks' environment
		return errors.New("the job's secret is binary or UTF-16; save it as plain text, such as base64")
	case c.Grace == 0:
		c.Grace = DefaultGrace
	}
	for _, entry := range c.Env {
		if strings.IndexByte(entry, '=') < 1 {
			return fmt.Errorf("environment entry %q: want NAME=value", entry)
		}
	}
	for _, path := range []*string{&c.Dir, &c.NATSCredentials, &c.NATSCA, &c.NATSCert, &c.NATSKey} {
		if *path != "" { // ranks may run elsewhere
			if *path, err = filepath.Abs(*path); err != nil {
				return err
			}
		}
	}
	return jobenv.Normalize(&c.Options)
}

func (c *Config) agentBinary() (b agent.Binary, err error) {
	if b.Installed = c.Agent; b.Installed == "" {
		b.Installed, b.Path = "rankwire", c.AgentBinary
	}
	if strings.ContainsAny(b.Installed, "\n\r") {
		return b, fmt.Errorf("agent path %q has a line break", b.Installed)
	}
	if b.Path != "" {
		b.Digest, err = agent.Digest(b.Path)
	}
	return b, err
}
