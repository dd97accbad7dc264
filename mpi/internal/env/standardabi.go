package env

import (
	"strings"

	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
	"github.com/rankwire/rankwire/mpi/internal/table"
)

//mpi:anytime MPI_Abi_get_version
func abiGetVersion(major, minor abi.Out) {
	if abi.Current == table.Standard {
		major.Set(1)
		minor.Set(0)
	} else {
		major.Set(-1)
		minor.Set(-1)
	}
}

//mpi:anytime MPI_Abi_get_info
func abiGetInfo(info core.Ref[*core.Info]) {
	info.SetNew(&core.Info{Hints: core.Hints{{Key: "mpi_aint_size", Value: "8"}, {Key: "mpi_count_size", Value: "8"}, {Key: "mpi_offset_size", Value: "8"}}})
}

// Fortran's types are gfortran's, so bindings can ask about them and cannot set them.

var errABI = abi.Named("MPI_ERR_ABI")

//mpi:anytime MPI_Abi_get_fortran_info
func abiGetFortranInfo(info core.Ref[*core.Info]) {
	hints := core.Hints{
		{Key: "mpi_logical_size", Value: "4"}, {Key: "mpi_integer_size", Value: "4"},
		{Key: "mpi_real_size", Value: "4"}, {Key: "mpi_double_precision_size", Value: "8"},
	}
	const optional = `logical1 logical2 logical4 logical8 logical16 integer1 integer2 integer4 integer8 integer16
		real2 real4 real8 real16 complex4 complex8 complex16 complex32 double_complex`
	for name := range strings.FieldsSeq(optional) {
		hints = append(hints, core.Hint{Key: "mpi_" + name + "_supported", Value: "true"})
	}
	info.SetNew(&core.Info{Hints: hints})
}

//mpi:anytime MPI_Abi_get_fortran_booleans
func abiGetFortranBooleans(size int, truth, falsehood abi.Address, known abi.Out) {
	if size < 1 || size > 16 || truth == 0 || falsehood == 0 {
		abi.Refuse(abi.ErrArg, "a logical has 1 to 16 bytes, at an address that is not null")
	}
	clear(falsehood.Bytes(size))
	clear(truth.Bytes(size))
	truth.Bytes(size)[0] = 1
	known.SetFlag(true)
}

//mpi:anytime MPI_Abi_set_fortran_info
func abiSetFortranInfo(*core.Info) error {
	return abi.Errorf(errABI, "Fortran's types are set already, to gfortran's")
}

//mpi:anytime MPI_Abi_set_fortran_booleans
func abiSetFortranBooleans(_ int, _, _ abi.Address) error { return abiSetFortranInfo(nil) }
