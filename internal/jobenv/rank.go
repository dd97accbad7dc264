package jobenv

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rankwire/rankwire/internal/machine"
)

// The variables that describe one rank. The launcher sets them all; under a
// scheduler the user sets the secret.
const (
	RankVar       = "RANKWIRE_RANK"
	SizeVar       = "RANKWIRE_SIZE"
	LocalRankVar  = "RANKWIRE_LOCAL_RANK"
	LocalSizeVar  = "RANKWIRE_LOCAL_SIZE"
	HostVar       = "RANKWIRE_HOST"
	ProgramVar    = "RANKWIRE_PROGRAM" // which of the job's programs it runs, from 0
	DeviceVar     = machine.GPUVariable
	JobVar        = "RANKWIRE_JOB"
	SecretVar     = "RANKWIRE_SECRET"
	SecretFileVar = "RANKWIRE_SECRET_FILE"
	RestartsVar   = "RANKWIRE_RESTARTS"
	NATSVar       = "RANKWIRE_NATS"
	LauncherVar   = "RANKWIRE_LAUNCHER" // the words of a Launcher
)

// JoinedVar is set by a process that joins a job, for the programs that it starts.
const JoinedVar = "RANKWIRE_JOINED"

// MaxSize is the most ranks that a job may have.
const MaxSize = 1 << 16

// Launcher is what a rank knows of the launcher that supervises it.
type Launcher struct {
	Present  bool
	Embedded bool // the NATS server is the launcher's own
	Terminal bool // the job's stderr is a terminal
	Trace    bool
	Stats    bool
}

var launcherWords = []string{"present", "embedded", "terminal", "trace", "stats"}

func (l *Launcher) fields() []*bool {
	return []*bool{&l.Present, &l.Embedded, &l.Terminal, &l.Trace, &l.Stats}
}

// String returns the value of [LauncherVar].
func (l Launcher) String() string {
	var words []string
	for i, set := range l.fields() {
		if *set {
			words = append(words, launcherWords[i])
		}
	}
	return strings.Join(words, ",")
}

// Rank is everything that a process needs to join its job.
type Rank struct {
	Rank, Size  int
	Host        string
	Job, Secret string
	Restarts    int
	Launcher    Launcher
	Options     Options

	// nested says that another launcher started this process from within a rank of
	// ours, whose job, host name and GPU it has inherited.
	nested bool
}

// DefaultJob names a job that nothing else names.
const DefaultJob = "default"

// Fill completes r from the environment of p; what is already set stays. A process
// that nothing launched is rank 0 of 1, and so is one that a rank started.
func (r *Rank) Fill(p Process) (err error) {
	var f family
	if r.Size == 0 {
		p = p.trimmed()
		if f, err = p.innermost(); err != nil {
			return err
		}
		if err := r.identify(f, p.Getenv); err != nil {
			return err
		}
		if err := r.describeJob(f, p.Getenv); err != nil {
			return err
		}
	}
	r.Job = cmp.Or(r.Job, DefaultJob)
	return r.check(f)
}

func (r *Rank) identify(f family, getenv func(string) string) (err error) {
	if f.rank == "" {
		r.Rank, r.Size = 0, 1
		return nil
	}
	size := f.sizeVar(getenv)
	if r.Size, err = strconv.Atoi(getenv(size)); err != nil || r.Size < 1 {
		return fmt.Errorf("%s=%q: want the number of ranks", size, getenv(size))
	}
	if r.Rank, err = strconv.Atoi(getenv(f.rank)); err != nil || r.Rank < 0 || r.Rank >= r.Size {
		return fmt.Errorf("%s=%q: want a rank from 0 to %d", f.rank, getenv(f.rank), r.Size-1)
	}
	r.Restarts, _ = strconv.Atoi(getenv(f.restarts)) // unset is 0
	return nil
}

func (r *Rank) describeJob(f family, getenv func(string) string) (err error) {
	words := strings.Split(getenv(LauncherVar), ",")
	for i, field := range r.Launcher.fields() {
		*field = f.rank == RankVar && slices.Contains(words, launcherWords[i])
	}
	r.nested = getenv(LauncherVar) != "" && f.rank != RankVar && f.rank != ""
	if r.nested {
		r.Job = cmp.Or(r.Job, getenv(JobVar)+"."+f.jobName(getenv))
	} else {
		r.Host = cmp.Or(r.Host, getenv(HostVar))
		r.Job = cmp.Or(r.Job, getenv(JobVar), f.jobName(getenv))
	}
	if r.Restarts > 0 && f.countsAlike {
		r.Job += "-restart" + strconv.Itoa(r.Restarts) // a rank of the last attempt may linger
	}
	if r.Secret == "" {
		if r.Secret, err = Secret(getenv); err != nil {
			return err
		}
	}
	return FillOptions(&r.Options, getenv)
}

func (r *Rank) check(f family) error {
	switch {
	case r.Size < 1 || r.Size > MaxSize:
		return fmt.Errorf("a world of %d ranks: want 1 to %d", r.Size, MaxSize)
	case r.Rank < 0 || r.Rank >= r.Size:
		return fmt.Errorf("rank %d is outside a world of %d ranks", r.Rank, r.Size)
	case r.Size > 1 && (r.Options.NATS == "" || r.Secret == ""):
		return fmt.Errorf("%s makes this process rank %d of %d, but it has nowhere to meet the others: set %s to a NATS server (`rankwire serve` runs one) and %s or %s to the job's secret",
			cmp.Or(f.rank, "its Config"), r.Rank, r.Size, NATSVar, SecretVar, SecretFileVar)
	}
	return Normalize(&r.Options)
}

// Scrub returns env without the variables that describe a job or a rank, so
// that a job started by a rank has an identity of its own.
func Scrub(env []string) []string {
	ours := []string{RankVar, SizeVar, LocalRankVar, LocalSizeVar, HostVar, ProgramVar, DeviceVar, JobVar, SecretVar, SecretFileVar, RestartsVar, LauncherVar}
	Flags(new(Options)).VisitAll(func(f *flag.Flag) { ours = append(ours, Variable(f.Name)) })
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(ours, name)
	})
}
