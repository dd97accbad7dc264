package jobenv

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
)

// A family is the variables by which one launcher or scheduler gives a process its rank.
type family struct {
	rank     string
	size     []string // the first that is set
	job      []string // together they tell this job from others
	restarts string

	// countsAlike says that all hosts have the same count of restarts, so that it
	// can tell the attempts apart. torchrun's nodes each keep their own.
	countsAlike bool

	// applies, if set, recognises the launcher behind variables that others set too.
	applies func(getenv func(string) string) bool
}

// RunIDPrefix starts the TORCHELASTIC_RUN_ID of a job of our own launcher.
const RunIDPrefix = "rankwire-"

const runIDVar = "TORCHELASTIC_RUN_ID"

var (
	slurmStep = []string{"SLURM_JOB_ID", "SLURM_STEP_ID"}
	torchJob  = []string{runIDVar, "MASTER_PORT"}
)

// families are in the order in which launchers usually nest, the innermost first.
// RANK without torchrun comes last, since images and pods export it for any program.
var families = []family{
	{rank: RankVar, size: []string{SizeVar}, job: []string{JobVar}, restarts: RestartsVar},
	{rank: "RANK", size: []string{"WORLD_SIZE"}, job: torchJob, restarts: "TORCHELASTIC_RESTART_COUNT", applies: underTorchrun},
	{rank: "OMPI_COMM_WORLD_RANK", size: []string{"OMPI_COMM_WORLD_SIZE"}, job: []string{"PMIX_NAMESPACE"}},
	{rank: "PMI_RANK", size: []string{"PMI_SIZE"}, job: slurmStep},
	{rank: "JOB_COMPLETION_INDEX", size: []string{SizeVar}},
	{rank: "SLURM_PROCID", size: []string{"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}, job: slurmStep, restarts: "SLURM_RESTART_COUNT", countsAlike: true, applies: InSlurmStep},
	{rank: "RANK", size: []string{"WORLD_SIZE"}, job: torchJob, applies: func(getenv func(string) string) bool { return getenv(runIDVar) == "" }},
}

func underTorchrun(getenv func(string) string) bool {
	return getenv(runIDVar) != "" && !strings.HasPrefix(getenv(runIDVar), RunIDPrefix)
}

// InSlurmStep tells a task of srun from a batch script or an interactive shell,
// which have a rank too, but no step or one with a reserved number.
func InSlurmStep(getenv func(string) string) bool {
	step, err := strconv.ParseUint(getenv("SLURM_STEP_ID"), 10, 32)
	return err == nil && step < 0xfffffff0
}

// sizeVar names the size variable that is set, or else the usual one.
func (f family) sizeVar(getenv func(string) string) string {
	return f.size[max(0, slices.IndexFunc(f.size, func(name string) bool { return getenv(name) != "" }))]
}

// present reports whether the rank or the size is set.
func (f family) present(getenv func(string) string) bool {
	return getenv(f.rank)+getenv(f.sizeVar(getenv)) != "" && (f.applies == nil || f.applies(getenv))
}

func (f family) complete(getenv func(string) string) bool {
	return getenv(f.rank) != "" && getenv(f.sizeVar(getenv)) != ""
}

func (f family) jobName(getenv func(string) string) string {
	var parts []string
	for _, name := range f.job {
		if value := getenv(name); value != "" {
			parts = append(parts, value)
		}
	}
	return strings.Join(parts, ".")
}

// fingerprint is equal in two environments that have the same rank of the same job.
func (f family) fingerprint(getenv func(string) string) string {
	sum := fnv.New64a()
	fmt.Fprintf(sum, "%q", []string{f.rank, getenv(f.rank), getenv(f.sizeVar(getenv)), f.jobName(getenv)})
	return strconv.FormatUint(sum.Sum64(), 36)
}

// innermost returns the family of the launcher that started p, or the zero family
// if none did. Variables that another process has already joined by do not count.
func (p Process) innermost() (family, error) {
	var complete, partial []family
	for _, f := range families {
		switch {
		case !f.present(p.Getenv) || p.takenByAnother(f):
		case f.complete(p.Getenv):
			complete = append(complete, f)
		default:
			partial = append(partial, f)
		}
	}
	if len(partial) > 0 && (len(complete) == 0 || partial[0].rank == RankVar && p.Getenv(RankVar) != "") {
		i := max(0, slices.IndexFunc(partial, func(f family) bool { return p.Getenv(f.rank) != "" }))
		set, missing := partial[i].rank, partial[i].size[0]
		if p.Getenv(set) == "" {
			set, missing = missing, set
		}
		return family{}, fmt.Errorf("%s is set but %s is not; set both, or neither to run alone", set, missing)
	}
	switch len(complete) {
	case 0:
		return family{}, nil
	case 1:
		return complete[0], nil
	}
	if p.Getenv(runIDVar) == "" && p.Getenv("WORLD_SIZE") == "1" { // a default of some image or profile, however near
		complete = slices.DeleteFunc(complete, func(f family) bool { return f.rank == "RANK" })
	}
	var ancestors []func(string) string
	if p.Ancestors != nil {
		ancestors = p.Ancestors()
	}
	// The launcher that started this process is the one whose variables the fewest of its ancestors have.
	inheritedFrom := func(f family) int {
		own := f.fingerprint(p.Getenv)
		if i := slices.IndexFunc(ancestors, func(getenv func(string) string) bool { return f.fingerprint(getenv) != own }); i >= 0 {
			return i
		}
		return len(ancestors)
	}
	return slices.MinFunc(complete, func(a, b family) int { return cmp.Compare(inheritedFrom(a), inheritedFrom(b)) }), nil
}
