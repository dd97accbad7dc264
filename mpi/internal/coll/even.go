package coll

import (
	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/layout"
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
	var o operands
	if done, err := o.repeat(schedule.Barrier, 0, nil, c, form); done {
		return err
	}
	k := engine.Collective{Key: o.key}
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
	var o operands
	buf.Locate(&o.dst)
	if done, err := o.repeat(schedule.Bcast, r.root, moving(buf.Type), c, form); done {
		return err
	}
	var k engine.Collective
	call.Bcast(&k, placeInEngine(c), datatype.Bytes, length(o.dst.Len), r.root)
	o.give(&k)
	if c.Inter() {
		r.bridge(&k, c)
	}
	k.Signature.Given = given(buf.Count, buf.Type)
	return run(&k, bcastNames, c, form)
}

//mpi:call MPI_Gather MPI_Igather MPI_Gather_init MPIX_Gather_init
func gather(send, recv core.RawBuffer, root abi.Rank, c *core.Comm, form core.Form) error {
	return toRoot.even(gatherNames, send, recv, root, c, form)
}

//mpi:call MPI_Scatter MPI_Iscatter MPI_Scatter_init MPIX_Scatter_init
func scatter(send, recv core.RawBuffer, root abi.Rank, c *core.Comm, form core.Form) error {
	return fromRoot.even(scatterNames, recv, send, root, c, form)
}

//mpi:call MPI_Allgather MPI_Iallgather MPI_Allgather_init MPIX_Allgather_init
func allgather(send, recv core.RawBuffer, c *core.Comm, form core.Form) error {
	if c.Inter() {
		return alltoallBlocks(allgatherNames, sameBlock(send), evenBlocks(recv), c, form)
	}
	block := recv.Check()
	var o operands
	times(block, c.Size).Locate(&o.dst)
	o.locateGathered(send, c.Rank*block.Bytes(), block.Bytes(), form)
	if done, err := o.repeat(schedule.Allgather, 0, moving(block.Type), c, form); done {
		return err
	}
	var k engine.Collective
	call.Allgather(&k, c.Place, datatype.Bytes, length(o.dst.Len), length(block.Bytes()))
	o.give(&k)
	k.Signature.Given = given(block.Count, block.Type)
	return run(&k, allgatherNames, c, form)
}

// locateGathered finds the source of an allgather, whose place is n bytes from some byte of dst on. As in
// other libraries it may be shorter than that, like a name in a table of names.
func (o *operands) locateGathered(send core.RawBuffer, at, n int, form core.Form) {
	o.inPlace = send.InPlace()
	if o.inPlace {
		return
	}
	send.Check().Locate(&o.src)
	if o.src.Len < n && form.Mode != abi.Persistent && lenient() {
		layout.Copy(o.dst.Slice(at, o.src.Len), o.src)
		o.src, o.inPlace = layout.Region{}, true
		return
	}
	wantEqual(o.src.Len, n)
}

//mpi:call MPI_Alltoall MPI_Ialltoall MPI_Alltoall_init MPIX_Alltoall_init
func alltoall(send, recv core.RawBuffer, c *core.Comm, form core.Form) error {
	if c.Inter() {
		return alltoallBlocks(alltoallNames, evenBlocks(send), evenBlocks(recv), c, form)
	}
	block := recv.Check()
	sent := block
	o := operands{inPlace: send.InPlace()}
	if !o.inPlace {
		sent = send.Check()
		wantEqual(sent.Bytes(), block.Bytes())
	}
	times(block, c.Size).Locate(&o.dst)
	times(sent, c.Size).Locate(&o.src)
	if done, err := o.repeat(schedule.Alltoall, 0, moving(block.Type), c, form); done {
		return err
	}
	var k engine.Collective
	call.Alltoall(&k, c.Place, datatype.Bytes, length(o.dst.Len), length(o.src.Len))
	o.give(&k)
	k.Signature.Given = given(block.Count, block.Type)
	return run(&k, alltoallNames, c, form)
}
