package call

import (
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/reduce"
	"github.com/rankwire/rankwire/internal/schedule"
)

// Op is the operator of a reduction: a built-in one, or a user's kernel for one type.
type Op struct {
	Label   *mismatch.Label
	Builtin reduce.Op

	Kernel  reduce.Kernel
	Type    datatype.Type
	Ordered bool // it is not commutative
}

// apply gives a call the operator's kernel for its type. It comes last, because it may
// change the call's ElemSize.
func apply(k *engine.Collective, op *Op) {
	t := k.Signature.Type
	switch {
	case op == nil:
		Refuse(k, "no operator is given")
		return
	case op.Kernel == nil && t.Plain() == (op.Builtin < reduce.MinLoc):
		k.Kernel = reduce.Lookup(t.Scalar(), op.Builtin)
	case op.Kernel == nil && op.Builtin < reduce.MinLoc && t.Field() != reduce.Invalid:
		k.Kernel = reduce.Lookup(t.Field(), op.Builtin)
		flatten(k, t.Field().Size())
	case op.Kernel != nil && op.Type == t:
		k.Kernel, k.Foreign, k.Ordered = op.Kernel, true, op.Ordered
	}
	if k.Kernel == nil {
		Refuse(k, "%s is not defined on %s%s", op.Label.Text, t.Name(), op.advice(t))
	}
	k.Signature.Op = op.Label
}

// flatten has a call count in scalars of some size, and not in the arrays or structs that
// are made of them. Its schedule may then cut one, however large it is.
func flatten(k *engine.Collective, size int) {
	if k.SrcCounts == nil {
		k.Count, k.ElemSize = k.Count*(k.ElemSize/size), size
	}
}

// advice says what to do about elements that the operator does not take.
func (op *Op) advice(t datatype.Type) string {
	switch {
	case op.Kernel != nil:
		return "; its function takes " + op.Type.Name()
	case op == Replace || op == Keep:
		return "; only windows take it"
	case op.Builtin >= reduce.MinLoc:
		return "; it takes collective.Located elements"
	case !t.Plain():
		return "; it takes arrays and structs of one type of number; make an operator for others with collective.Func"
	}
	return ""
}

var (
	reduceLabel         = mismatch.NewLabel("Reduce")
	reduceScatterLabel  = mismatch.NewLabel("ReduceScatter")
	reduceScattervLabel = mismatch.NewLabel("ReduceScatterv")
	elementwiseLabels   = [schedule.Kinds]*mismatch.Label{
		schedule.Allreduce: mismatch.NewLabel("Allreduce"), schedule.Reduce: reduceLabel,
		schedule.Scan: mismatch.NewLabel("Scan"), schedule.Exscan: mismatch.NewLabel("Exscan"),
	}
)

// Elementwise describes an Allreduce, a Scan or an Exscan, whose result is as long as its source.
func Elementwise(k *engine.Collective, kind schedule.Kind, t datatype.Type, dst, src Buffer, op *Op) {
	prepare(k, elementwiseLabels[kind], kind, t, dst, src, src.Len)
	wantLength(k, "dst", dst.Len, src.Len)
	noteOverlap(k, 0)
	apply(k, op)
}

func Reduce(k *engine.Collective, at Place, t datatype.Type, dst, src Buffer, op *Op, root int) {
	if at.Rank == root {
		Elementwise(k, schedule.Reduce, t, dst, src, op)
	} else {
		prepare(k, reduceLabel, schedule.Reduce, t, Buffer{}, src, src.Len)
		apply(k, op)
	}
	setRoot(k, at, root)
}

func ReduceScatter(k *engine.Collective, at Place, t datatype.Type, dst, src Buffer, op *Op) {
	prepare(k, reduceScatterLabel, schedule.ReduceScatter, t, dst, src, dst.Len)
	wantBlocks(k, at, "src", src.Len, dst.Len)
	noteOverlap(k, -at.Rank*dst.Len)
	apply(k, op)
}

func ReduceScatterv(k *engine.Collective, at Place, t datatype.Type, dst, src Buffer, counts []int, op *Op) {
	prepare(k, reduceScattervLabel, schedule.ReduceScatterv, t, dst, src, dst.Len)
	own, before := wantCounts(k, at, "src", src.Len, counts)
	wantLength(k, "dst", dst.Len, own)
	SameCounts(k, src.Len, counts)
	k.SrcCounts = counts
	noteOverlap(k, -before)
	apply(k, op)
}
