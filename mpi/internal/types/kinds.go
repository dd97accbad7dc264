package types

import (
	"fmt"
	"slices"
	"sync"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
	"github.com/rankwire/rankwire/mpi/internal/typemap"
)

var (
	combinerF90Real    = abi.Named("MPI_COMBINER_F90_REAL")
	combinerF90Complex = abi.Named("MPI_COMBINER_F90_COMPLEX")
	combinerF90Integer = abi.Named("MPI_COMBINER_F90_INTEGER")
)

// permanent reports whether a datatype is predefined: named, or one of Fortran's kinds.
func permanent(t *core.Datatype) bool { return t.Constant() != "" }

// kinds has the datatypes of Fortran's kinds. The same arguments always give the same handle.
var kinds struct {
	core.Mutex
	made []*core.Datatype
}

func kind(c *abi.Call, combiner *abi.Constant, arguments []int, find func() (*typemap.Type, error)) *core.Datatype {
	kinds.Lock()
	defer kinds.Unlock()
	for _, t := range kinds.made {
		if t.Recipe.Combiner == combiner && slices.Equal(t.Recipe.Integers, arguments) {
			return t
		}
	}
	r := newRecipe(c, combiner)
	r.integers(arguments...)
	t := r.cook(find())
	t.Committed = true
	kinds.made = append(kinds.made, core.Datatypes.Add(t))
	return t
}

//mpi:call MPI_Type_create_f90_real
func f90Real(c *abi.Call, precision, exponent int, out core.Ref[*core.Datatype]) {
	out.Set(kind(c, combinerF90Real, []int{precision, exponent}, func() (*typemap.Type, error) { return typemap.F90Real(precision, exponent) }))
}

//mpi:call MPI_Type_create_f90_complex
func f90Complex(c *abi.Call, precision, exponent int, out core.Ref[*core.Datatype]) {
	out.Set(kind(c, combinerF90Complex, []int{precision, exponent}, func() (*typemap.Type, error) { return typemap.F90Complex(precision, exponent) }))
}

//mpi:call MPI_Type_create_f90_integer
func f90Integer(c *abi.Call, digits int, out core.Ref[*core.Datatype]) {
	out.Set(kind(c, combinerF90Integer, []int{digits}, func() (*typemap.Type, error) { return typemap.F90Integer(digits) }))
}

// named returns the datatype of an MPI name, or nil if the ABI has none.
func named(name string) *core.Datatype {
	if typemap.Named(name) == nil {
		return nil
	}
	return core.Datatypes.Named(abi.Named(name))
}

var (
	typeClasses = []*abi.Constant{abi.Named("MPI_TYPECLASS_INTEGER"), abi.Named("MPI_TYPECLASS_REAL"), abi.Named("MPI_TYPECLASS_COMPLEX"), abi.Named("MPIX_TYPECLASS_LOGICAL")}
	classNames  = []string{"INTEGER", "REAL", "COMPLEX", "LOGICAL"}
)

const largestScalar = 32

// sized has the datatypes of each class, by their size.
var sized = sync.OnceValue(func() [][largestScalar + 1]*core.Datatype {
	all := make([][largestScalar + 1]*core.Datatype, len(classNames))
	for i, name := range classNames {
		for size := range all[i] {
			all[i][size] = named(fmt.Sprint("MPI_", name, size))
		}
	}
	return all
})

//mpi:call MPI_Type_match_size
func matchSize(class, size int, out core.Ref[*core.Datatype]) {
	i := choice(typeClasses, class, "class of types")
	if uint(size) > largestScalar || sized()[i][size] == nil {
		abi.Refuse(abi.ErrArg, "no %s type has %d bytes", classNames[i], size)
	}
	out.Set(sized()[i][size])
}

//mpi:call MPI_Type_get_value_index
func getValueIndex(value, index *core.Datatype, out core.Ref[*core.Datatype]) {
	if pair := typemap.Pair(value.Type, index.Type); pair != nil {
		out.Set(named(pair.Constant()))
	} else {
		out.SetNull()
	}
}
