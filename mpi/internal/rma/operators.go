package rma

import (
	"sync"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/window"
	"github.com/rankwire/rankwire/internal/reduce"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
	"github.com/rankwire/rankwire/mpi/internal/typemap"
)

// elements has the engine's type for each predefined type that is no plain scalar, such as the pairs.
var elements = map[*typemap.Type]datatype.Type{}

// defineElements follows the order of the table, which is the same on all ranks and in all ABIs.
var defineElements = sync.OnceFunc(func() {
	for _, c := range abi.Constants {
		if t := typemap.Named(c.Name); t != nil && t.Size() > t.Element().Size() && !elements[t].Valid() {
			elements[t] = datatype.Compound(t.Size(), window.Define(kernelsOf(t)), t.Constant())
		}
	}
})

func kernelsOf(basic *typemap.Type) map[reduce.Op]reduce.Kernel {
	kernels := map[reduce.Op]reduce.Kernel{}
	for _, c := range abi.Constants {
		if op := typemap.Operator(c.Name); op != 0 {
			kernels[op], _ = typemap.Reducer(c.Name, basic)
		}
	}
	return kernels
}

func elementOf(basic *typemap.Type) datatype.Type {
	if t := basic.Element(); t.Size() >= basic.Size() {
		return t
	}
	return elements[basic]
}

// codeOf returns the engine's code of an operator. The target may have to apply it, so it cannot be
// the program's.
func codeOf(op *core.Op) reduce.Op {
	switch {
	case op.Builtin() != 0:
		return op.Builtin()
	case op.Function != nil:
		abi.Refuse(abi.ErrOp, "a one-sided call takes only predefined operators")
	case op.Name == "MPI_REPLACE":
		return window.Replace
	}
	return window.Keep
}

// combine says how an atomic transfer, whose place is set, treats the elements of its target's datatype.
// One that only moves them may mix types, as in other libraries.
func combine(t *engine.Transfer, op *core.Op, origin, target *core.Datatype) {
	t.Op = codeOf(op)
	basic, moves := target.Basic(), op.Builtin() == 0
	if basic == nil {
		if !moves {
			abi.Refuse(abi.ErrType, "%s is made of several predefined types, and %s needs one", target.Describe(), op.Name)
		}
		return
	}
	t.Type = elementOf(basic)
	switch {
	case t.Src.Len != t.Type.Size() && t.Src.Len%t.Type.Size() != 0:
		abi.Refuse(abi.ErrType, "the origin's %d bytes are no whole number of %s", t.Src.Len, basic.Constant())
	case moves:
	case t.Type.Plain() && op.Builtin() >= reduce.MinLoc || window.Kernel(t.Type.Scalar(), t.Op) == nil:
		abi.Refuse(abi.ErrOp, "%s is not defined on %s", op.Name, basic.Constant())
	case t.Src.Len > 0 && origin.Basic() != basic && origin.Basic() != nil && elementOf(origin.Basic()) != t.Type:
		abi.Refuse(abi.ErrType, "the origin has %s, and the target has %s", origin.Basic().Constant(), basic.Constant())
	default:
		// MPI forbids a target that names an element twice, but other libraries then combine both.
		t.InTurn = t.Layout != nil && !t.Layout.Ascending() && basic.Dense()
	}
}
