package collective

import (
	"reflect"
	"unsafe"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/reduce"
)

// Op is the operator of a reduction.
type Op struct{ *operator }

type operator struct {
	label   *engine.Label
	code    reduce.Op
	kernel  reduce.Kernel // of a Func
	elem    engine.Type
	operand reflect.Type // elem, for errors
	ordered bool
}

func builtin(code reduce.Op) Op {
	return Op{&operator{label: engine.NewLabel(code.String()), code: code}}
}

// The built-in operators.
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
	if !commutative {
		name += " in rank order"
	}
	size := int(unsafe.Sizeof(*new(T)))
	return Op{&operator{label: engine.NewLabel(name), elem: typeOf[T](), operand: reflect.TypeFor[T](), ordered: !commutative, kernel: func(dst, a, b []byte) {
		if (address(dst)|address(a)|address(b))%unsafe.Alignof(*new(T)) == 0 {
			out, x, y := elementsOf[T](dst), elementsOf[T](a), elementsOf[T](b)
			for i := range out {
				out[i] = f(x[i], y[i])
			}
			return
		}
		var pair [2]T
		for at := 0; at < len(dst); at += size {
			copy(bytesOf(pair[:1]), a[at:])
			copy(bytesOf(pair[1:]), b[at:])
			pair[0] = f(pair[0], pair[1])
			copy(dst[at:], bytesOf(pair[:1]))
		}
	}}}
}

func (op Op) String() string {
	if op.operator == nil {
		return "no operator"
	}
	return op.label.Text
}

// Builtin identifies a built-in operator to the packages that run it on devices.
// It is zero for a [Func].
func (op Op) Builtin() reduce.Op {
	if op.operator == nil {
		return 0
	}
	return op.code
}

// Scalar identifies T to the same packages: the number or bool that it is, or that
// it holds if it is a [Located], and its size. Both are zero if T cannot travel as bytes.
func Scalar[T any]() (scalar reduce.Type, size int) {
	t := typeOf[T]()
	return t.Scalar(), t.Size()
}

// apply gives a call the operator's kernel for its type.
func apply[T any](call *engine.Call, op Op) {
	t := call.Signature.Type
	switch {
	case op.operator == nil:
	case op.kernel == nil && t.Plain() == (op.code < reduce.MinLoc):
		call.Kernel = reduce.Lookup(t.Scalar(), op.code)
	case op.kernel != nil && op.elem == t:
		call.Kernel, call.Foreign, call.Ordered = op.kernel, true, op.ordered
	}
	if call.Kernel == nil {
		refuse(call, "%v is not defined on %v%s", op, reflect.TypeFor[T](), op.advice(t))
		return
	}
	call.Signature.Op = op.label
}

// advice says what to do about elements that the operator does not take.
func (op Op) advice(t engine.Type) string {
	switch {
	case op.operator == nil:
		return ""
	case op.kernel != nil:
		return "; its function takes " + op.operand.String()
	case op.code >= reduce.MinLoc:
		return "; it takes collective.Located elements"
	case !t.Plain():
		return "; make an operator for it with collective.Func"
	}
	return ""
}
