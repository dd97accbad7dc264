package device

import (
	"errors"
	"fmt"
	"strings"
)

// Errors from a device wrap one of these.
var (
	// ErrUnavailable means that there is no driver or no such device.
	ErrUnavailable = errors.New("device unavailable")
	// ErrOutOfMemory means that device or pinned memory has run out.
	ErrOutOfMemory = errors.New("out of memory")
	// ErrInvalid means that a call broke a rule of the interface.
	ErrInvalid = errors.New("invalid device call")
	// ErrUnsupported means that this device cannot do what was asked.
	ErrUnsupported = errors.New("not supported by the device")
	// ErrFault means that work failed on the device. It is permanent: from then
	// on, only calls that release something can succeed.
	ErrFault = errors.New("device fault")
	// ErrHazard means that nothing orders two conflicting accesses. Only the
	// host device can tell.
	ErrHazard = errors.New("device hazard")
	// ErrClosed means that the device, stream, event or graph was closed.
	ErrClosed = errors.New("use of a closed device object")
)

// UnavailableError says why a device could not be opened.
type UnavailableError struct {
	Kind   Kind
	Sought []string // the libraries or devices that were looked for
	Cause  error
}

func (e *UnavailableError) Error() string {
	return fmt.Sprintf("%s %v: looked for %s: %v", e.Kind, ErrUnavailable, strings.Join(e.Sought, ", "), e.Cause)
}

// Unwrap returns ErrUnavailable and the cause.
func (e *UnavailableError) Unwrap() []error { return []error{ErrUnavailable, e.Cause} }

// OutOfMemoryError gives the sizes behind a refused allocation.
type OutOfMemoryError struct {
	Pinned    bool // pinned host memory, for which a GPU gives only Requested
	Requested int
	Available int
	Capacity  int
}

func (e *OutOfMemoryError) Error() string {
	if e.Pinned {
		return fmt.Sprintf("%v: cannot pin %d bytes of host memory", ErrOutOfMemory, e.Requested)
	}
	return fmt.Sprintf("%v: %d bytes requested, %d of the device's %d are free", ErrOutOfMemory, e.Requested, e.Available, e.Capacity)
}

// Unwrap returns ErrOutOfMemory.
func (e *OutOfMemoryError) Unwrap() error { return ErrOutOfMemory }

// HazardError describes two accesses to the same bytes, at least one a write,
// that no event or Sync orders.
type HazardError struct {
	Range          Buffer // bytes that both access
	Earlier, Later string // what each is, and on which stream
}

func (e *HazardError) Error() string {
	return fmt.Sprintf("%v on %v: %s is not ordered after %s", ErrHazard, e.Range, e.Later, e.Earlier)
}

// Unwrap returns ErrHazard.
func (e *HazardError) Unwrap() error { return ErrHazard }
