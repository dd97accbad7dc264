package core

import (
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/typemap"
)

// Datatype is an MPI_Datatype.
type Datatype struct {
	Object
	*typemap.Type
	Committed bool
}

// Datatypes is their table.
var Datatypes = NewTable("Datatype", abi.ErrType, func(name string) *Datatype {
	return &Datatype{Type: typemap.Named(name), Committed: true}
})

// Usable refuses a datatype that cannot describe data yet, and returns any other.
func (t *Datatype) Usable() *Datatype {
	if !t.Committed {
		abi.Refuse(abi.ErrType, "the datatype was not committed")
	}
	return t
}
