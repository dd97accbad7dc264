package ring

import (
	"errors"
	"fmt"
)

// Errors from a ring wrap one of these, or an error of the arena or the device.
var (
	// ErrLayout means that a block's tensors are unlike those of the first
	// block, or that a tensor is not made of whole rows of one type.
	ErrLayout = errors.New("layout mismatch")
	// ErrNotStored means that a block has not been stored since the last reset.
	ErrNotStored = errors.New("block not stored")
	// ErrGraph means that a call is not allowed while a graph records, or that a
	// graph does not fit the block or the slots that it is replayed for.
	ErrGraph = errors.New("graph misuse")
	// ErrInvalid means that an argument makes no sense.
	ErrInvalid = errors.New("invalid argument")
	// ErrClosed means that the schedule or its pool was closed.
	ErrClosed = errors.New("ring: closed")
)

// An Error says which call failed for which block.
type Error struct {
	Op    string // "store", "fetch", "read", "discard" or "replay"
	Ring  string
	Block int
	Err   error
}

func (e *Error) Error() string {
	return fmt.Sprintf("ring %q: %s of block %d: %v", e.Ring, e.Op, e.Block, e.Err)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

func (r *Ring) wrap(op string, block int, err error) error {
	if err == nil {
		return nil
	}
	return &Error{op, r.options.Name, block, err}
}
