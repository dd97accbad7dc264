package slurm

import (
	"slices"
	"strconv"
	"strings"
)

// Srun returns the start of a command that runs one task on the node, with all
// the CPUs, memory and GPUs that the job has there.
func (n *Node) Srun() []string {
	args := []string{"srun", "--nodes=1", "--ntasks=1", "--ntasks-per-node=1", "--nodelist=" + n.Name,
		"--overlap", "--whole", "--cpu-bind=none", "--mpi=none", "--export=ALL", "--quiet"}
	if n.component >= 0 {
		args = append(args, "--het-group="+strconv.Itoa(n.component))
	}
	return append(args, n.requests...)
}

// optionPrefixes start the variables that srun takes as options, and that would
// give the step a part of the node or alter the bytes of its input and output.
var optionPrefixes = []string{
	"SLURM_CPU_BIND", "SLURM_CPUS_PER_", "SLURM_DISTRIBUTION", "SLURM_EXACT", "SLURM_EXCLUSIVE", "SLURM_GPU_BIND",
	"SLURM_GPUS=", "SLURM_GPUS_HET_", "SLURM_GPUS_PER_", "SLURM_GRES", "SLURM_HOSTFILE", "SLURM_MEM_BIND", "SLURM_MEM_PER_",
	"SLURM_NTASKS_PER_", "SLURM_TRES_", "SRUN_CPUS_PER_TASK",
	"SLURM_BCAST", "SLURM_LABELIO", "SLURM_STDERRMODE", "SLURM_STDINMODE", "SLURM_STDOUTMODE", "SLURM_UNBUFFEREDIO",
	"SRUN_ERROR", "SRUN_INPUT", "SRUN_OUTPUT",
}

// SplitEnviron divides an environment into what srun may see and what it must
// not. The ranks get both, since programs read SLURM_CPUS_PER_TASK and the like.
func SplitEnviron(env []string) (forSrun, withheld []string) {
	for _, entry := range env {
		if slices.ContainsFunc(optionPrefixes, func(prefix string) bool { return strings.HasPrefix(entry, prefix) }) {
			withheld = append(withheld, entry)
		} else {
			forSrun = append(forSrun, entry)
		}
	}
	return forSrun, withheld
}

// NeedsQuery reports whether the job asked for GPUs in a way that a step on one
// node cannot inherit, so that it cannot do without [Allocation.Query].
func NeedsQuery(env []string) bool {
	return slices.ContainsFunc(env, func(entry string) bool {
		return slices.ContainsFunc([]string{"SLURM_GPUS=", "SLURM_GPUS_HET_", "SLURM_GPUS_PER_TASK", "SLURM_GPUS_PER_SOCKET"},
			func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
}
