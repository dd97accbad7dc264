package kv

import (
	"errors"
	"fmt"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/internal/portable"
)

// Causes of failure, besides those of packages kvplan, collective and device.
var (
	// ErrCanceled means that a rank canceled the request.
	ErrCanceled = errors.New("canceled")
	// ErrExpired means that a rank's lease ended before the request did.
	ErrExpired = errors.New("lease expired")
	// ErrChecksum means that the bytes that arrived are not those that were sent.
	ErrChecksum = errors.New("checksum mismatch")
	// ErrDuplicate means that a request's id was used before.
	ErrDuplicate = errors.New("request id used before")
	// ErrPeerLost means that a rank died, closed its engine or cannot be reached.
	ErrPeerLost = errors.New("peer lost")
	// ErrClosed means that an engine was closed before the request ended.
	ErrClosed = errors.New("engine closed")
)

// A RequestError says why a request failed. On every rank, errors.Is finds the
// sentinel that the cause wraps.
type RequestError struct {
	ID    string
	Rank  int // where it failed, or the rank that was lost
	Host  string
	Cause error
}

func (e *RequestError) Error() string {
	return fmt.Sprintf("kv: request %q: rank %d on %s: %v", e.ID, e.Rank, e.Host, e.Cause)
}

// Unwrap returns the cause.
func (e *RequestError) Unwrap() error { return e.Cause }

// A failure is an error in the form that travels.
type failure struct {
	Rank  int            `msgpack:"rank"`
	Cause portable.Error `msgpack:"cause"`

	local error // the original, on the rank that had it
}

func newFailure(rank int, err error) *failure {
	if err == nil {
		return nil
	}
	return &failure{Rank: rank, Cause: *portable.Encode(err), local: err}
}

func (f *failure) err() error {
	if f.local != nil {
		return f.local
	}
	return &f.Cause
}

func argumentf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", collective.ErrArgument, fmt.Sprintf(format, args...))
}
