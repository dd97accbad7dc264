// Package activity defines how a rank describes what it has done and is doing. The
// engine fills these types in, the control plane carries them, and the launcher shows them.
package activity

import "time"

// Stats are a rank's totals since it joined. Times are summed over goroutines, and
// include the waits that are still going on.
type Stats struct {
	Calls         int64
	BytesSent     int64
	BytesReceived int64

	// Elapsed is the time since the rank joined.
	Elapsed time.Duration
	// InCalls is measured only if the job asked for statistics or a trace.
	InCalls time.Duration
	// Waiting is the part of calls spent waiting for other ranks. It leaves out the
	// first microsecond or so of each wait.
	Waiting time.Duration
	// Listening is the part of Waiting that held up only a goroutine which receives in
	// the background, while the rest of the program went on. It is measured when InCalls is.
	Listening time.Duration

	// WaitingCalls is how many calls wait now, and LongestWait how long the oldest has.
	WaitingCalls int
	LongestWait  time.Duration
}

// Span is a stretch of a rank's timeline.
type Span struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

	Name       string
	Start, End int64 // Unix nanoseconds
	Peer       int   // in the call's communicator, or -1
	Bytes      int64
}

// Spans is a batch of a rank's trace.
type Spans struct {
	Ended []Span
	Open  []Span // all that have yet to end; their End is the time of the batch
}

// Call is a call that is waiting for other ranks.
type Call struct {
	Op         string // a collective's has its arguments
	Comm       uint64 // the same on all ranks
	Seq        uint64 // a collective's number on its communicator, from 1
	Collective bool
	Members    []int // world ranks; not to be changed
	Awaiting   []int // those whose next message is missing; all others for AnySource
	Tag        int
	Site       string // file:line
	Waited     time.Duration
}

// CloseName is what a Go or an MPI program calls to leave the job.
func CloseName(mpi bool) string {
	if mpi {
		return "MPI_Finalize"
	}
	return "Close"
}
