package core

import "github.com/rankwire/rankwire/mpi/internal/abi"

// Group is an MPI_Group.
type Group struct {
	Object
	Members []int // world ranks, which never change
}

// Groups is their table.
var Groups = NewTable("Group", abi.ErrGroup, func(string) *Group { return emptyGroup })

var emptyGroup = new(Group)

// NewGroup returns a group that is in the table. It keeps the slice.
func NewGroup(members []int) *Group {
	if len(members) == 0 {
		return emptyGroup
	}
	return Groups.Add(&Group{Members: members})
}
