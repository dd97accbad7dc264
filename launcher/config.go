package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rankwire/rankwire/internal/jobenv"
)

// Options are the settings that the launcher passes on to the ranks. They are
// described at the same type in package rankwire. With NATS set, the job meets
// at that server and the launcher runs none.
type Options = jobenv.Options

// DefaultGrace is the default of [Config.Grace].
const DefaultGrace = 10 * time.Second

const defaultConnectTimeout = 30 * time.Second

// Config describes a job. Only Program is required.
type Config struct {
	// Program is an executable, found as a shell would, or a Go package, which
	// is built once.
	Program string
	Args    []string
	Env     []string // NAME=value, added to the environment that each host provides
	Dir     string   // the ranks' working directory; by default this one, where it exists

	// Ranks is how many ranks run Program. Zero fills the Hosts' slots; without
	// Hosts, it starts one rank per visible GPU, or else per core.
	Ranks   int
	Hosts   []Host // by default this host
	PerHost int    // replaces each host's slots

	// More are further programs of the same job. Their ranks follow Program's.
	More []Program

	// MapBy says how ranks are dealt out: "slot", the default, fills one host after
	// the other; "node" gives one to each host in turn; "numa" and "socket" do that
	// with the parts of each host. Open MPI's "ppr:N:node" and ":PE=N" also work.
	MapBy string

	// BindTo is "hwthread", "core", "numa" or "socket". A rank with a GPU is bound
	// on the GPU's NUMA node. By default ranks are not bound.
	BindTo      string
	CPUsPerRank int // cores, or hardware threads, that each rank has to itself

	// Assignments place each rank by hand, in rank order. See [ParseRankfile].
	Assignments []Assignment

	ReportBindings bool // say on Stderr where each rank runs
	IsolateGPUs    bool // each rank sees only its own GPU

	// MPI says what a rank that loads an MPI library gets. With "auto", the default, it is
	// rankwire's, which is built on first use unless it came with the executable. With "off"
	// it is the program's own. Anything else names a directory that holds rankwire's.
	MPI string

	Options

	// Secret is for an external server that `rankwire serve` runs. By default
	// each job draws its own.
	Secret string

	Timeout     time.Duration // of the whole job, with its restarts but not the time that it is stopped; zero is none
	Grace       time.Duration // from asking ranks to stop to killing them; negative is none
	MaxRestarts int           // how often a failed job starts again

	Stdin          io.Reader // for rank 0; each restart reads it from the start
	Stdout, Stderr io.Writer // nil discards; the launcher's own notices go to Stderr
	TagOutput      bool      // start each line with its rank
	OutputDir      string    // also keep each rank's output in files here
	Trace          io.Writer // receives a timeline of all ranks for Perfetto
	Stats          bool      // measure time in calls, for [Result.Stats]
	Debug          *Debug    // start one rank under a debugger

	// Signals are forwarded to every rank. SIGINT, SIGTERM, SIGHUP and SIGQUIT
	// also end the job, after Grace or at the second one.
	Signals <-chan os.Signal

	// SSH is the command that reaches other hosts, to which a host and a remote
	// command are appended. It is tried again for ConnectTimeout, by default 30
	// seconds, while a host refuses it or has no address. Negative is one try.
	SSH            []string
	ConnectTimeout time.Duration

	// Srun runs the job in the Slurm allocation that the environment describes, and
	// not through SSH. Hosts are then among its nodes, and by default all of them.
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

// Program is one of several programs of a job. Its fields mean what the same
// fields of [Config] mean. Env is added to the Config's, and Dir replaces the
// Config's. Without Hosts or PerHost, it takes the next slots of the Config's hosts.
type Program struct {
	Program string
	Args    []string
	Env     []string
	Dir     string
	Ranks   int
	Hosts   []Host
	PerHost int
}

// programs returns all the job's programs, each with its whole Env and Dir.
func (c *Config) programs() ([]Program, error) {
	all := []Program{{Program: c.Program, Args: c.Args, Env: c.Env, Dir: c.Dir, Ranks: c.Ranks, Hosts: c.Hosts, PerHost: c.PerHost}}
	for _, p := range c.More {
		p.Env, p.Dir = slices.Concat(c.Env, p.Env), cmp.Or(p.Dir, c.Dir)
		all = append(all, p)
	}
	for i := range all {
		p := &all[i]
		if min(p.Ranks, p.PerHost) < 0 || max(p.Ranks, p.PerHost) > jobenv.MaxSize {
			return nil, fmt.Errorf("want 1 to %d ranks", jobenv.MaxSize)
		}
		for _, entry := range p.Env {
			if strings.IndexByte(entry, '=') < 1 {
				return nil, fmt.Errorf("environment entry %q: want NAME=value", entry)
			}
		}
		if err := makeAbsolute(&p.Dir); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// makeAbsolute completes the paths that are set, since ranks may run in another directory.
func makeAbsolute(paths ...*string) (err error) {
	for _, path := range paths {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	return err
}

func (c *Config) normalize() error {
	switch {
	case c.MaxRestarts < 0:
		return fmt.Errorf("max-restarts %d: want 0 or more", c.MaxRestarts)
	case c.NATS != "" && strings.Contains(c.Secret, "\x00"): // it travels in the ranks' environment
		return errors.New("the job's secret is binary or UTF-16; save it as plain text, such as base64")
	case strings.ContainsAny(c.Agent, "\n\r"):
		return fmt.Errorf("agent path %q has a line break", c.Agent)
	}
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, defaultConnectTimeout)
	return cmp.Or(c.normalizeDebug(), c.normalizeMPI(), makeAbsolute(&c.NATSCredentials, &c.NATSCA, &c.NATSCert, &c.NATSKey), jobenv.Normalize(&c.Options))
}
