package core

import (
	"errors"
	"strings"
	"sync"

	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/mpi/internal/abi"
)

// Errhandler is an MPI_Errhandler.
type Errhandler struct {
	Object
	// For is the kind of object that it suits, or "" for all.
	For string
	// Call runs the program's function. It is nil for a predefined handler.
	Call func(handle abi.Word, code int)
	// Entry is the address of that function.
	Entry abi.Address
	fatal bool
}

// Errhandlers is their table.
var Errhandlers = NewTable("Errhandler", abi.ErrArg, func(name string) *Errhandler {
	// MPICH's C++ bindings throw when a call returns an error. No exception can pass through Go.
	return &Errhandler{fatal: name != "MPI_ERRORS_RETURN" && name != "MPIR_ERRORS_THROW_EXCEPTIONS"}
})

// The predefined handlers with which objects start.
var (
	ErrorsAreFatal = abi.Named("MPI_ERRORS_ARE_FATAL")
	ErrorsReturn   = abi.Named("MPI_ERRORS_RETURN")
)

// NoFile stands for MPI_FILE_NULL, which has the handler of calls on no open file. New files inherit it.
var NoFile Object

// SetErrhandler replaces an object's handler.
func (o *Object) SetErrhandler(h *Errhandler) {
	if h != nil {
		h.Retain()
	}
	if o.Errhandler != nil {
		o.Errhandler.Release()
	}
	o.Errhandler = h
}

// ownedError is an error that goes to the handler of an object other than the call's own.
type ownedError struct {
	error
	handle  abi.Word
	handler *Errhandler
}

func (e ownedError) Unwrap() error { return e.error }

// Own makes an error go to the object's handler, where no argument of the call is the object's handle.
// It returns nil for nil.
func (o *Object) Own(err error) error {
	if err == nil || o.Errhandler == nil {
		return err
	}
	return ownedError{err, o.Handle, o.Errhandler}
}

// raise gives a call's error to its handler, and returns its code.
func raise(c *abi.Call, err error) abi.Word {
	owned, found := errors.AsType[ownedError](err)
	if !found {
		o := answerable(c)
		owned.handle, owned.handler = o.Handle, o.Errhandler
	}
	code := CodeOf(err)
	err = Describe(c, err)
	lastErrors.Store(code, brief(err))
	owned.handler.Invoke(owned.handle, code, err)
	return abi.Word(code)
}

// answerable returns the object whose handler takes a call's errors.
func answerable(c *abi.Call) *Object {
	switch o := subject(c); {
	case o != nil:
		return o
	case strings.HasPrefix(c.Function().Name, "MPI_File_"):
		return &NoFile
	}
	return DefaultOwner()
}

// DefaultOwner returns the object whose handler takes the errors that concern none. That is
// MPI_COMM_SELF, but it was the world before MPI 4, and so it is until the program has chosen.
func DefaultOwner() *Object {
	if phase != Running || Self.Errhandler.fatal {
		return &World.Object
	}
	return &Self.Object
}

// Invoke acts on an error of the object with a handle. A nil handler is fatal.
func (h *Errhandler) Invoke(handle abi.Word, code int, err error) {
	switch {
	case h == nil || h.fatal:
		Fail(err)
	case h.Call != nil:
		h.Call(handle, code)
	}
}

// lastErrors has the text of the latest error with each code. Codes are only classes, because many
// programs compare them with those.
var lastErrors sync.Map

// LastError returns that text, or "".
func LastError(code int) string {
	value, _ := lastErrors.Load(code)
	text, _ := value.(string)
	return text
}

// engineClasses has the classes of the engine's errors. The first that matches counts.
var engineClasses = []struct {
	sentinel error
	class    *abi.Constant
}{
	{fault.ErrMismatch, abi.Named("MPI_ERR_NOT_SAME")},
	{fault.ErrRevoked, abi.Named("MPIX_ERR_REVOKED")},
	{fault.ErrRankFailed, abi.Named("MPIX_ERR_PROC_FAILED")},
	{fault.ErrRankFailed, abi.Named("MPI_ERR_PROC_ABORTED")},
	{fault.ErrTruncated, abi.ErrTruncate},
	{fault.ErrArgument, abi.ErrArg},
}

// CodeOf returns the MPI error code of an error, or 0 for nil.
func CodeOf(err error) int {
	if err == nil {
		return 0
	}
	if e, found := errors.AsType[*abi.Error](err); found {
		return e.Code
	}
	for _, c := range engineClasses {
		if c.class.Value != abi.Missing && errors.Is(err, c.sentinel) {
			return c.class.Value
		}
	}
	return abi.ErrOther.Value
}

// brief is the text for MPI_Error_string, which may have room for only 255 characters. A mismatch
// names its calls itself.
func brief(err error) string {
	if mismatch, found := errors.AsType[*fault.MismatchError](err); found {
		return mismatch.Error()
	}
	return err.Error()
}
