package types

import (
	"math"
	"unsafe"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

func wantFunction(function abi.Address) {
	if function == 0 {
		abi.Refuse(abi.ErrArg, "the operator's function is a null pointer")
	}
}

// userOp is the arguments of MPI_Op_create.
type userOp struct {
	function    abi.Address
	language    abi.Language
	commutative bool
	large       bool
}

var recentOps recent[userOp, *core.Op]

//mpi:call MPI_Op_create
func createOp(c *abi.Call, function abi.Address, commutative bool, out core.Ref[*core.Op]) {
	wantFunction(function)
	u := userOp{function, c.Language, commutative, isLarge(c)}
	op := recentOps.add(core.Ops, u, func() *core.Op { return core.NewOp(commutative, u.apply) })
	op.Entry = function
	out.Set(op)
}

func (u userOp) apply(in, inout abi.Address, count int, t *core.Datatype) {
	most := math.MaxInt32
	if u.large {
		most = math.MaxInt
	}
	for done := 0; done < count; done += most {
		// The function reads the lower half of each if it takes an int.
		words := [...]abi.Word{abi.Word(min(most, count-done)), u.language.Handle("Datatype", t.Handle)}
		offset := abi.Address(done * t.Extent())
		abi.Callback(u.function, uintptr(in+offset), uintptr(inout+offset), uintptr(unsafe.Pointer(&words[0])), uintptr(unsafe.Pointer(&words[1])))
	}
}

// MPICH's C++ bindings call an operator through a proxy of theirs.
//
//mpi:call MPII_Op_set_cxx
func setOpProxy(op *core.Op, proxy abi.Address) {
	op.KeepUnique()
	op.Function = func(in, inout abi.Address, count int, t *core.Datatype) {
		abi.Callback(proxy, uintptr(in), uintptr(inout), uintptr(count), uintptr(t.Handle), uintptr(op.Entry))
	}
}

// MPICH's Fortran bindings make their operators with this.
//
//mpi:call MPIX_Op_create_x
func createOpWithState(function, destructor abi.Address, commutative bool, state abi.Address, out core.Ref[*core.Op]) {
	wantFunction(function)
	op := core.NewOp(commutative, func(in, inout abi.Address, count int, t *core.Datatype) {
		abi.Callback(function, uintptr(in), uintptr(inout), uintptr(count), uintptr(t.Handle), uintptr(state))
	})
	if destructor != 0 {
		op.OnRelease = func() { abi.Callback(destructor, uintptr(state)) }
	}
	out.SetNew(op)
}

//mpi:call MPI_Op_free
func freeOp(handle core.Ref[*core.Op]) {
	op := handle.Get()
	if op.Predefined() {
		abi.Refuse(abi.ErrOp, "%s is predefined, and cannot be freed", op.Name)
	}
	op.Release()
	handle.SetNull()
}

//mpi:call MPI_Op_commutative
func commutative(op *core.Op, out abi.Out) { out.SetFlag(!op.Ordered) }

//mpi:call MPI_Reduce_local
func reduceLocal(source abi.Address, inout core.Buffer, op *core.Op) {
	in := core.NewBuffer(source, inout.Count, inout.Type)
	if op.Function != nil {
		if inout.Bytes() > 0 {
			op.Function(in.Address, inout.Address, inout.Count, inout.Type)
		}
		return
	}
	r, a, b := op.On(inout.Type), in.Region(), inout.Region()
	if a.Layout == nil {
		r.Kernel(b.Memory, a.Memory, b.Memory)
		return
	}
	const room = 16 << 10
	step := min(room-room%r.Element.Size(), a.Len)
	staging := make([]byte, 2*step)
	for at := 0; at < a.Len; at += step {
		n := min(step, a.Len-at)
		x, y := staging[:n], staging[step:][:n]
		a.Pack(x, at)
		b.Pack(y, at)
		r.Kernel(y, x, y)
		b.Unpack(at, y)
	}
}
