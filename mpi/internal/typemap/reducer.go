package typemap

import (
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/reduce"
	"github.com/rankwire/rankwire/mpi/internal/typemap/wide"
)

var operators = map[string]reduce.Op{
	"MPI_SUM": reduce.Sum, "MPI_PROD": reduce.Prod, "MPI_MIN": reduce.Min, "MPI_MAX": reduce.Max,
	"MPI_BAND": reduce.And, "MPI_BOR": reduce.Or, "MPI_BXOR": reduce.Xor,
	"MPI_LAND": reduce.LogicalAnd, "MPI_LOR": reduce.LogicalOr, "MPI_LXOR": reduce.LogicalXor,
	"MPI_MINLOC": reduce.MinLoc, "MPI_MAXLOC": reduce.MaxLoc,
}

// Operator returns the operator of an MPI name such as "MPI_SUM", or zero. MPI_REPLACE and
// MPI_NO_OP combine nothing, and are none.
func Operator(name string) reduce.Op { return operators[name] }

// Reducer returns the kernel of an Operator on the packed form of a predefined type, and the
// engine's type of that element. The kernel is nil where MPI does not define it, or if basic is nil.
func Reducer(op string, basic *Type) (kernel reduce.Kernel, element datatype.Type) {
	if basic == nil || basic.name == "" || basic.size == 0 {
		return nil, datatype.Bytes
	}
	element = basic.element
	if basic.scalar.plain() == reduce.Invalid {
		element = datatype.Compound(basic.size, reduce.Invalid, basic.name)
	}
	switch operator := Operator(op); {
	case operator == reduce.MinLoc || operator == reduce.MaxLoc:
		return locationKernel(basic, operator == reduce.MaxLoc), element
	case basic.parts == nil:
		return basic.scalar.kernel(operator), element
	}
	return nil, element
}

// plain is the scalar's type in package reduce, if it has one.
func (s scalar) plain() reduce.Type {
	switch s {
	case scalar{logical, 1, 1}:
		return reduce.Bool
	case scalar{signed, 1, 1}:
		return reduce.Int8
	case scalar{signed, 2, 1}, scalar{logical, 2, 1}:
		return reduce.Int16
	case scalar{signed, 4, 1}, scalar{logical, 4, 1}:
		return reduce.Int32
	case scalar{signed, 8, 1}, scalar{logical, 8, 1}:
		return reduce.Int64
	case scalar{unsigned, 1, 1}:
		return reduce.Uint8
	case scalar{unsigned, 2, 1}:
		return reduce.Uint16
	case scalar{unsigned, 4, 1}:
		return reduce.Uint32
	case scalar{unsigned, 8, 1}:
		return reduce.Uint64
	case scalar{ieee, 2, 1}:
		return reduce.Float16Type
	case scalar{brain, 2, 1}:
		return reduce.BFloat16Type
	case scalar{ieee, 4, 1}:
		return reduce.Float32
	case scalar{ieee, 8, 1}:
		return reduce.Float64
	case scalar{ieee, 4, 2}:
		return reduce.Complex64
	case scalar{ieee, 8, 2}:
		return reduce.Complex128
	}
	return reduce.Invalid
}

func (s scalar) kernel(op reduce.Op) reduce.Kernel {
	switch {
	case s.class == opaque:
		return nil
	case s.width < 16 && s != scalar{ieee, 2, 2}:
		return reduce.Lookup(s.plain(), op)
	case s.width < 16:
		return halfComplexKernel(op)
	case s.class.integral():
		return int128Kernel(op)
	case s.class == extended:
		return wideKernel[wide.Extended](op, s.numbers)
	}
	return wideKernel[wide.Quad](op, s.numbers)
}
