// Package fortran serves Open MPI's Fortran programs. That library's own bindings read the fields of
// its objects, so they cannot run on ours, as MPICH's do. This package takes their place, and turns each
// Fortran call into the C call by the rules of the table's types.
package fortran

import (
	"sync"
	"unsafe"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
	"github.com/rankwire/rankwire/mpi/internal/table"
)

// translation is one call. It lives on the heap, where C's addresses can point into it.
type translation struct {
	abi.Call
	given   []abi.Address // Fortran's arguments, with the error code and the lengths of strings
	lengths []abi.Address // those that are yet to be used
	spare   [table.MaxParams]int
	// after copies results back once the call has succeeded.
	after []func()
}

var translations = sync.Pool{New: func() any { return new(translation) }}

// signature is a function with a rule for each parameter of Fortran.
type signature struct {
	table.FortranForm
	rules []rule
}

var signatures = sync.OnceValue(func() []signature {
	all := make([]signature, len(abi.Functions))
	for id, f := range abi.Functions {
		if form, exists := f.Fortran(); exists {
			all[id].FortranForm = form
			for _, p := range f.Params[form.Skipped:] {
				all[id].rules = append(all[id].rules, ruleFor(f.Function, p))
			}
		}
	}
	return all
})

// Dispatch is [core.Dispatch] for a call whose words are Fortran's arguments.
func Dispatch(c *abi.Call) abi.Word {
	s := &signatures()[c.ID]
	count := len(s.rules) + s.Strings
	if s.Code {
		count++
	}
	t := translations.Get().(*translation)
	t.ID, t.Language, t.Caller, t.after = c.ID, abi.Fortran, c.Caller, t.after[:0]
	clear(t.Args[:s.Skipped])
	t.given = unsafe.Slice((*abi.Address)(unsafe.Pointer(&c.Args)), count)
	t.lengths = t.given[count-s.Strings:]
	for i, translate := range s.rules {
		t.Args[s.Skipped+i] = translate(t, s.Skipped+i, t.given[i])
	}
	result := core.Dispatch(&t.Call)
	if result == 0 || int(result) == errInStatus.Value {
		for _, f := range t.after {
			f()
		}
	}
	if s.Code && t.given[len(s.rules)] != 0 {
		*integerAt(t.given[len(s.rules)]) = int32(result)
	}
	translations.Put(t)
	return result
}

var errInStatus = abi.Named("MPI_ERR_IN_STATUS")

func integerAt(a abi.Address) *int32 { return (*int32)(a.Pointer()) }
