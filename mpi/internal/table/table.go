// Package table lists the functions and constants of the three MPI ABIs. The C layer, the header,
// the decoding of arguments and the list in the manual are all made from it.
package table

import (
	"iter"
	"strings"
)

// ABI is a binary interface: the values of MPI's constants, and the layout of its handles and statuses.
type ABI int

// The ABIs, in the order of the table's columns.
const (
	Standard ABI = iota // of MPI 5.0
	MPICH
	OpenMPI
)

// ABIs lists them all.
var ABIs = []ABI{Standard, MPICH, OpenMPI}

// String is a name that suits a folder.
func (a ABI) String() string { return [...]string{"standard", "mpich", "openmpi"}[a] }

// Sonames returns the names by which programs ask for the ABI's library, the usual one first.
// Open MPI's also takes the place of its Fortran bindings.
func (a ABI) Sonames() []string {
	return [...][]string{{"libmpi_abi.so.1", "libmpi_abi.so.0"}, {"libmpi.so.12", "libmpich.so.12"}, {"libmpi.so.40", "libmpi_mpifh.so.40"}}[a]
}

// CoreFile holds the Go core, which the library of each ABI loads from its own directory.
const CoreFile = "librankwire-mpi.so"

// rows yields the lines of a table that are neither blank nor comments.
func rows(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(text) {
			line = strings.TrimSpace(line)
			if line != "" && line[0] != '#' && !yield(line) {
				return
			}
		}
	}
}
