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
	DeviceVar     = machine.GPUVariable
	JobVar        = "RANKWIRE_JOB"
	SecretVar     = "RANKWIRE_SECRET"
	SecretFileVar = "RANKWIRE_SECRET_FILE"
	RestartsVar   = "RANKWIRE_RESTARTS"
	NATSVar       = "RANKWIRE_NATS"
	LauncherVar   = "RANKWIRE_LAUNCHER" // the words of a Launcher
)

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
}

// A scheduler is a family of variables that gives a process its rank.
type scheduler struct {
	rank     string
	size     []string // the first that is set
	job      []string // together they tell this job from others
	restarts string
}

var slurmStep = []string{"SLURM_JOB_ID", "SLURM_STEP_ID"}

// Launchers nest, so ours comes first and Slurm last.
var schedulers = []scheduler{
	{rank: RankVar, size: []string{SizeVar}, restarts: RestartsVar},
	{rank: "RANK", size: []string{"WORLD_SIZE"}, job: []string{"TORCHELASTIC_RUN_ID", "MASTER_PORT"}, restarts: "TORCHELASTIC_RESTART_COUNT"},
	{rank: "OMPI_COMM_WORLD_RANK", size: []string{"OMPI_COMM_WORLD_SIZE"}, job: []string{"PMIX_NAMESPACE"}},
	{rank: "PMI_RANK", size: []string{"PMI_SIZE"}, job: slurmStep},
	{rank: "JOB_COMPLETION_INDEX", size: []string{SizeVar}},
	{rank: "SLURM_PROCID", size: []string{"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}, job: slurmStep, restarts: "SLURM_RESTART_COUNT"},
}

// Fill completes r from the environment; what is already set stays. A process
// that nothing launched is rank 0 of 1.
func (r *Rank) Fill(lookup func(string) string) error {
	getenv := func(name string) string { return strings.TrimSpace(lookup(name)) }
	var family scheduler
	if r.Size == 0 {
		var err error
		if family, err = r.identify(getenv); err != nil {
			return err
		}
		words := strings.Split(getenv(LauncherVar), ",")
		for i, field := range r.Launcher.fields() {
			*field = family.rank == RankVar && slices.Contains(words, launcherWords[i])
		}
		r.Host = cmp.Or(r.Host, getenv(HostVar))
		if err := FillOptions(&r.Options, getenv); err != nil {
			return err
		}
		if r.Secret == "" {
			if r.Secret, err = Secret(getenv); err != nil {
				return err
			}
		}
		r.Job = cmp.Or(r.Job, getenv(JobVar), family.jobName(getenv))
		if r.Restarts > 0 && family.rank != RankVar {
			r.Job += "-restart" + strconv.Itoa(r.Restarts) // a rank of the last attempt may linger
		}
	}
	r.Job = cmp.Or(r.Job, DefaultJob)
	return r.check(family)
}

// DefaultJob names a job that nothing else names.
const DefaultJob = "default"

func (s scheduler) jobName(getenv func(string) string) string {
	var parts []string
	for _, name := range s.job {
		if value := getenv(name); value != "" {
			parts = append(parts, value)
		}
	}
	return strings.Join(parts, ".")
}

func (r *Rank) identify(getenv func(string) string) (scheduler, error) {
	for _, s := range schedulers {
		if getenv(s.rank) == "" || s.rank == "SLURM_PROCID" && !inSlurmStep(getenv) {
			continue
		}
		i := slices.IndexFunc(s.size, func(name string) bool { return getenv(name) != "" })
		if i < 0 {
			return s, fmt.Errorf("%s is set but %s is not; set both, or neither to run alone", s.rank, s.size[0])
		}
		var err error
		if r.Size, err = strconv.Atoi(getenv(s.size[i])); err != nil || r.Size < 1 {
			return s, fmt.Errorf("%s=%q: want the number of ranks", s.size[i], getenv(s.size[i]))
		}
		if r.Rank, err = strconv.Atoi(getenv(s.rank)); err != nil || r.Rank < 0 || r.Rank >= r.Size {
			return s, fmt.Errorf("%s=%q: want a rank from 0 to %d", s.rank, getenv(s.rank), r.Size-1)
		}
		r.Restarts, _ = strconv.Atoi(getenv(s.restarts)) // unset is 0
		return s, nil
	}
	for _, s := range schedulers {
		if getenv(s.size[0]) != "" && s.rank != "SLURM_PROCID" {
			return s, fmt.Errorf("%s is set but %s is not; set both, or neither to run alone", s.size[0], s.rank)
		}
	}
	r.Rank, r.Size = 0, 1
	return scheduler{}, nil
}

// inSlurmStep tells a task of srun from a batch script or an interactive shell,
// which have a rank too, but no step or one with a reserved number.
func inSlurmStep(getenv func(string) string) bool {
	step, err := strconv.ParseUint(getenv("SLURM_STEP_ID"), 10, 32)
	return err == nil && step < 0xfffffff0
}

func (r *Rank) check(family scheduler) error {
	switch {
	case r.Size < 1 || r.Size > MaxSize:
		return fmt.Errorf("a world of %d ranks: want 1 to %d", r.Size, MaxSize)
	case r.Rank < 0 || r.Rank >= r.Size:
		return fmt.Errorf("rank %d is outside a world of %d ranks", r.Rank, r.Size)
	case r.Size > 1 && (r.Options.NATS == "" || r.Secret == ""):
		return fmt.Errorf("%s makes this process rank %d of %d, but it has nowhere to meet the others: set %s to a NATS server (`rankwire serve` runs one) and %s or %s to the job's secret",
			cmp.Or(family.rank, "its Config"), r.Rank, r.Size, NATSVar, SecretVar, SecretFileVar)
	}
	return Normalize(&r.Options)
}

// Scrub returns env without the variables that describe a job or a rank, so
// that a job started by a rank has an identity of its own.
func Scrub(env []string) []string {
	ours := []string{RankVar, SizeVar, LocalRankVar, LocalSizeVar, HostVar, DeviceVar, JobVar, SecretVar, SecretFileVar, RestartsVar, LauncherVar}
	Flags(new(Options)).VisitAll(func(f *flag.Flag) { ours = append(ours, Variable(f.Name)) })
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(ours, name)
	})
}
