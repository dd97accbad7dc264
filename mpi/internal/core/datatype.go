package core

import (
	"cmp"
	"strings"
	"sync/atomic"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/typemap"
)

// Datatype is an MPI_Datatype.
type Datatype struct {
	Object
	*typemap.Type
	Committed bool
	Recipe    *Recipe // nil for a named one

	reductions atomic.Pointer[reductions] // nil until it is first reduced
}

// Recipe has the arguments from which a datatype was made, for MPI_Type_get_contents. The handles of
// its Types may have been freed.
type Recipe struct {
	Combiner                         *abi.Constant
	Integers, Addresses, LargeCounts []int
	Types                            []*Datatype
	// Build calls the constructor again, on other types. It is nil for one of Fortran's kinds.
	Build func(types []*typemap.Type) (*typemap.Type, error)
}

// Datatypes is their table.
var Datatypes = NewTable("Datatype", abi.ErrType, func(name string) *Datatype {
	return &Datatype{Type: typemap.Named(name), Committed: true}
})

// Usable refuses a datatype that cannot describe data yet, and returns any other.
func (t *Datatype) Usable() *Datatype {
	if !t.Committed {
		abi.Refuse(abi.ErrType, "%s was not committed", t.Describe())
	}
	return t
}

// Describe names the datatype for a message: by its name, or else by how it was made.
func (t *Datatype) Describe() string {
	if name := cmp.Or(t.Name, t.Constant()); name != "" || t.Recipe == nil {
		return cmp.Or(name, "the datatype")
	}
	text := "the " + strings.ToLower(strings.TrimPrefix(t.Recipe.Combiner.Name, "MPI_COMBINER_")) + " datatype"
	if basic := t.Basic(); basic != nil {
		text += " of " + basic.Constant()
	}
	return text
}

// Twin returns a datatype for a call that gives one back to the program. That may have freed t, and
// will free the result, so a derived one gets a handle of its own.
func (t *Datatype) Twin() *Datatype {
	if t.Constant() != "" {
		return t
	}
	twin := &Datatype{Type: t.Type, Recipe: t.Recipe, Committed: t.Committed}
	twin.SetName(t.Name)
	return Datatypes.Add(twin)
}
