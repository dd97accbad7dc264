package core

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/reduce"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/typemap"
)

// Op is an MPI_Op. A predefined one is known by its Name.
type Op struct {
	Object
	Label   *mismatch.Label
	Ordered bool // it is not commutative
	// Function is the program's, and nil for a predefined operator.
	Function UserFunction
	// Entry is the address of the program's own function.
	Entry abi.Address

	builtin reduce.Op // zero for the program's, MPI_REPLACE and MPI_NO_OP
}

// Builtin is the engine's operator, or zero for the program's, MPI_REPLACE and MPI_NO_OP.
func (o *Op) Builtin() reduce.Op { return o.builtin }

// UserFunction sets inout[i] = in[i] op inout[i], for count items that lie as their datatype says.
type UserFunction func(in, inout abi.Address, count int, t *Datatype)

// Ops is their table.
var Ops = NewTable("Op", abi.ErrOp, func(name string) *Op {
	builtin := typemap.Operator(name)
	return &Op{Label: mismatch.NewLabel(name), Ordered: builtin == 0, builtin: builtin}
})

var (
	commutativeLabel = mismatch.NewLabel("a commutative operator of the program")
	orderedLabel     = mismatch.NewLabel("a non-commutative operator of the program")
)

// NewOp returns an operator of the program.
func NewOp(commutative bool, function UserFunction) *Op {
	if commutative {
		return &Op{Label: commutativeLabel, Function: function}
	}
	return &Op{Label: orderedLabel, Ordered: true, Function: function}
}

// Reduction is how the engine applies an operator to the packed form of a datatype. It is immutable.
type Reduction struct {
	Op      call.Op
	Element datatype.Type
	PerItem int // elements in one item of the datatype
	// Kernel applies it directly.
	Kernel reduce.Kernel

	of *Op
}

// A datatype keeps its reductions: one for each predefined operator, and a few for the program's.
const (
	firstUserSlot = int(reduce.MaxLoc) + 1
	userSlots     = 4
)

type reductions [firstUserSlot + userSlots]atomic.Pointer[Reduction]

// On returns the reduction of a datatype, and refuses one for which the operator is not defined. A caller
// that uses it after returning to the program retains the operator and the datatype.
func (o *Op) On(t *Datatype) *Reduction {
	slot := int(o.builtin)
	if slot == 0 {
		slot = firstUserSlot + int(o.Handle%userSlots)
	}
	known := t.reductions.Load()
	if known == nil {
		known = new(reductions)
		t.reductions.Store(known)
	}
	r := known[slot].Load()
	if r == nil || r.of != o {
		r = o.newReduction(t, r)
		known[slot].Store(r)
	}
	return r
}

// newReduction takes the Element, which is slow to name, from any earlier operator of the program.
func (o *Op) newReduction(t *Datatype, earlier *Reduction) *Reduction {
	r := &Reduction{of: o}
	switch {
	case o.Function == nil && o.builtin == 0:
		abi.Refuse(abi.ErrOp, "only one-sided calls take %s", o.Name)
	case t.Size() == 0:
		r.Kernel, r.Element = func(_, _, _ []byte) {}, datatype.Bytes
	case o.Function == nil:
		r.Kernel, r.Element = typemap.Reducer(o.Name, t.Basic())
	case t.Size() > math.MaxUint32:
		abi.Refuse(abi.ErrType, "%s has %d bytes, and an operator of the program takes items below 4 GiB", t.Describe(), t.Size())
	case earlier != nil:
		r.Kernel, r.Element = o.Function.kernel(t), earlier.Element
	default:
		r.Kernel, r.Element = o.Function.kernel(t), datatype.Compound(t.Size(), reduce.Invalid, fmt.Sprintf("%d-byte datatype", t.Size()))
	}
	if r.Kernel == nil {
		abi.Refuse(abi.ErrOp, "%s is not defined on %s", o.Name, t.Describe())
	}
	r.PerItem = t.Size() / r.Element.Size()
	r.Op = call.Op{Label: o.Label, Kernel: r.Kernel, Type: r.Element, Ordered: o.Ordered}
	if t.Size() > 0 && r.Element.Plain() {
		r.Op = call.Op{Label: o.Label, Builtin: o.builtin}
	}
	return r
}
