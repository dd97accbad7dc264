package core

import (
	"sync"

	"github.com/rankwire/rankwire/mpi/internal/abi"
)

// Group is an MPI_Group.
type Group struct {
	Object
	Members []int // world ranks, which never change

	indexed sync.Once
	ranks   map[int]int // by world rank
}

// RankOf returns a world rank's number in the group, if it is a member.
func (g *Group) RankOf(member int) (rank int, found bool) {
	g.indexed.Do(func() {
		g.ranks = make(map[int]int, len(g.Members))
		for rank, member := range g.Members {
			g.ranks[member] = rank
		}
	})
	rank, found = g.ranks[member]
	return rank, found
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
