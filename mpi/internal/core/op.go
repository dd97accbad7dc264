package core

import (
	"fmt"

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
	// Kernel returns the program's function as a kernel on the packed form of a datatype. It is nil
	// for a predefined operator.
	Kernel func(t *Datatype) reduce.Kernel
}

// Ops is their table.
var Ops = NewTable("Op", abi.ErrOp, func(name string) *Op { return &Op{Label: mismatch.NewLabel(name)} })

// Reduction is how the engine applies an operator to the packed form of a datatype.
type Reduction struct {
	Op      call.Op
	Element datatype.Type
	PerItem int // elements in one item of the datatype
	// Kernel applies it directly.
	Kernel reduce.Kernel
}

// On returns the reduction of a datatype, and refuses one for which the operator is not defined. A caller
// that uses it after returning to the program retains the operator and the datatype.
func (o *Op) On(t *Datatype) *Reduction {
	r := &Reduction{PerItem: 1}
	if o.Kernel != nil {
		r.Kernel, r.Element = o.Kernel(t), datatype.Compound(t.Size(), reduce.Invalid, fmt.Sprintf("%d-byte datatype", t.Size()))
	} else if t.Basic() != nil {
		r.Kernel, r.Element = typemap.Reducer(o.Name, t.Basic())
	}
	if r.Kernel == nil {
		abi.Refuse(abi.ErrOp, "%s is not defined on the datatype %s", o.Name, t.Name)
	}
	if o.Kernel == nil {
		r.PerItem = t.Size() / r.Element.Size()
	}
	r.Op = call.Op{Label: o.Label, Kernel: r.Kernel, Type: r.Element, Ordered: o.Ordered}
	return r
}
