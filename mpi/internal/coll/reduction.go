package coll

import (
	"unsafe"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/internal/reduce"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

// reduction is an operator on a datatype, in the elements that the engine counts.
type reduction struct {
	op      *core.Op
	t       *core.Datatype
	apply   *call.Op
	element datatype.Type
	perItem int
}

// use checks the arguments. As in MPICH, a reduction of nothing needs no datatype.
func (r *reduction) use(op *core.Op, t core.Handle[*core.Datatype], count int) {
	r.op, r.t = op, t.GetOrNil()
	if r.t == nil {
		r.t = core.RawBuffer{Count: count, Type: t.Word}.Check().Type
	}
	on := op.On(r.t.Usable())
	r.apply, r.element, r.perItem = &on.Op, on.Element, on.PerItem
	// Bits do not depend on their type, so ranks may give any. All then cut the buffer at the same bytes.
	if builtin := on.Op.Builtin; builtin == reduce.And || builtin == reduce.Or || builtin == reduce.Xor {
		r.element, r.perItem = datatype.Bytes, r.t.Size()
	}
}

// identity tells the reduction from that of any other operator or datatype.
func (r *reduction) identity() unsafe.Pointer { return unsafe.Pointer(r.apply) }

// length is a buffer of some items that gets its memory later.
func (r *reduction) length(count int) call.Buffer { return length(count * r.perItem) }

func (r *reduction) locate(region *layout.Region, address abi.Address, count int) {
	core.NewBuffer(address, count, r.t).Locate(region)
}

// run ends a call that reduces count items, or blocks of that many.
func (r *reduction) run(k *engine.Collective, name *names, count int, c *core.Comm, form core.Form) error {
	s := &k.Signature
	s.Count, s.Type, s.Given = count*r.t.Size(), datatype.Bytes, given(count, r.t)
	if r.op.Function == nil {
		if s.Count > 0 {
			s.Type = r.arithmetic()
		}
		return run(k, name, c, form)
	}
	if !form.Blocking() {
		core.ExpectBackgroundCalls()
	}
	return run(k, name, c, form, &r.op.Object, &r.t.Object)
}

// arithmetic is what the ranks of a predefined reduction must agree on. Programs mix signed and
// unsigned integers, and complex numbers with pairs of real ones, and get what they mean.
func (r *reduction) arithmetic() datatype.Type {
	element := r.element
	if !element.Plain() { // such as MPI_2INT, which is also MPI_2INTEGER
		return datatype.Type(r.t.Basic().Signature(1))
	}
	switch element.Scalar() {
	case reduce.Complex64:
		return datatype.Scalar(4, reduce.Float32)
	case reduce.Complex128:
		return datatype.Scalar(8, reduce.Float64)
	case reduce.Float16Type, reduce.BFloat16Type, reduce.Float32, reduce.Float64:
		return element
	}
	return datatype.Scalar(element.Size(), reduce.Invalid)
}
