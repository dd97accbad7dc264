package coll

import (
	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
	"github.com/rankwire/rankwire/mpi/internal/typemap"
)

// The calls here move blocks that each have a count and a displacement.

var (
	gathervNames    = namesOf("Gatherv")
	scattervNames   = namesOf("Scatterv")
	allgathervNames = namesOf("Allgatherv")
	alltoallvNames  = namesOf("Alltoallv")
	alltoallwNames  = namesOf("Alltoallw")
)

//mpi:call MPI_Gatherv MPI_Igatherv MPI_Gatherv_init MPIX_Gatherv_init
func gatherv(send core.RawBuffer, recv abi.Address, counts, displacements abi.Ints, t core.Handle[*core.Datatype],
	root abi.Rank, c *core.Comm, form core.Form,
) error {
	return toRoot.uneven(gathervNames, send, displacedBlocks(recv, counts, displacements, t), root, c, form)
}

//mpi:call MPI_Scatterv MPI_Iscatterv MPI_Scatterv_init MPIX_Scatterv_init
func scatterv(send abi.Address, counts, displacements abi.Ints, t core.Handle[*core.Datatype], recv core.RawBuffer,
	root abi.Rank, c *core.Comm, form core.Form,
) error {
	return fromRoot.uneven(scattervNames, recv, displacedBlocks(send, counts, displacements, t), root, c, form)
}

//mpi:call MPI_Alltoallv MPI_Ialltoallv MPI_Alltoallv_init MPIX_Alltoallv_init
func alltoallv(send abi.Address, sendCounts, sendDisplacements abi.Ints, sendType core.Handle[*core.Datatype],
	recv abi.Address, recvCounts, recvDisplacements abi.Ints, recvType core.Handle[*core.Datatype], c *core.Comm, form core.Form,
) error {
	return alltoallBlocks(alltoallvNames, displacedBlocks(send, sendCounts, sendDisplacements, sendType),
		displacedBlocks(recv, recvCounts, recvDisplacements, recvType), c, form)
}

//mpi:call MPI_Alltoallw MPI_Ialltoallw MPI_Alltoallw_init MPIX_Alltoallw_init
func alltoallw(send abi.Address, sendCounts, sendDisplacements abi.Ints, sendTypes core.Ref[*core.Datatype],
	recv abi.Address, recvCounts, recvDisplacements abi.Ints, recvTypes core.Ref[*core.Datatype], c *core.Comm, form core.Form,
) error {
	return alltoallBlocks(alltoallwNames, typedBlocks(send, sendCounts, sendDisplacements, sendTypes),
		typedBlocks(recv, recvCounts, recvDisplacements, recvTypes), c, form)
}

//mpi:call MPI_Allgatherv MPI_Iallgatherv MPI_Allgatherv_init MPIX_Allgatherv_init
func allgatherv(send core.RawBuffer, recv abi.Address, counts, displacements abi.Ints, t core.Handle[*core.Datatype],
	c *core.Comm, form core.Form,
) error {
	all := displacedBlocks(recv, counts, displacements, t)
	if c.Inter() {
		return alltoallBlocks(allgathervNames, sameBlock(send), all, c, form)
	}
	x := newExchange()
	defer exchanges.Put(x)
	in := &x.in
	if !in.asRow(all, c.Size) {
		in.asOneRegion(all, c.Size)
	}
	before := 0
	for _, size := range in.counts[:c.Rank] {
		before += size
	}
	o := operands{dst: in.whole}
	o.locateGathered(send, before, in.counts[c.Rank], form)
	var k engine.Collective
	call.Allgatherv(&k, c.Place, datatype.Bytes, length(in.total), in.counts, length(in.counts[c.Rank]))
	o.give(&k)
	k.Signature.Given = all.given()
	return run(&k, allgathervNames, c, form)
}

// asOneRegion takes n displaced blocks as a row in the packed form of a layout, for a call that
// forwards several in one message.
func (c *cut) asOneRegion(b *blocks, n int) {
	c.counts, c.total, c.whole = c.counts[:0], 0, layout.Region{}
	for i := range n {
		var block layout.Region
		b.locate(&block, i)
		c.counts, c.total = append(c.counts, block.Len), c.total+block.Len
	}
	if c.total == 0 {
		return
	}
	all, err := typemap.Indexed(b.counts.Append(nil, n), b.displacements.Append(nil, n), core.Datatypes.Get(b.Type).Type)
	if err != nil {
		abi.Refuse(abi.ErrArg, "the counts and displacements describe no buffer: %w", err)
	}
	c.whole = all.Region(b.Address.Pointer(), 1)
}
