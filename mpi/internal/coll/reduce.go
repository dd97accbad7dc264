package coll

import (
	"slices"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/internal/schedule"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

var (
	reduceNames             = namesOf("Reduce")
	allreduceNames          = namesOf("Allreduce")
	scanNames               = namesOf("Scan")
	exscanNames             = namesOf("Exscan")
	reduceScatterNames      = namesOf("Reduce_scatter")
	reduceScatterBlockNames = namesOf("Reduce_scatter_block")
)

// inPlace reports whether a call's source is its destination. Some programs give the same address twice.
func inPlace(send, recv abi.Address, c *core.Comm) bool {
	return (send.Is(abi.InPlace) || send == recv) && !c.Inter()
}

// elementwise serves a call whose result is as long as its source.
func (r *reduction) elementwise(kind schedule.Kind, name *names, send, recv abi.Address, count int, c *core.Comm, form core.Form) error {
	o := operands{inPlace: inPlace(send, recv, c)}
	r.locate(&o.dst, recv, count)
	switch {
	case !o.inPlace:
		r.locate(&o.src, send, count)
	case o.dst.Layout == nil:
		o.src.Memory, o.src.Len = o.dst.Memory, o.dst.Len
	}
	if done, err := o.repeat(kind, 0, r.identity(), c, form); done {
		return err
	}
	var k engine.Collective
	call.Elementwise(&k, kind, r.element, r.length(count), r.length(count), r.apply)
	o.give(&k)
	if c.Inter() {
		bridge(&k, c)
	}
	return r.run(&k, name, count, c, form)
}

//mpi:call MPI_Allreduce MPI_Iallreduce MPI_Allreduce_init MPIX_Allreduce_init
func allreduce(send, recv abi.Address, count int, t core.Handle[*core.Datatype], op *core.Op, c *core.Comm, form core.Form) error {
	var r reduction
	r.use(op, t, count)
	return r.elementwise(schedule.Allreduce, allreduceNames, send, recv, count, c, form)
}

//mpi:call MPI_Reduce MPI_Ireduce MPI_Reduce_init MPIX_Reduce_init
func reduceToRoot(send, recv abi.Address, count int, t core.Handle[*core.Datatype], op core.Handle[*core.Op],
	root abi.Rank, c *core.Comm, form core.Form,
) error {
	at := roleOf(root, c)
	if at.standsBy() {
		return standBy(reduceNames, c, form)
	}
	var r reduction
	r.use(op.Get(), t, count)
	o := operands{inPlace: at.isRoot && inPlace(send, recv, c)}
	if at.isRoot {
		r.locate(&o.dst, recv, count)
	}
	if at.isMember && !o.inPlace {
		r.locate(&o.src, send, count)
	}
	if done, err := o.repeat(schedule.Reduce, at.root, r.identity(), c, form); done {
		return err
	}
	var k engine.Collective
	call.Reduce(&k, placeInEngine(c), r.element, r.length(count), r.length(count), r.apply, at.root)
	o.give(&k)
	if c.Inter() {
		at.bridge(&k, c)
	}
	return r.run(&k, reduceNames, count, c, form)
}

func wantIntra(c *core.Comm) {
	if c.Inter() {
		abi.Refuse(abi.ErrComm, "a scan is not defined on an intercommunicator")
	}
}

//mpi:call MPI_Scan MPI_Iscan MPI_Scan_init MPIX_Scan_init
func scan(send, recv abi.Address, count int, t core.Handle[*core.Datatype], op *core.Op, c *core.Comm, form core.Form) error {
	wantIntra(c)
	var r reduction
	r.use(op, t, count)
	return r.elementwise(schedule.Scan, scanNames, send, recv, count, c, form)
}

//mpi:call MPI_Exscan MPI_Iexscan MPI_Exscan_init MPIX_Exscan_init
func exscan(send, recv abi.Address, count int, t core.Handle[*core.Datatype], op *core.Op, c *core.Comm, form core.Form) error {
	wantIntra(c)
	var r reduction
	r.use(op, t, count)
	if c.Rank > 0 {
		return r.elementwise(schedule.Exscan, exscanNames, send, recv, count, c, form)
	}
	// The first rank gets no result, and may have no buffer for one.
	if send.Is(abi.InPlace) {
		send = recv
	}
	var src layout.Region
	r.locate(&src, send, count)
	var k engine.Collective
	call.Elementwise(&k, schedule.Exscan, r.element, r.length(count), r.length(count), r.apply)
	spread(&k, &layout.Region{}, &src, false)
	return r.run(&k, exscanNames, count, c, form)
}

// locateScattered finds the memory of a call that reduces total items and keeps own of them. In place, the
// result goes to the start of the source and not to the rank's block, so the buffers just overlap.
func (r *reduction) locateScattered(o *operands, send, recv abi.Address, total, own int, c *core.Comm) {
	o.overlap = inPlace(send, recv, c)
	if o.overlap {
		send = recv
	}
	r.locate(&o.dst, recv, own)
	r.locate(&o.src, send, total)
}

// bridgeScattered is bridge for such a call. The groups agree only on the total.
func (r *reduction) bridgeScattered(k *engine.Collective, total int, c *core.Comm) {
	bridge(k, c)
	k.Count, k.Signature.Counts = total*r.perItem, 0
}

//mpi:call MPI_Reduce_scatter_block MPI_Ireduce_scatter_block MPI_Reduce_scatter_block_init MPIX_Reduce_scatter_block_init
func reduceScatterBlock(send, recv abi.Address, count int, t core.Handle[*core.Datatype], op *core.Op, c *core.Comm, form core.Form) error {
	var r reduction
	r.use(op, t, count)
	total := count * c.Size
	var o operands
	r.locateScattered(&o, send, recv, total, count, c)
	if done, err := o.repeat(schedule.ReduceScatter, 0, r.identity(), c, form); done {
		return err
	}
	var k engine.Collective
	if !c.Inter() {
		call.ReduceScatter(&k, c.Place, r.element, r.length(count), r.length(total), r.apply)
		o.give(&k)
		return r.run(&k, reduceScatterBlockNames, count, c, form)
	}
	call.ReduceScatterv(&k, c.Place, r.element, r.length(count), r.length(total), slices.Repeat([]int{count * r.perItem}, c.Size), r.apply)
	o.give(&k)
	r.bridgeScattered(&k, total, c)
	return r.run(&k, reduceScatterBlockNames, total, c, form)
}

//mpi:call MPI_Reduce_scatter MPI_Ireduce_scatter MPI_Reduce_scatter_init MPIX_Reduce_scatter_init
func reduceScatter(send, recv abi.Address, counts abi.Ints, t core.Handle[*core.Datatype], op *core.Op, c *core.Comm, form core.Form) error {
	x := newExchange()
	defer exchanges.Put(x)
	x.out.counts = counts.Append(x.out.counts[:0], c.Size)
	elements, total := x.out.counts, 0
	for rank, n := range elements {
		if n < 0 {
			abi.Refuse(abi.ErrCount, "the count %d for rank %d is negative", n, rank)
		}
		total += n
	}
	var r reduction
	r.use(op, t, total)
	own := elements[c.Rank]
	for rank := range elements {
		elements[rank] *= r.perItem
	}
	var o operands
	r.locateScattered(&o, send, recv, total, own, c)
	var k engine.Collective
	call.ReduceScatterv(&k, c.Place, r.element, r.length(own), r.length(total), elements, r.apply)
	o.give(&k)
	if c.Inter() {
		r.bridgeScattered(&k, total, c)
	}
	return r.run(&k, reduceScatterNames, total, c, form)
}
