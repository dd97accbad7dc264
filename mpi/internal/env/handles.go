package env

import (
	"strings"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
	"github.com/rankwire/rankwire/mpi/internal/table"
)

// prefixOf is how the names of a kind's functions begin.
func prefixOf(kind string) string { return "MPI_" + strings.Replace(kind, "Datatype", "Type", 1) }

// The conversions between handles and integers are alike for all kinds, and check nothing.
func init() {
	for _, kind := range table.HandleKinds {
		prefix, integers := prefixOf(kind), abi.IntegersOf(kind)
		core.Bind(
			core.Binding{Names: []string{prefix + "_c2f", prefix + "_toint"}, Anytime: true, Run: func(c *abi.Call) (abi.Word, error) {
				return abi.Word(integers.Integer(c.Args[0])), nil
			}},
			core.Binding{Names: []string{prefix + "_f2c", prefix + "_fromint"}, Anytime: true, Run: func(c *abi.Call) (abi.Word, error) {
				return integers.Handle(int32(c.Args[0])), nil
			}},
		)
	}
}

// Every ABI lays out Fortran's statuses as it does C's.
//
//mpi:anytime MPI_Status_c2f MPI_Status_f2c MPI_Status_c2f08 MPI_Status_f082c MPI_Status_f2f08 MPI_Status_f082f
func convertStatus(from, to abi.Address) {
	if from < abi.FirstPage || to < abi.FirstPage {
		abi.Refuse(abi.ErrArg, "a status is null or ignored")
	}
	copy(to.Bytes(abi.StatusBytes()), from.Bytes(abi.StatusBytes()))
}
