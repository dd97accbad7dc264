package coll

import (
	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/internal/schedule"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// The calls here move blocks of one size.

var (
	barrierNames   = namesOf("Barrier")
	bcastNames     = namesOf("Bcast")
	gatherNames    = namesOf("Gather")
	scatterNames   = namesOf("Scatter")
	allgatherNames = namesOf("Allgather")
	alltoallNames  = namesOf("Alltoall")
)

// length is a buffer that gets its memory later.
func length(n int) call.Buffer { return call.Buffer{Len: n} }

// spread gives a call its memory. MPI forbids buffers that overlap, but programs get away with it, so
// contiguous ones are compared. For others that would take a sort.
func spread(k *engine.Collective, dst, src *layout.Region, inPlace bool) {
	alias := schedule.Apart
	switch {
	case inPlace:
		alias = schedule.InPlace
	case dst.Layout == nil && src.Layout == nil && memory.Overlap(dst.Memory, src.Memory):
		alias = schedule.Overlap
	}
	call.SpreadAs(k, dst, src, alias)
}

// times returns the buffer of n blocks in a row.
func times(block core.Buffer, n int) core.Buffer {
	return core.NewBuffer(block.Address, block.Count*n, block.Type)
}

// wantEqual refuses a rank that disagrees with itself about the size of a block.
func wantEqual(sent, received int) {
	if sent == received {
		return
	}
	class := abi.ErrCount
	if sent > received {
		class = abi.ErrTruncate
	}
	abi.Refuse(class, "this rank's own block has %d bytes by the arguments for sending, and %d by those for receiving", sent, received)
}

//mpi:call MPI_Barrier MPI_Ibarrier MPI_Barrier_init MPIX_Barrier_init
func barrier(c *core.Comm, form core.Form) error {
	var k engine.Collective
	call.Barrier(&k)
	return run(&k, barrierNames, c, form)
}

//mpi:call MPI_Bcast MPI_Ibcast MPI_Bcast_init MPIX_Bcast_init
func bcast(raw core.RawBuffer, root abi.Rank, c *core.Comm, form core.Form) error {
	r := roleOf(root, c)
	if r.standsBy() {
		return standBy(bcastNames, c, form)
	}
	buf := raw.Check()
	var data layout.Region
	buf.Locate(&data)
	var k engine.Collective
	call.Bcast(&k, placeInEngine(c), datatype.Bytes, length(data.Len), r.root)
	call.SpreadAs(&k, &data, &layout.Region{}, schedule.Apart)
	if c.Inter() {
		r.bridge(&k, c)
	}
	k.Signature.Given = given(buf.Count, buf.Type)
	return run(&k, bcastNames, c, form)
}

//mpi:call MPI_Gather MPI_Igather MPI_Gather_init MPIX_Gather_init
func gather(send, recv core.RawBuffer, root abi.Rank, c *core.Comm, form core.Form) error {
	if c.Inter() {
		return gatherBlocks(gatherNames, send, evenBlocks(recv), root, c, form)
	}
	r := roleOf(root, c)
	var dst, src layout.Region
	var block core.Buffer
	inPlace := r.isRoot && send.InPlace()
	if !inPlace {
		block = send.Check()
		block.Locate(&src)
	}
	if r.isRoot {
		block = recv.Check()
		times(block, c.Size).Locate(&dst)
	}
	if !inPlace {
		wantEqual(src.Len, block.Bytes())
	}
	var k engine.Collective
	call.Gather(&k, c.Place, datatype.Bytes, length(dst.Len), length(block.Bytes()), r.root)
	spread(&k, &dst, &src, inPlace)
	k.Signature.Given = given(block.Count, block.Type)
	return run(&k, gatherNames, c, form)
}

//mpi:call MPI_Scatter MPI_Iscatter MPI_Scatter_init MPIX_Scatter_init
func scatter(send, recv core.RawBuffer, root abi.Rank, c *core.Comm, form core.Form) error {
	if c.Inter() {
		return scatterBlocks(scatterNames, evenBlocks(send), recv, root, c, form)
	}
	r := roleOf(root, c)
	var dst, src layout.Region
	var block core.Buffer
	inPlace := r.isRoot && recv.InPlace()
	if !inPlace {
		block = recv.Check()
		block.Locate(&dst)
	}
	if r.isRoot {
		block = send.Check()
		times(block, c.Size).Locate(&src)
	}
	if !inPlace {
		wantEqual(block.Bytes(), dst.Len)
	}
	var k engine.Collective
	call.Scatter(&k, c.Place, datatype.Bytes, length(block.Bytes()), length(src.Len), r.root)
	spread(&k, &dst, &src, inPlace)
	k.Signature.Given = given(block.Count, block.Type)
	return run(&k, scatterNames, c, form)
}

//mpi:call MPI_Allgather MPI_Iallgather MPI_Allgather_init MPIX_Allgather_init
func allgather(send, recv core.RawBuffer, c *core.Comm, form core.Form) error {
	if c.Inter() {
		return alltoallBlocks(allgatherNames, sameBlock(send), evenBlocks(recv), c, form)
	}
	block := recv.Check()
	var dst layout.Region
	times(block, c.Size).Locate(&dst)
	var k engine.Collective
	call.Allgather(&k, c.Place, datatype.Bytes, length(dst.Len), length(block.Bytes()))
	spreadGathered(&k, &dst, send, c.Rank*block.Bytes(), form)
	k.Signature.Given = given(block.Count, block.Type)
	return run(&k, allgatherNames, c, form)
}

// spreadGathered gives an allgather its memory. The rank's own block starts at some byte of dst. As in other
// libraries the source may be shorter than that, like a name in a table of names.
func spreadGathered(k *engine.Collective, dst *layout.Region, send core.RawBuffer, at int, form core.Form) {
	if send.InPlace() {
		spread(k, dst, &layout.Region{}, true)
		return
	}
	var src layout.Region
	send.Check().Locate(&src)
	if src.Len < k.Count && form.Mode != abi.Persistent && lenient() {
		layout.Copy(dst.Slice(at, src.Len), src)
		spread(k, dst, &layout.Region{}, true)
		return
	}
	wantEqual(src.Len, k.Count)
	spread(k, dst, &src, false)
}

//mpi:call MPI_Alltoall MPI_Ialltoall MPI_Alltoall_init MPIX_Alltoall_init
func alltoall(send, recv core.RawBuffer, c *core.Comm, form core.Form) error {
	if c.Inter() {
		return alltoallBlocks(alltoallNames, evenBlocks(send), evenBlocks(recv), c, form)
	}
	block := recv.Check()
	sent := block
	if !send.InPlace() {
		sent = send.Check()
		wantEqual(sent.Bytes(), block.Bytes())
	}
	var dst, src layout.Region
	times(block, c.Size).Locate(&dst)
	times(sent, c.Size).Locate(&src)
	var k engine.Collective
	call.Alltoall(&k, c.Place, datatype.Bytes, length(dst.Len), length(src.Len))
	spread(&k, &dst, &src, send.InPlace())
	k.Signature.Given = given(block.Count, block.Type)
	return run(&k, alltoallNames, c, form)
}
