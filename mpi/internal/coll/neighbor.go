package coll

import (
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

var (
	neighborAllgatherNames  = namesOf("Neighbor_allgather")
	neighborAllgathervNames = namesOf("Neighbor_allgatherv")
	neighborAlltoallNames   = namesOf("Neighbor_alltoall")
	neighborAlltoallvNames  = namesOf("Neighbor_alltoallv")
	neighborAlltoallwNames  = namesOf("Neighbor_alltoallw")
)

func neighborBlocks(name *names, send, recv *blocks, c *core.Comm, form core.Form) error {
	n := c.Neighbors
	if n == nil {
		abi.Refuse(abi.ErrTopology, "the communicator has no topology")
	}
	x := newExchange()
	x.take(&side{recv, len(n.Sources), n.Sources}, &side{send, len(n.Destinations), n.Destinations})
	var k engine.Collective
	n.Alltoallv(&k, datatype.Bytes, length(x.in.total), x.in.counts, length(x.out.total), x.out.counts)
	k.Signature.Given = send.given()
	return x.run(&k, name, false, c, form)
}

//mpi:call MPI_Neighbor_allgather MPI_Ineighbor_allgather MPI_Neighbor_allgather_init MPIX_Neighbor_allgather_init
func neighborAllgather(send, recv core.RawBuffer, c *core.Comm, form core.Form) error {
	return neighborBlocks(neighborAllgatherNames, sameBlock(send), evenBlocks(recv), c, form)
}

//mpi:call MPI_Neighbor_allgatherv MPI_Ineighbor_allgatherv MPI_Neighbor_allgatherv_init MPIX_Neighbor_allgatherv_init
func neighborAllgatherv(send core.RawBuffer, recv abi.Address, counts, displacements abi.Ints, t core.Handle[*core.Datatype],
	c *core.Comm, form core.Form,
) error {
	return neighborBlocks(neighborAllgathervNames, sameBlock(send), displacedBlocks(recv, counts, displacements, t), c, form)
}

//mpi:call MPI_Neighbor_alltoall MPI_Ineighbor_alltoall MPI_Neighbor_alltoall_init MPIX_Neighbor_alltoall_init
func neighborAlltoall(send, recv core.RawBuffer, c *core.Comm, form core.Form) error {
	return neighborBlocks(neighborAlltoallNames, evenBlocks(send), evenBlocks(recv), c, form)
}

//mpi:call MPI_Neighbor_alltoallv MPI_Ineighbor_alltoallv MPI_Neighbor_alltoallv_init MPIX_Neighbor_alltoallv_init
func neighborAlltoallv(send abi.Address, sendCounts, sendDisplacements abi.Ints, sendType core.Handle[*core.Datatype],
	recv abi.Address, recvCounts, recvDisplacements abi.Ints, recvType core.Handle[*core.Datatype], c *core.Comm, form core.Form,
) error {
	return neighborBlocks(neighborAlltoallvNames, displacedBlocks(send, sendCounts, sendDisplacements, sendType),
		displacedBlocks(recv, recvCounts, recvDisplacements, recvType), c, form)
}

//mpi:call MPI_Neighbor_alltoallw MPI_Ineighbor_alltoallw MPI_Neighbor_alltoallw_init MPIX_Neighbor_alltoallw_init
func neighborAlltoallw(send abi.Address, sendCounts, sendDisplacements abi.Ints, sendTypes core.Ref[*core.Datatype],
	recv abi.Address, recvCounts, recvDisplacements abi.Ints, recvTypes core.Ref[*core.Datatype], c *core.Comm, form core.Form,
) error {
	return neighborBlocks(neighborAlltoallwNames, typedBlocks(send, sendCounts, sendDisplacements, sendTypes),
		typedBlocks(recv, recvCounts, recvDisplacements, recvTypes), c, form)
}
