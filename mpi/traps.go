package mpi

import (
	"bytes"
	"slices"
	"strings"
)

// Some programs keep their own MPI without being seen: a static one behind a script, or one
// whose loader knows no LD_AUDIT. The traps are variables that make the MPI_Init of such a
// library fail, where it would start a world of one. An mpirun overrides them for its ranks.

const trapValue = "rankwire-cannot-replace-this-MPI"

// The first is for MPICH and its relatives, and the second for Open MPI up to version 4.
var traps = []string{"PMI_PORT=" + trapValue, "OMPI_MCA_ess_singleton_server=file:/" + trapValue}

// pmixTrap is for Open MPI 5. It also stops the ranks of MPICH's own mpiexec, so it is set
// only where no library can be seen at all.
const pmixTrap = "PMIX_NAMESPACE=" + trapValue

// withTraps leaves the values that env has already.
func withTraps(env []string, audited bool) []string {
	wanted := traps
	if !audited {
		wanted = append(slices.Clone(traps), pmixTrap)
	}
	for _, trap := range wanted {
		name, _, _ := strings.Cut(trap, "=")
		if !slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") }) {
			env = append(env, trap)
		}
	}
	return env
}

// withoutTraps removes those of an outer job.
func withoutTraps(env []string) []string {
	return slices.DeleteFunc(env, func(entry string) bool { return entry == pmixTrap || slices.Contains(traps, entry) })
}

// TrapNotice explains the standard error for which [Trapped] is true.
const TrapNotice = "a rank has kept its own MPI, which was stopped so that it does not run as a world of one. " +
	"rankwire cannot replace a static MPI, nor one in a 32-bit, musl, setuid or macOS program, or where LD_AUDIT was removed; " +
	"see `rankwire doctor`, or give --mpi off if the ranks are meant to be independent"

// Trapped reports whether a piece of a rank's standard error shows another MPI that failed
// to start because of [Host.Environ].
func Trapped(stderr []byte) bool {
	return slices.ContainsFunc([]string{"from " + trapValue, "server file:/" + trapValue, "PMI_Init returned -1", "PMIx_Init failed"},
		func(words string) bool { return bytes.Contains(stderr, []byte(words)) })
}
