package files

import "github.com/rankwire/rankwire/mpi/internal/abi"

// amode is an access mode, with the bits of the program's ABI.
type amode int

var (
	modeAppend        = abi.Named("MPI_MODE_APPEND")
	modeCreate        = abi.Named("MPI_MODE_CREATE")
	modeDeleteOnClose = abi.Named("MPI_MODE_DELETE_ON_CLOSE")
	modeExclusive     = abi.Named("MPI_MODE_EXCL")
	modeReadOnly      = abi.Named("MPI_MODE_RDONLY")
	modeReadWrite     = abi.Named("MPI_MODE_RDWR")
	modeSequential    = abi.Named("MPI_MODE_SEQUENTIAL")
	modeWriteOnly     = abi.Named("MPI_MODE_WRONLY")
)

func (m amode) has(mode *abi.Constant) bool { return int(m)&mode.Value != 0 }

func (m amode) check() error {
	switch {
	case bit(m.has(modeReadOnly))+bit(m.has(modeReadWrite))+bit(m.has(modeWriteOnly)) != 1:
		return abi.Errorf(errAmode, "the amode needs exactly one of MPI_MODE_RDONLY, MPI_MODE_RDWR and MPI_MODE_WRONLY")
	case m.has(modeReadOnly) && (m.has(modeCreate) || m.has(modeExclusive)):
		return abi.Errorf(errAmode, "MPI_MODE_RDONLY goes with neither MPI_MODE_CREATE nor MPI_MODE_EXCL")
	case m.has(modeReadWrite) && m.has(modeSequential):
		return abi.Errorf(errAmode, "MPI_MODE_RDWR does not go with MPI_MODE_SEQUENTIAL")
	}
	return nil
}

// permits returns why the file cannot be written, or read.
func (m amode) permits(write bool) error {
	switch {
	case write && m.has(modeReadOnly):
		return abi.Errorf(errReadOnly, "the file was opened with MPI_MODE_RDONLY")
	case !write && m.has(modeWriteOnly):
		return abi.Errorf(errAccess, "the file was opened with MPI_MODE_WRONLY")
	}
	return nil
}

// wantRandomAccess refuses a call that a sequential file does not have.
func (m amode) wantRandomAccess() {
	if m.has(modeSequential) {
		abi.Refuse(abi.ErrUnsupported, "the file was opened with MPI_MODE_SEQUENTIAL, so it has only the shared pointer, which cannot be set")
	}
}
