package arena

import (
	"errors"
	"fmt"

	"github.com/rankwire/rankwire/device"
)

// Errors from an arena wrap one of these, or an error of the device.
var (
	// ErrTooBig means that a request can never fit, whatever is freed.
	ErrTooBig = errors.New("too big for any page")
	// ErrOutOfMemory means that a request does not fit now. The error is an
	// [*OutOfMemoryError].
	ErrOutOfMemory = device.ErrOutOfMemory
	// ErrForbidden means that a call needs a page update that is ruled out,
	// by [Arena.Restrict], [Arena.TryAlloc] or a graph that is being recorded.
	ErrForbidden = errors.New("page update forbidden")
	// ErrFreed means that a block was freed twice, or used after it was freed.
	ErrFreed = errors.New("block already freed")
	// ErrInvalid means that an argument makes no sense.
	ErrInvalid = errors.New("invalid argument")
	// ErrClosed means that the arena was closed.
	ErrClosed = errors.New("arena: closed")
)

// OutOfMemoryError describes the arena when it refused a request.
type OutOfMemoryError struct {
	Request     int // bytes asked for
	Live        int // bytes in blocks
	Reserved    int // bytes that the arena has from the device
	Free        int // bytes that the budget and the device could still give
	LargestFree int // the largest gap within Reserved that can serve requests
	Budget      int
}

func (e *OutOfMemoryError) Error() string {
	return fmt.Sprintf("arena: %v: %d bytes requested; %d live, %d reserved and %d free of a budget of %d; largest free block %d",
		ErrOutOfMemory, e.Request, e.Live, e.Reserved, e.Free, e.Budget, e.LargestFree)
}

// Unwrap returns ErrOutOfMemory.
func (e *OutOfMemoryError) Unwrap() error { return ErrOutOfMemory }

// full reports whether err is a lack of memory that the arena might remedy.
func full(err error) bool { return errors.Is(err, ErrOutOfMemory) }
