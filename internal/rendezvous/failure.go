package rendezvous

import (
	"fmt"
	"slices"
)

// Kind says how a rank or a job failed.
type Kind string

// The kinds of failure.
const (
	Errored      Kind = "error"        // the rank's body returned an error
	Panicked     Kind = "panic"        // it panicked
	Aborted      Kind = "abort"        // it called Abort
	Exited       Kind = "exit"         // its process exited with a code, or too early
	Signaled     Kind = "signal"       // a signal killed its process
	Unresponsive Kind = "unresponsive" // it stopped answering heartbeats
	Lost         Kind = "lost"         // its host, or the coordinator, went out of reach
	Startup      Kind = "startup"      // the job could not be assembled
	Stalled      Kind = "stall"        // a call waited past the stall timeout
)

// NoRank is the Rank of a failure of the job as a whole.
const NoRank = -1

// Failure is one thing that went wrong.
type Failure struct {
	Rank    int    `msgpack:"rank"`
	Host    string `msgpack:"host"`
	Kind    Kind   `msgpack:"kind"`
	Cause   string `msgpack:"cause"`
	Code    int    `msgpack:"code"`    // the exit code that it calls for
	KnockOn bool   `msgpack:"knockOn"` // another failure explains this one
}

func (f Failure) Error() string {
	if f.Rank == NoRank {
		return f.Cause
	}
	return fmt.Sprintf("rank %d on %s: %s", f.Rank, f.Host, f.Cause)
}

// FirstCause returns the index of the earliest failure that no other explains. A
// rank may report another's failure before that one's own account arrives.
func FirstCause(failures []Failure) int {
	return max(0, slices.IndexFunc(failures, func(f Failure) bool { return !f.KnockOn }))
}
