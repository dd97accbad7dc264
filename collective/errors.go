package collective

import "github.com/rankwire/rankwire/internal/engine/fault"

// Sentinels for errors.Is.
var (
	// ErrRevoked matches a [RevokedError].
	ErrRevoked = fault.ErrRevoked
	// ErrRankFailed matches a [RankFailedError].
	ErrRankFailed = fault.ErrRankFailed
	// ErrMismatch matches a [MismatchError], and a receive whose message has
	// another type. Bytes match every type.
	ErrMismatch = fault.ErrMismatch
	// ErrTruncated means that a message was longer than the receive's buffer. The
	// message is consumed, the buffer is untouched, and the Status has the size.
	ErrTruncated = fault.ErrTruncated
	// ErrArgument means a bad rank, tag, length, type or operator.
	ErrArgument = fault.ErrArgument
	// ErrClosed means that the Comm was freed, or that this rank or the peer has
	// left the job.
	ErrClosed = fault.ErrClosed
	// ErrDeadlock means a cycle of waits through a Send, in a strict job.
	ErrDeadlock = fault.ErrDeadlock
	// ErrUnreceived is the error with which a rank closes if another rank has
	// closed without receiving one of its messages.
	ErrUnreceived = fault.ErrUnreceived
)

// Types for errors.As. The ranks in them are world ranks.
type (
	// OpError wraps the error of every call. It has the call's name Op, the Peer
	// and Host of a send or receive, and Err.
	OpError = fault.OpError
	// RevokedError has the Rank and Host that revoked a Comm, and the Cause.
	RevokedError = fault.RevokedError
	// RankFailedError has the Rank and Host that died or is cut off, and the Cause.
	RankFailedError = fault.RankFailedError
	// MismatchError has a collective's number Seq and two ranks' Calls, each with
	// its Rank, Host, Call and Site.
	MismatchError = fault.MismatchError
)
