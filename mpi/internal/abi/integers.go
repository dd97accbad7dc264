package abi

import (
	"slices"

	"github.com/rankwire/rankwire/mpi/internal/table"
)

// A handle is its own Fortran integer, except for Open MPI's predefined ones, which are addresses.

// openMPIHandles has those of each kind, by their integers.
var openMPIHandles = map[string][]Word{}

func listOpenMPIHandles() {
	for _, c := range Constants {
		if n, has := c.Fortran.Number(); has && c.Value != Missing {
			handles := openMPIHandles[c.Type]
			handles = append(handles, make([]Word, max(n+1-len(handles), 0))...)
			handles[n] = Word(c.Value)
			openMPIHandles[c.Type] = handles
		}
	}
}

// Integer returns the Fortran form of a handle.
func Integer(kind string, handle Word) int32 {
	if Current == table.OpenMPI {
		if n := slices.Index(openMPIHandles[kind], handle); n >= 0 {
			return int32(n)
		}
	}
	return int32(handle)
}

// HandleOf is the reverse.
func HandleOf(kind string, integer int32) Word {
	if handles := openMPIHandles[kind]; uint(integer) < uint(len(handles)) {
		return handles[integer]
	}
	return Word(uint32(integer))
}
