package types

import (
	"slices"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/table"
	"github.com/rankwire/rankwire/mpi/internal/typemap"
)

// MPICH departs from the standard in ways that change which bytes a program moves. A program that
// was built for it has been tested with those, and so gets them here too.

// inDialect settles a new type's bounds. MPICH pads only structs, and lets data beside a resized
// member widen a struct.
func inDialect(t *typemap.Type) (*typemap.Type, error) {
	if abi.Current == table.MPICH {
		return typemap.Unmarked(t)
	}
	return typemap.Padded(t)
}

// structOf builds a struct. MPICH does not pad one whose members have one type.
func structOf(lengths, displacements []int, members []*typemap.Type) (*typemap.Type, error) {
	differs := func(t *typemap.Type) bool { return t != members[0] }
	if abi.Current == table.MPICH && len(members) > 0 && !slices.ContainsFunc(members, differs) {
		return typemap.HIndexed(lengths, displacements, members[0])
	}
	return typemap.Struct(lengths, displacements, members)
}

// statusCountsItems reports whether MPI_Status_set_elements counts whole items of its datatype, as
// MPICH's does, and not the basic elements in them.
func statusCountsItems() bool { return abi.Current == table.MPICH }
