package files

import (
	"errors"
	"syscall"

	"github.com/rankwire/rankwire/mpi/internal/abi"
)

var (
	errAccess             = abi.Named("MPI_ERR_ACCESS")
	errAmode              = abi.Named("MPI_ERR_AMODE")
	errBadFile            = abi.Named("MPI_ERR_BAD_FILE")
	errFile               = abi.Named("MPI_ERR_FILE")
	errInUse              = abi.Named("MPI_ERR_FILE_IN_USE")
	errIO                 = abi.Named("MPI_ERR_IO")
	errNotSame            = abi.Named("MPI_ERR_NOT_SAME")
	errReadOnly           = abi.Named("MPI_ERR_READ_ONLY")
	errUnsupportedDatarep = abi.Named("MPI_ERR_UNSUPPORTED_DATAREP")
)

// classes has those of the system's errors. Any other is MPI_ERR_IO.
var classes = map[syscall.Errno]*abi.Constant{
	syscall.EACCES:       errAccess,
	syscall.EPERM:        errAccess,
	syscall.EBUSY:        errInUse,
	syscall.ETXTBSY:      errInUse,
	syscall.EDQUOT:       abi.Named("MPI_ERR_QUOTA"),
	syscall.EEXIST:       abi.Named("MPI_ERR_FILE_EXISTS"),
	syscall.EFAULT:       abi.ErrBuffer,
	syscall.EISDIR:       errBadFile,
	syscall.ELOOP:        errBadFile,
	syscall.ENAMETOOLONG: errBadFile,
	syscall.ENOTDIR:      errBadFile,
	syscall.ENOENT:       abi.Named("MPI_ERR_NO_SUCH_FILE"),
	syscall.ENOSPC:       abi.Named("MPI_ERR_NO_SPACE"),
	syscall.EROFS:        errReadOnly,
}

// classified gives a file's error its class, unless it has one or is nil.
func classified(err error) error {
	if _, found := errors.AsType[*abi.Error](err); found || err == nil {
		return err
	}
	class := errIO
	if errno, _ := errors.AsType[syscall.Errno](err); classes[errno] != nil {
		class = classes[errno]
	}
	return abi.Errorf(class, "%w", err)
}
