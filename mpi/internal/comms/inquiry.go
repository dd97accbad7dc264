// Package comms serves MPI's groups, communicators, topologies and fault tolerance.
//
// Package derive makes the communicators. All of the program's are tolerant: a member's death fails
// their collectives, but not the messages between live ranks.
package comms

//go:generate go run ../gen

import (
	"slices"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

//mpi:call MPI_Comm_rank
func rank(c *core.Comm, rank abi.Out) { rank.Set(c.Rank) }

//mpi:call MPI_Comm_size
func size(c *core.Comm, size abi.Out) { size.Set(c.Size) }

//mpi:call MPI_Comm_group
func localGroup(c *core.Comm, group core.Ref[*core.Group]) { group.Set(core.NewGroup(c.Members())) }

//mpi:call MPI_Comm_test_inter
func testInter(c *core.Comm, flag abi.Out) { flag.SetFlag(c.Inter()) }

//mpi:call MPI_Comm_remote_size
func remoteSize(c *core.Comm, size abi.Out) {
	needInter(c)
	size.Set(c.Peers)
}

//mpi:call MPI_Comm_remote_group
func remoteGroup(c *core.Comm, group core.Ref[*core.Group]) {
	needInter(c)
	group.Set(core.NewGroup(c.PeerMembers()))
}

func needInter(c *core.Comm) {
	if !c.Inter() {
		abi.Refuse(abi.ErrComm, "the communicator is not an intercommunicator")
	}
}

func needIntra(c *core.Comm) {
	if c.Inter() {
		abi.Refuse(abi.ErrComm, "the communicator is an intercommunicator")
	}
}

// No process is spawned, so none has a parent.
//
//mpi:call MPI_Comm_get_parent
func getParent(parent core.Ref[*core.Comm]) { parent.SetNull() }

var (
	identical = abi.Named("MPI_IDENT")
	congruent = abi.Named("MPI_CONGRUENT")
	similar   = abi.Named("MPI_SIMILAR")
	unequal   = abi.Named("MPI_UNEQUAL")
)

//mpi:call MPI_Comm_compare
func compare(a, b *core.Comm, result abi.Out) {
	switch local, remote := likeness(a.Members(), b.Members()), likeness(a.PeerMembers(), b.PeerMembers()); {
	case a == b:
		result.Set(identical.Value)
	case local == unequal || remote == unequal:
		result.Set(unequal.Value)
	case local == similar || remote == similar:
		result.Set(similar.Value)
	default:
		result.Set(congruent.Value)
	}
}

// likeness compares two lists of members.
func likeness(a, b []int) *abi.Constant {
	switch {
	case slices.Equal(a, b):
		return identical
	case len(a) == len(b) && slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b))):
		return similar
	}
	return unequal
}

//mpi:call MPI_Comm_set_name
func setName(c *core.Comm, name string) { c.SetName(name) }

//mpi:call MPI_Comm_get_name
func getName(comm core.Handle[*core.Comm], name abi.Address, length abi.Out) {
	object := &core.Object{Name: "MPI_COMM_NULL"}
	if c := comm.GetOrNil(); c != nil {
		object = &c.Object
	}
	object.GetName(name, length)
}
