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
	// ErrNameTaken means that another running group has this group's name.
	ErrNameTaken = errors.New("group name taken")
	// ErrInDoubt comes with the cause when a receiving rank gave up on a sibling
	// that froze just as the outcome was decided. The request may have succeeded
	// on that sibling.
	ErrInDoubt = errors.New("outcome in doubt")
)

// A RequestError says why a request failed. On every rank, errors.Is finds the
// sentinel that the cause wraps.
type RequestError struct {
	ID string
	// Rank is where it failed, or the rank that was lost, or -1 if the whole Group
	// cannot be reached. It counts within Group, unless the engine has Paths.
	Rank  int
	Group string
	Host  string
	Cause error
}

func (e *RequestError) Error() string {
	return fmt.Sprintf("kv: request %q: %v: %v", e.ID, place{e.Rank, e.Group, e.Host}, e.Cause)
}

// Unwrap returns the cause.
func (e *RequestError) Unwrap() error { return e.Cause }

// A place names a rank in errors.
type place struct {
	Rank  int    `msgpack:"rank"`
	Group string `msgpack:"group,omitempty"`
	Host  string `msgpack:"host,omitempty"` // empty until the rank has been reached
}

// wholeGroup is the rank of a place that stands for all ranks of its group.
const wholeGroup = -1

func (p place) String() string {
	if p.Rank == wholeGroup {
		return fmt.Sprintf("group %q", p.Group)
	}
	text := fmt.Sprint("rank ", p.Rank)
	if p.Group != "" {
		text += fmt.Sprintf(" of %q", p.Group)
	}
	if p.Host != "" {
		text += " on " + p.Host
	}
	return text
}

// A failure is an error in the form that travels.
type failure struct {
	Place place          `msgpack:"place"`
	Cause portable.Error `msgpack:"cause"`

	local error `msgpack:"-"` // the original, on the rank that had it
}

func (p place) failure(err error) *failure {
	return &failure{Place: p, Cause: *portable.Encode(err), local: err}
}

// lost returns the failure of the requests that need a rank that is gone.
func (p place) lost(cause error) *failure {
	return p.failure(fmt.Errorf("%w: %w", ErrPeerLost, cause))
}

func (f *failure) err() error {
	if f.local != nil {
		return f.local
	}
	return &f.Cause
}

// A linkError hides the ranks that an error from a link's own job names, since
// they are not those of either group.
type linkError struct{ error }

func (e linkError) Error() string {
	if revoked, ok := errors.AsType[*collective.RevokedError](e.error); ok {
		return "the link was broken off: " + revoked.Cause.Error()
	}
	if failed, ok := errors.AsType[*collective.RankFailedError](e.error); ok {
		return failed.Cause.Error()
	}
	return e.error.Error()
}

func (e linkError) Unwrap() error { return e.error }

func argumentf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", collective.ErrArgument, fmt.Sprintf(format, args...))
}
