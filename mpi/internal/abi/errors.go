package abi

import "fmt"

// The error classes that several packages use. [Named] gives the others.
var (
	ErrArg         = Named("MPI_ERR_ARG")
	ErrBuffer      = Named("MPI_ERR_BUFFER")
	ErrComm        = Named("MPI_ERR_COMM")
	ErrCount       = Named("MPI_ERR_COUNT")
	ErrGroup       = Named("MPI_ERR_GROUP")
	ErrOp          = Named("MPI_ERR_OP")
	ErrOther       = Named("MPI_ERR_OTHER")
	ErrRank        = Named("MPI_ERR_RANK")
	ErrRequest     = Named("MPI_ERR_REQUEST")
	ErrRoot        = Named("MPI_ERR_ROOT")
	ErrTag         = Named("MPI_ERR_TAG")
	ErrTopology    = Named("MPI_ERR_TOPOLOGY")
	ErrTruncate    = Named("MPI_ERR_TRUNCATE")
	ErrType        = Named("MPI_ERR_TYPE")
	ErrUnsupported = Named("MPI_ERR_UNSUPPORTED_OPERATION")
)

// Error is a failure with its MPI error code.
type Error struct {
	Code  int
	Cause error
}

func (e *Error) Error() string { return e.Cause.Error() }
func (e *Error) Unwrap() error { return e.Cause }

// Errorf returns an error of a class. Its text need not name the call.
func Errorf(class *Constant, format string, args ...any) error {
	code := class.Value
	if code == Missing {
		code = ErrOther.Value
	}
	return &Error{code, fmt.Errorf(format, args...)}
}

// Refuse ends the call with an error of a class, by a panic that the dispatcher recovers. It is
// for bad arguments, before the call has had any effect, and on the calling thread.
//
//go:noinline
func Refuse(class *Constant, format string, args ...any) { panic(Errorf(class, format, args...)) }

// Null is the index of an argument that is a null pointer, or one of the values below. The smallest
// accessors refuse by a panic with it, because a call of Refuse would keep them from being inlined.
type Null int

// The pointers whose argument is not known.
const (
	NullHandles Null = -1 - iota
	nullInts
	nullStatus
)

// In returns the error in a call.
func (n Null) In(c *Call) error {
	switch n {
	case NullHandles:
		return Errorf(ErrArg, "an array of handles is a null pointer")
	case nullInts:
		return Errorf(ErrArg, "an array of integers is a null pointer")
	case nullStatus:
		return Errorf(ErrArg, "the status is null or MPI_STATUS_IGNORE")
	}
	return Errorf(ErrArg, "%s is a null pointer", c.Function().Params[n].Name)
}

// CallbackError returns the error for the code that a function of the program returned, or nil.
func CallbackError(result Word, function string) error {
	if code := int(int32(result)); code != 0 {
		return &Error{code, fmt.Errorf("the program's %s returned the error code %d", function, code)}
	}
	return nil
}
