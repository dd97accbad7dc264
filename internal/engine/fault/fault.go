// Package fault has the errors of communication. Package collective documents them for
// users.
package fault

import (
	"context"
	"errors"
	"fmt"
)

// The sentinels.
var (
	ErrRevoked    = errors.New("communicator revoked")
	ErrRankFailed = errors.New("rank failed")
	ErrMismatch   = errors.New("ranks disagree")
	ErrTruncated  = errors.New("the message is longer than the buffer")
	ErrArgument   = errors.New("bad argument")
	ErrClosed     = errors.New("closed")
	ErrDeadlock   = errors.New("deadlock")
	ErrUnreceived = errors.New("a message was never received")
)

// Argumentf returns an ErrArgument with its details.
func Argumentf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrArgument, fmt.Sprintf(format, args...))
}

// OpError is the failure of one call.
type OpError struct {
	Op   string // such as "Allreduce"
	Peer int    // the other rank of a send or receive, in the world; else -1
	Host string // the peer's
	Err  error
}

func (e *OpError) Error() string {
	if e.Peer < 0 {
		return fmt.Sprintf("%s: %v", e.Op, e.Err)
	}
	return fmt.Sprintf("%s with rank %d on %s: %v", e.Op, e.Peer, e.Host, e.Err)
}

func (e *OpError) Unwrap() error { return e.Err }

// RevokedError says which rank ended a communicator, and why.
type RevokedError struct {
	Rank int // in the world
	Host string
	// Cause is the error itself on that rank. On the others it has the same text,
	// and matches the same sentinels, apart from a context's, and the types of this
	// package.
	Cause error
}

func (e *RevokedError) Error() string {
	return fmt.Sprintf("rank %d on %s revoked the communicator: %v", e.Rank, e.Host, e.Cause)
}

func (e *RevokedError) Unwrap() []error { return []error{ErrRevoked, e.Cause} }

// RankFailedError says that a rank is dead or cannot be reached.
type RankFailedError struct {
	Rank  int // in the world
	Host  string
	Cause error
}

func (e *RankFailedError) Error() string {
	return fmt.Sprintf("rank %d on %s failed: %v", e.Rank, e.Host, e.Cause)
}

func (e *RankFailedError) Unwrap() []error { return []error{ErrRankFailed, e.Cause} }

// MismatchError says that two ranks made different calls as the same collective.
type MismatchError struct {
	Seq    uint64  // the collective's number on its communicator, from 1
	Calls  [2]Side // the lower rank first
	Detail string  // where the calls read alike
}

// Side is what one rank called.
type Side struct {
	Rank int // in the world
	Host string
	Call string // with its type, count, operator and root
	Site string // file:line
}

func (s Side) String() string {
	text := fmt.Sprintf("rank %d on %s called %s", s.Rank, s.Host, s.Call)
	if s.Site != "" {
		text += " at " + s.Site
	}
	return text
}

func (e *MismatchError) Error() string {
	text := fmt.Sprintf("ranks disagree on collective %d: %v, but %v", e.Seq, e.Calls[0], e.Calls[1])
	if e.Detail != "" {
		text += "; " + e.Detail
	}
	return text
}

func (e *MismatchError) Unwrap() error { return ErrMismatch }

// Cancellation matches both a context's error and its cause.
func Cancellation(ctx context.Context) error {
	if why := context.Cause(ctx); errors.Is(why, ctx.Err()) {
		return why
	}
	return fmt.Errorf("%w: %w", ctx.Err(), context.Cause(ctx))
}
