// Package collective moves data between the ranks of a job.
//
// A [Comm] is a group of ranks with its own stream of messages. The calls are
// generic functions on slices of any type without pointers, destination first,
// with counts taken from the slices:
//
//	sum := make([]float64, len(x))
//	err := collective.Allreduce(ctx, c, sum, x, collective.Sum)
//
// # Collectives
//
// Every rank of a Comm starts the same collectives in the same order, with the
// same type, count, operator and root. Every message carries those, so a
// disagreement is a [MismatchError] that shows both calls and their source lines.
// A rank that only sends in a collective may learn of it in a later call, or when
// it closes. Only one goroutine at a time may be in a Comm's blocking
// collectives; give others a [Comm.Dup].
//
// Destination and source may be the same slice or overlap in any way.
// Floating-point results have the same bits on every rank, and on every run with
// the same placement; those of [ExactSum] on any number of ranks.
//
// # Sends and receives
//
// [Send] and [Recv] match by rank and tag, in the order sent, and are safe from
// many goroutines. A small message is buffered by its receiver, within a budget;
// otherwise Send waits for the receive. Ranks that all wait to send are noticed
// and freed by buffering more, after a pause.
//
// # Strided data, neighbours and files
//
// Calls that end in View take the elements that a [Layout] picks, such as the face of an
// array. Those that start with Neighbor exchange data on a [Grid] or a [Graph]. A [File]
// is written and read by all ranks together.
//
// # Non-blocking calls
//
// A call whose name starts with I returns a [Request] at once, and goes on while
// the caller computes. Its errors come from [Request.Wait].
//
// # Buffers and errors
//
// When a call or a Wait returns, with or without an error, neither this rank nor
// a peer touches its slices again. After an error the destination's contents are
// undefined.
//
// A call that returns its context's error has either had no effect, or has revoked
// the Comm: every call on it then fails on every rank, with a [RevokedError] that
// has the cause. Half a collective cannot be undone, so a bad argument to one
// revokes the Comm too. The death of a member fails it with a [RankFailedError].
// Other Comms go on, and [Comm.Agree], [Comm.Shrink] and [Comm.Meet] still work.
//
// Nothing is lost in silence. A message that is never received, and a request that
// is never waited for, are errors when the ranks close, unless the receiving rank
// has called [Comm.Free].
package collective
