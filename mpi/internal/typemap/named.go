package typemap

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/internal/reduce"
)

// class is how the bits of a number are read.
type class uint8

const (
	opaque class = iota + 1
	signed
	unsigned
	logical
	ieee     // binary16 to binary128
	extended // the 80 bits of the x87
	brain    // the upper half of a binary32
)

func (c class) integral() bool { return c == signed || c == unsigned || c == logical }

// scalar is one number, or the two of a complex one.
type scalar struct {
	class   class
	width   int // bytes in each number
	numbers int
}

// What differs between the processors that Linux runs on.
var charClass, wcharClass, longDoubleClass = func() (class, class, class) {
	if runtime.GOARCH == "amd64" {
		return signed, signed, extended
	}
	return unsigned, unsigned, ieee
}()

// scalars lists the predefined types by their form, without the prefix MPI_.
var scalars = []struct {
	scalar
	names string
}{
	{scalar{opaque, 1, 1}, "PACKED"},
	{scalar{charClass, 1, 1}, "CHAR CHARACTER"},
	{scalar{wcharClass, 4, 1}, "WCHAR"},
	{scalar{signed, 1, 1}, "SIGNED_CHAR INT8_T INTEGER1"},
	{scalar{signed, 2, 1}, "SHORT INT16_T INTEGER2"},
	{scalar{signed, 4, 1}, "INT INT32_T INTEGER INTEGER4"},
	{scalar{signed, 8, 1}, "LONG LONG_LONG_INT INT64_T INTEGER8 AINT COUNT OFFSET"},
	{scalar{signed, 16, 1}, "INTEGER16"},
	{scalar{unsigned, 1, 1}, "BYTE UNSIGNED_CHAR UINT8_T"},
	{scalar{unsigned, 2, 1}, "UNSIGNED_SHORT UINT16_T"},
	{scalar{unsigned, 4, 1}, "UNSIGNED UINT32_T"},
	{scalar{unsigned, 8, 1}, "UNSIGNED_LONG UNSIGNED_LONG_LONG UINT64_T"},
	{scalar{logical, 1, 1}, "C_BOOL CXX_BOOL LOGICAL1"},
	{scalar{logical, 2, 1}, "LOGICAL2"},
	{scalar{logical, 4, 1}, "LOGICAL LOGICAL4"},
	{scalar{logical, 8, 1}, "LOGICAL8"},
	{scalar{logical, 16, 1}, "LOGICAL16"},
	{scalar{ieee, 2, 1}, "REAL2 MPIX_C_FLOAT16"},
	{scalar{brain, 2, 1}, "MPIX_BFLOAT16"},
	{scalar{ieee, 4, 1}, "FLOAT REAL REAL4"},
	{scalar{ieee, 8, 1}, "DOUBLE DOUBLE_PRECISION REAL8"},
	{scalar{ieee, 16, 1}, "REAL16"},
	{scalar{longDoubleClass, 16, 1}, "LONG_DOUBLE"},
	{scalar{ieee, 2, 2}, "COMPLEX4"},
	{scalar{ieee, 4, 2}, "C_COMPLEX CXX_FLOAT_COMPLEX COMPLEX COMPLEX8"},
	{scalar{ieee, 8, 2}, "C_DOUBLE_COMPLEX CXX_DOUBLE_COMPLEX DOUBLE_COMPLEX COMPLEX16"},
	{scalar{ieee, 16, 2}, "COMPLEX32"},
	{scalar{longDoubleClass, 16, 2}, "C_LONG_DOUBLE_COMPLEX CXX_LONG_DOUBLE_COMPLEX"},
}

// narrowed has the types that are smaller in external32, and their sizes there.
var narrowed = map[string]int{"MPI_LONG": 4, "MPI_UNSIGNED_LONG": 4, "MPI_WCHAR": 2}

// pairs has the name of each pair type, of its value and of its index.
var pairs = [][3]string{
	{"MPI_FLOAT_INT", "MPI_FLOAT", "MPI_INT"},
	{"MPI_DOUBLE_INT", "MPI_DOUBLE", "MPI_INT"},
	{"MPI_LONG_INT", "MPI_LONG", "MPI_INT"},
	{"MPI_2INT", "MPI_INT", "MPI_INT"},
	{"MPI_SHORT_INT", "MPI_SHORT", "MPI_INT"},
	{"MPI_LONG_DOUBLE_INT", "MPI_LONG_DOUBLE", "MPI_INT"},
	{"MPI_2REAL", "MPI_REAL", "MPI_REAL"},
	{"MPI_2DOUBLE_PRECISION", "MPI_DOUBLE_PRECISION", "MPI_DOUBLE_PRECISION"},
	{"MPI_2INTEGER", "MPI_INTEGER", "MPI_INTEGER"},
	{"MPI_2COMPLEX", "MPI_COMPLEX", "MPI_COMPLEX"},
	{"MPI_2DOUBLE_COMPLEX", "MPI_DOUBLE_COMPLEX", "MPI_DOUBLE_COMPLEX"},
}

var named = predefine()

// Named returns the predefined type of an MPI name such as "MPI_INT", or nil.
func Named(name string) *Type { return named[name] }

func predefine() map[string]*Type {
	all := map[string]*Type{"MPI_LB": marker(byMarker, unset), "MPI_UB": marker(unset, byMarker)}
	for _, form := range scalars {
		for name := range strings.FieldsSeq(form.names) {
			if !strings.HasPrefix(name, "MPIX_") {
				name = "MPI_" + name
			}
			all[name] = newScalar(form.scalar)
		}
	}
	for name, size := range narrowed {
		all[name].external = size
	}
	for _, names := range pairs {
		all[names[0]] = newPair(all[names[1]], all[names[2]])
	}
	for name, t := range all {
		t.name, t.basic = name, t
	}
	all["MPI_LONG_LONG"], all["MPI_C_FLOAT_COMPLEX"] = all["MPI_LONG_LONG_INT"], all["MPI_C_COMPLEX"]
	return all
}

func marker(lb, ub origin) *Type {
	return &Type{
		dense: true, element: datatype.Bytes, lb: bound{0, lb}, ub: bound{0, ub}, align: 1, one: layout.Run(0, 0),
	}
}

func newScalar(s scalar) *Type {
	size := s.width * s.numbers
	t := &Type{
		size: size, extent: size, trueUB: size, dense: true, element: datatype.Bytes,
		lb: bound{0, byData}, ub: bound{size, byData}, align: s.width, one: layout.Run(0, size), scalar: s,
		contents: contents{elements: 1, external: size},
	}
	if plain := s.plain(); plain != reduce.Invalid {
		t.element = datatype.Scalar(size, plain)
	}
	return t
}

func newPair(value, index *Type) *Type {
	t, _ := Struct([]int{1, 1}, []int{0, max(value.size, index.align)}, []*Type{value, index})
	t.element = datatype.Bytes
	return t
}

// Pair returns the predefined pair type of a value and an index, or nil.
func Pair(value, index *Type) *Type {
	for _, names := range pairs {
		if names[1] == value.name && names[2] == index.name {
			return named[names[0]]
		}
	}
	return nil
}

// realKinds are gfortran's, with their decimal precision and range.
var realKinds = []struct {
	precision, exponent int
	real, complex       string
}{
	{6, 37, "MPI_REAL4", "MPI_COMPLEX8"},
	{15, 307, "MPI_REAL8", "MPI_COMPLEX16"},
	{18, 4931, "MPI_LONG_DOUBLE", "MPI_C_LONG_DOUBLE_COMPLEX"},
	{33, 4931, "MPI_REAL16", "MPI_COMPLEX32"},
}

// F90Real is the predefined type of selected_real_kind. A negative argument is an absent one.
func F90Real(precision, exponent int) (*Type, error) {
	kind, err := realKind(precision, exponent)
	if err != nil {
		return nil, err
	}
	return named[realKinds[kind].real], nil
}

// F90Complex is the complex type whose parts are an F90Real.
func F90Complex(precision, exponent int) (*Type, error) {
	kind, err := realKind(precision, exponent)
	if err != nil {
		return nil, err
	}
	return named[realKinds[kind].complex], nil
}

func realKind(precision, exponent int) (int, error) {
	if precision < 0 && exponent < 0 {
		return 0, fmt.Errorf("%w: neither a precision nor a range is given", ErrArgument)
	}
	for i, kind := range realKinds {
		if precision <= kind.precision && exponent <= kind.exponent {
			return i, nil
		}
	}
	return 0, fmt.Errorf("%w: no real type has the precision %d and the range %d", ErrArgument, precision, exponent)
}

// F90Integer is the predefined type of selected_int_kind.
func F90Integer(digits int) (*Type, error) {
	for i, most := range []int{2, 4, 9, 18, 38} {
		if digits <= most {
			return named[fmt.Sprint("MPI_INTEGER", 1<<i)], nil
		}
	}
	return nil, fmt.Errorf("%w: no integer type has %d digits", ErrArgument, digits)
}
