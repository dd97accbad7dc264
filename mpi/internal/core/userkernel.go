package core

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/internal/reduce"
	"github.com/rankwire/rankwire/mpi/internal/abi"
)

const (
	// stagedBytes is how much of an operand is staged at once: enough to hide the cost of a call,
	// and little enough to stay in the cache.
	stagedBytes = 64 << 10
	// largestItem bounds the span of one item, which is vast if it has absolute addresses.
	largestItem = 64 << 30
	// strictestAlignment is what C's compilers may assume of any type.
	strictestAlignment = 16
)

// stagings has room for operands.
var stagings = sync.Pool{New: func() any { return new([]byte) }}

// inOperator counts the calls of the program's operators that have not returned. The engine makes them
// with its lock held.
var inOperator atomic.Int32

// userKernel applies the program's function to the packed form of a datatype.
type userKernel struct {
	function UserFunction
	t        *Datatype
	low, end int     // of an item, with its padding, which the function may copy too
	batch    int     // items in a staged call
	misfit   uintptr // the bits that are clear in an aligned address
}

func (f UserFunction) kernel(t *Datatype) reduce.Kernel {
	k := &userKernel{function: f, t: t, low: min(t.TrueLB(), t.LB()), end: max(t.TrueLB()+t.TrueExtent(), t.LB()+t.Extent()), batch: 1}
	if uint(k.end-k.low) > largestItem {
		abi.Refuse(abi.ErrType, "an item of %s spans %d bytes, which is too many to copy for the program's operator", t.Describe(), uint(k.end-k.low))
	}
	if t.Extent() > 0 {
		k.batch = max(stagedBytes/max(t.Extent(), t.Size()), 1)
	}
	// A type of plain bytes may stand for a struct of words.
	k.misfit = uintptr(max(t.Alignment(), min(t.Size()&-t.Size(), 8)) - 1)
	return k.apply
}

// apply never swaps the operands, so that ranks agree even if the function is not quite commutative.
func (k *userKernel) apply(dst, a, b []byte) {
	to, from := memory.Address(dst), memory.Address(a)
	switch {
	case len(dst) == 0:
	case !k.t.Dense() || to == from || (to|from)&k.misfit != 0:
		k.applyStaged(dst, a, b)
	default:
		if to != memory.Address(b) {
			copy(dst, b)
		}
		k.call(a, dst, k.t.TrueLB(), len(dst)/k.t.Size())
	}
}

// call passes items whose memory starts at some offset from their base.
func (k *userKernel) call(in, inout []byte, offset, count int) {
	inOperator.Add(1)
	k.function(abi.AddressOf(&in[0])-abi.Address(offset), abi.AddressOf(&inout[0])-abi.Address(offset), count, k.t)
	inOperator.Add(-1)
	runtime.KeepAlive(in)
	runtime.KeepAlive(inout)
}

func (k *userKernel) applyStaged(dst, a, b []byte) {
	size := k.t.Size()
	batch := min(k.batch, len(dst)/size)
	// Both bases are aligned, as those of the program's own arrays are.
	low := k.low & -strictestAlignment
	span := (k.end - low + (batch-1)*k.t.Extent() + strictestAlignment - 1) & -strictestAlignment
	staging := stagings.Get().(*[]byte)
	defer stagings.Put(staging)
	if len(*staging) < 2*span {
		*staging = make([]byte, max(2*span, 2*stagedBytes))
	}
	in, inout := (*staging)[:span], (*staging)[span:][:span]
	for at := 0; at < len(dst); at += batch * size {
		n := min(batch*size, len(dst)-at)
		first, second := k.t.Within(in, low, n/size), k.t.Within(inout, low, n/size)
		first.Unpack(0, a[at:][:n])
		second.Unpack(0, b[at:][:n])
		k.call(in, inout, low, n/size)
		second.Pack(dst[at:][:n], 0)
	}
}
