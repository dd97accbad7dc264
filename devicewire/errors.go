package devicewire

import (
	"errors"
	"fmt"
	"strings"
)

var (
	// ErrFailed is matched by a [*FailedError].
	ErrFailed = errors.New("wire failed")
	// ErrNoWire is matched by a [*NoWireError].
	ErrNoWire = errors.New("no usable wire")
	// ErrMixed means that some ranks of a group have a device and some have none.
	ErrMixed = errors.New("a group cannot mix device ranks and host ranks")
	// ErrRefused means that another rank could not start a collective, for a bad
	// argument or for lack of memory. Nothing was queued, and the group is usable.
	ErrRefused = errors.New("refused by another rank")
	// ErrTimeout means that a wait outlasted [Config.Timeout] or [Config.OpenTimeout].
	ErrTimeout = errors.New("timed out")
	// ErrClosed means that the group was closed.
	ErrClosed = errors.New("the group is closed")
)

// A FailedError says why a wire can no longer be used.
type FailedError struct {
	Wire  string
	Cause error
}

func (e *FailedError) Error() string { return fmt.Sprintf("the %s %v: %v", e.Wire, ErrFailed, e.Cause) }

// Unwrap returns ErrFailed and the cause.
func (e *FailedError) Unwrap() []error { return []error{ErrFailed, e.Cause} }

// A Refusal is a vote against a wire, with the first rank that cast it.
type Refusal struct {
	Wire   string
	Rank   int
	Host   string
	Reason string
}

func (r Refusal) String() string {
	return fmt.Sprintf("not %s, by rank %d on %s: %s", r.Wire, r.Rank, r.Host, r.Reason)
}

func listRefusals(refusals []Refusal) string {
	lines := make([]string, len(refusals))
	for i, r := range refusals {
		lines[i] = r.String()
	}
	return strings.Join(lines, "; ")
}

// A NoWireError means that every driver was refused.
type NoWireError struct{ Refusals []Refusal }

func (e *NoWireError) Error() string {
	return fmt.Sprintf("%v: %s", ErrNoWire, listRefusals(e.Refusals))
}

// Unwrap returns ErrNoWire.
func (e *NoWireError) Unwrap() error { return ErrNoWire }
