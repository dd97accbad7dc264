package rma

import (
	"math/bits"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/window"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// site is the arguments that say where a call's data lies at its target.
type site struct {
	rank, displacement int
	count              int
	datatype           *core.Datatype
}

// site checks a target's arguments. That of MPI_PROC_NULL is empty.
func (w *Win) site(rank abi.Rank, displacement, count int, handle core.Handle[*core.Datatype]) site {
	s := site{rank: w.member(rank), displacement: displacement}
	if count == 0 && handle.GetOrNil() == nil {
		return s
	}
	t := handle.Get().Usable()
	switch {
	case count < 0:
		abi.Refuse(abi.ErrCount, "the target's count %d is negative", count)
	case !t.Fits(count):
		abi.Refuse(abi.ErrCount, "%d items of %s are more than any memory", count, t.Describe())
	case rank != abi.ProcNull:
		s.count, s.datatype = count, t
	}
	return s
}

// bytes is the size of the packed form.
func (s *site) bytes() int {
	if s.count == 0 {
		return 0
	}
	return s.count * s.datatype.Size()
}

// send gives a transfer the data of an origin's buffer, which must fit in the site.
func (s *site) send(t *engine.Transfer, origin core.Buffer) {
	switch n := origin.Bytes(); {
	case s.rank == engine.NoRank:
	case n > s.bytes():
		abi.Refuse(abi.ErrTruncate, "the origin has %d bytes, and the target takes only %d", n, s.bytes())
	default:
		describe(&t.Src, origin, n)
	}
}

// receive gives a transfer the part of a buffer that the site's data fills.
func (s *site) receive(t *engine.Transfer, result core.Buffer) {
	n := s.bytes()
	if n > result.Bytes() {
		abi.Refuse(abi.ErrTruncate, "the target has %d bytes, and the origin takes only %d", n, result.Bytes())
	}
	describe(&t.Dst, result, n)
}

// describe makes a zero region the first n bytes of a buffer. It works in place, because copies of a
// region would be much of what a small call costs.
func describe(r *layout.Region, b core.Buffer, n int) {
	switch {
	case n == 0:
	case b.Type.Dense():
		r.Memory, r.Len = b.Type.Run(b.Address.Pointer(), b.Count)[:n], n
		core.Probe(r.Memory)
	default:
		*r = b.ProbedRegion().Slice(0, n)
	}
}

// locate gives a transfer with its buffers a place in the target's part. It reports false if there is
// nothing to move, and refuses a place outside the part.
func (w *Win) locate(t *engine.Transfer, action window.Action, s *site) bool {
	span := max(t.Dst.Len, t.Src.Len)
	if span == 0 {
		return false
	}
	low := s.datatype.TrueLB()
	if !s.datatype.Dense() {
		t.Layout, low = s.datatype.Footprint(s.count)
		_, span = t.Layout.Bounds()
		if span == t.Layout.Size() && t.Layout.Ascending() {
			t.Layout = nil
		}
	}
	if w.flavor == dynamicFlavor {
		low -= firstAddress
	}
	overflow, base := bits.Mul(uint(s.displacement), uint(w.engine.Unit(s.rank)))
	t.Action, t.Type, t.Rank, t.Offset = action, datatype.Bytes, s.rank, int(base)+low
	if overflow != 0 || int(base) < 0 || t.Offset < 0 || t.Offset > w.engine.Bytes(s.rank)-span {
		w.refusePlace(s, span)
	}
	return true
}

func (w *Win) refusePlace(s *site, span int) {
	switch {
	case s.displacement < 0:
		abi.Refuse(errDisp, "the displacement %d is negative", s.displacement)
	case w.flavor == dynamicFlavor:
		abi.Refuse(errRange, "the displacement %#x is no address, which it must be in a dynamic window", s.displacement)
	}
	abi.Refuse(errRange, "%d x %s, which span %d bytes, at the displacement %d in units of %d lie outside the %d bytes that rank %d has in the window",
		s.count, s.datatype.Describe(), span, s.displacement, w.engine.Unit(s.rank), w.engine.Bytes(s.rank), s.rank)
}

// issue starts a transfer. One that has no place has ended.
func (w *Win) issue(t *engine.Transfer, located bool, form core.Form) error {
	if !located {
		return form.Hand(&w.Object, core.Work{})
	}
	if err := w.admit(t.Rank); err != nil {
		return classified(err)
	}
	if form.Blocking() {
		return classified(w.engine.Issue(core.Forever, t))
	}
	work := core.Work{First: w.engine.IssueRequest(core.Forever, t)}
	if w.flavor == dynamicFlavor {
		work.Finish = func(_ *abi.Receipt, err error) error { return classified(err) }
	}
	return form.Hand(&w.Object, work)
}

//mpi:call MPI_Put MPI_Rput
func put(origin core.Buffer, rank abi.Rank, displacement, count int, target core.Handle[*core.Datatype], w *Win, form core.Form) error {
	s := w.site(rank, displacement, count, target)
	var t engine.Transfer
	s.send(&t, origin)
	return w.issue(&t, w.locate(&t, window.Put, &s), form)
}

//mpi:call MPI_Get MPI_Rget
func get(origin core.Buffer, rank abi.Rank, displacement, count int, target core.Handle[*core.Datatype], w *Win, form core.Form) error {
	s := w.site(rank, displacement, count, target)
	var t engine.Transfer
	s.receive(&t, origin)
	return w.issue(&t, w.locate(&t, window.Get, &s), form)
}

//mpi:call MPI_Accumulate MPI_Raccumulate
func accumulate(origin core.Buffer, rank abi.Rank, displacement, count int, target core.Handle[*core.Datatype], op *core.Op, w *Win, form core.Form) error {
	if codeOf(op) == window.Keep {
		abi.Refuse(abi.ErrOp, "MPI_NO_OP is only for the calls that fetch")
	}
	s := w.site(rank, displacement, count, target)
	var t engine.Transfer
	s.send(&t, origin)
	located := w.locate(&t, window.Accumulate, &s)
	if located {
		combine(&t, op, origin.Type, s.datatype)
	}
	return w.issue(&t, located, form)
}

//mpi:call MPI_Get_accumulate MPI_Rget_accumulate
func getAccumulate(origin core.RawBuffer, result core.Buffer, rank abi.Rank, displacement, count int, target core.Handle[*core.Datatype], op *core.Op, w *Win, form core.Form) error {
	s := w.site(rank, displacement, count, target)
	return w.fetch(window.GetAccumulate, origin, result, &s, op, form)
}

//mpi:call MPI_Fetch_and_op
func fetchAndOp(origin, result abi.Address, element core.Handle[*core.Datatype], rank abi.Rank, displacement int, op *core.Op, w *Win) error {
	s := w.site(rank, displacement, 1, element)
	if s.count == 0 {
		return nil
	}
	operand := core.RawBuffer{Address: origin, Count: 1, Type: element.Word}
	return w.fetch(window.FetchAndOp, operand, core.NewBuffer(result, 1, s.datatype), &s, op, core.Form{})
}

// fetch ignores the origin's buffer if the operator is MPI_NO_OP.
func (w *Win) fetch(action window.Action, origin core.RawBuffer, result core.Buffer, s *site, op *core.Op, form core.Form) error {
	var t engine.Transfer
	s.receive(&t, result)
	var operand core.Buffer
	if codeOf(op) != window.Keep {
		operand = origin.Check()
		s.send(&t, operand)
	}
	located := w.locate(&t, action, s)
	if located {
		combine(&t, op, operand.Type, s.datatype)
	}
	if t.Src.Len == 0 {
		t.Op = window.Keep
	}
	return w.issue(&t, located, form)
}

//mpi:call MPI_Compare_and_swap
func compareAndSwap(origin, expected, result abi.Address, element core.Handle[*core.Datatype], rank abi.Rank, displacement int, w *Win) error {
	s := w.site(rank, displacement, 1, element)
	if s.count == 0 {
		return nil
	}
	basic := s.datatype.Basic()
	if basic == nil || basic.Size() != s.datatype.Size() || !s.datatype.Dense() {
		abi.Refuse(abi.ErrType, "%s is not one number, which is all that can be compared and swapped", s.datatype.Describe())
	}
	var t engine.Transfer
	s.send(&t, core.NewBuffer(origin, 1, s.datatype))
	s.receive(&t, core.NewBuffer(result, 1, s.datatype))
	t.Expected = s.datatype.Run(core.NewBuffer(expected, 1, s.datatype).Address.Pointer(), 1)
	located := w.locate(&t, window.CompareAndSwap, &s)
	t.Type = elementOf(basic)
	return w.issue(&t, located, core.Form{})
}
