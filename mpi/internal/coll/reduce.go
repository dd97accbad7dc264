package coll

import (
	"slices"
	"unsafe"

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

// operands is the memory of a call whose result is as long as its source.
type operands struct {
	dst, src layout.Region
	same     bool
}

func (r *reduction) locateBoth(o *operands, send, recv abi.Address, count int, c *core.Comm) {
	r.locate(&o.dst, recv, count)
	o.same = inPlace(send, recv, c)
	switch {
	case !o.same:
		r.locate(&o.src, send, count)
	case o.dst.Layout == nil:
		o.src = o.dst
	}
}

func (r *reduction) elementwise(k *engine.Collective, kind schedule.Kind, o *operands, count int) {
	call.Elementwise(k, kind, r.element, r.length(count), r.length(count), r.apply)
	spread(k, &o.dst, &o.src, o.same)
}

//mpi:call MPI_Allreduce MPI_Iallreduce MPI_Allreduce_init MPIX_Allreduce_init
func allreduce(send, recv abi.Address, count int, t core.Handle[*core.Datatype], op *core.Op, c *core.Comm, form core.Form) error {
	var r reduction
	r.use(op, t, count)
	var o operands
	r.locateBoth(&o, send, recv, count, c)
	var key engine.Key
	if form.Blocking() && !c.Inter() && r.t.Dense() {
		// The reduction belongs to one operator and one datatype.
		key = engine.Key{Kind: schedule.Allreduce, Type: r.element, Identity: unsafe.Pointer(r.apply)}
		if done, err := c.Engine.Repeat(core.Forever, &key, o.dst.Memory, o.src.Memory); done {
			return err
		}
	}
	k := engine.Collective{Key: key}
	r.elementwise(&k, schedule.Allreduce, &o, count)
	if c.Inter() {
		bridge(&k, c)
	}
	return r.run(&k, allreduceNames, count, c, form)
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
	var dst, src layout.Region
	same := at.isRoot && inPlace(send, recv, c)
	if at.isRoot {
		r.locate(&dst, recv, count)
	}
	if at.isMember && !same {
		r.locate(&src, send, count)
	}
	var k engine.Collective
	call.Reduce(&k, placeInEngine(c), r.element, r.length(count), r.length(count), r.apply, at.root)
	spread(&k, &dst, &src, same)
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
	var k engine.Collective
	var o operands
	r.locateBoth(&o, send, recv, count, c)
	r.elementwise(&k, schedule.Scan, &o, count)
	return r.run(&k, scanNames, count, c, form)
}

//mpi:call MPI_Exscan MPI_Iexscan MPI_Exscan_init MPIX_Exscan_init
func exscan(send, recv abi.Address, count int, t core.Handle[*core.Datatype], op *core.Op, c *core.Comm, form core.Form) error {
	wantIntra(c)
	var r reduction
	r.use(op, t, count)
	var k engine.Collective
	if c.Rank > 0 {
		var o operands
		r.locateBoth(&o, send, recv, count, c)
		r.elementwise(&k, schedule.Exscan, &o, count)
		return r.run(&k, exscanNames, count, c, form)
	}
	// The first rank gets no result, and may have no buffer for one.
	if send.Is(abi.InPlace) {
		send = recv
	}
	var src layout.Region
	r.locate(&src, send, count)
	call.Elementwise(&k, schedule.Exscan, r.element, r.length(count), r.length(count), r.apply)
	spread(&k, &layout.Region{}, &src, false)
	return r.run(&k, exscanNames, count, c, form)
}

// spreadScattered gives its memory to a call that reduces total items and keeps own of them. In place, the
// result goes to the start of the source and not to the rank's block, so the source is copied first.
func (r *reduction) spreadScattered(k *engine.Collective, send, recv abi.Address, total, own int, c *core.Comm) {
	var dst, src layout.Region
	r.locate(&dst, recv, own)
	if inPlace(send, recv, c) {
		r.locate(&src, recv, total)
		call.SpreadAs(k, &dst, &src, schedule.Overlap)
		return
	}
	r.locate(&src, send, total)
	spread(k, &dst, &src, false)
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
	var k engine.Collective
	if !c.Inter() {
		call.ReduceScatter(&k, c.Place, r.element, r.length(count), r.length(total), r.apply)
		r.spreadScattered(&k, send, recv, total, count, c)
		return r.run(&k, reduceScatterBlockNames, count, c, form)
	}
	call.ReduceScatterv(&k, c.Place, r.element, r.length(count), r.length(total), slices.Repeat([]int{count * r.perItem}, c.Size), r.apply)
	r.spreadScattered(&k, send, recv, total, count, c)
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
	var k engine.Collective
	call.ReduceScatterv(&k, c.Place, r.element, r.length(own), r.length(total), elements, r.apply)
	r.spreadScattered(&k, send, recv, total, own, c)
	if c.Inter() {
		r.bridgeScattered(&k, total, c)
	}
	return r.run(&k, reduceScatterNames, total, c, form)
}
