package collective

import (
	"sync"
	"unsafe"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/internal/reduce"
)

// Op is the operator of a reduction.
type Op struct{ op *call.Op }

func builtin(code reduce.Op) Op {
	return Op{&call.Op{Label: mismatch.NewLabel(code.String()), Builtin: code}}
}

// The built-in operators. Apart from MinLoc and MaxLoc, they also take arrays and structs
// that are made of one type of number, and work on each number separately.
var (
	// Sum and Prod take integers, which wrap around, floats and complex numbers.
	Sum, Prod = builtin(reduce.Sum), builtin(reduce.Prod)
	// Min and Max take integers and floats, and follow Go's built-ins: a NaN wins,
	// and -0 is less than +0.
	Min, Max = builtin(reduce.Min), builtin(reduce.Max)
	// And, Or and Xor take integers, bit by bit.
	And, Or, Xor = builtin(reduce.And), builtin(reduce.Or), builtin(reduce.Xor)
	// The logical operators take bools, and integers as true when not zero.
	LogicalAnd, LogicalOr, LogicalXor = builtin(reduce.LogicalAnd), builtin(reduce.LogicalOr), builtin(reduce.LogicalXor)
	// MinLoc and MaxLoc take [Located] elements. Of equal values the lower index wins.
	MinLoc, MaxLoc = builtin(reduce.MinLoc), builtin(reduce.MaxLoc)
)

// Func makes an operator of an associative function. Unless it is commutative,
// operands are combined in rank order, which rules out the algorithms that are
// fastest for large buffers. Ranks compare the name.
//
// The function may run on any goroutine, and must not communicate. If it panics,
// the Comm is revoked.
func Func[T any](name string, commutative bool, f func(a, b T) T) Op {
	return SliceFunc(name, commutative, func(dst, a, b []T) {
		for i := range dst {
			dst[i] = f(a[i], b[i])
		}
	})
}

// SliceFunc is [Func] for a function that takes many elements at once, and so costs no call
// for each. It sets dst[i] to a[i] op b[i], and changes nothing else. The slices have the
// same length, may be any piece of a buffer, and are valid only until it returns. Dst may
// be the same slice as a or b.
func SliceFunc[T any](name string, commutative bool, f func(dst, a, b []T)) Op {
	if !commutative {
		name += " in rank order"
	}
	// A transport may cut a message anywhere, so a piece may have to be copied to be aligned.
	length := max(4096/max(int(unsafe.Sizeof(*new(T))), 1), 1)
	aligned := sync.Pool{New: func() any { return &[2][]T{make([]T, length), make([]T, length)} }}
	return Op{&call.Op{Label: mismatch.NewLabel(name), Type: typeOf[T](), Ordered: !commutative, Kernel: func(dst, a, b []byte) {
		if (memory.Address(dst)|memory.Address(a)|memory.Address(b))%unsafe.Alignof(*new(T)) == 0 {
			f(elementsOf[T](dst), elementsOf[T](a), elementsOf[T](b))
			return
		}
		pair := aligned.Get().(*[2][]T)
		x, y := bytesOf(pair[0]), bytesOf(pair[1])
		for at := 0; at < len(dst); at += len(x) {
			n := copy(x, a[at:len(dst)])
			copy(y, b[at:])
			f(elementsOf[T](x[:n]), elementsOf[T](x[:n]), elementsOf[T](y[:n]))
			copy(dst[at:], x[:n])
		}
		aligned.Put(pair)
	}}}
}

func (op Op) String() string {
	if op.op == nil {
		return "no operator"
	}
	return op.op.Label.Text
}

// Builtin identifies a built-in operator to the packages that run it on devices.
// It is zero for a [Func].
func (op Op) Builtin() reduce.Op {
	if op.op == nil {
		return 0
	}
	return op.op.Builtin
}

// Scalar identifies T to the same packages: the number or bool that it is, or that
// it holds if it is a [Located], and its size. Both are zero if T cannot travel as bytes.
func Scalar[T any]() (scalar reduce.Type, size int) {
	t := typeOf[T]()
	return t.Scalar(), t.Size()
}
