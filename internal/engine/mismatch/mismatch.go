// Package mismatch decides whether two ranks made different calls as the same
// collective, and explains it. It sends nothing and reads no clock.
//
// Every message of a collective carries the hash of its [Signature], which catches a
// mismatch wherever a message crosses. Where none does, as when two ranks each wait
// for the other's broadcast, a rank that has waited a while asks its peer which call
// it made. The peer's engine describes its [State], and sends back the [Call] that
// [State.Answer] gives.
package mismatch

import (
	"cmp"

	"github.com/rankwire/rankwire/internal/activity"
	"github.com/rankwire/rankwire/internal/engine/callsite"
	"github.com/rankwire/rankwire/internal/engine/fault"
)

// Call is what one rank did as one collective.
type Call struct {
	Over bool   `msgpack:"over"` // it will send nothing more for it
	Hash uint64 `msgpack:"hash"` // zero if it made no call, or no longer knows which
	Text string `msgpack:"text"`
	Site string `msgpack:"site"`
}

// State is where a rank stands with one collective of a communicator.
type State struct {
	Started bool    // it has made the call
	Running uint64  // the call's hash while it is unfinished, and otherwise zero
	Record  *Record // the call, if it is remembered
	Freed   bool    // it has freed the communicator
	Gone    bool    // it is closing, or freed the communicator a while ago
	Failed  bool    // the communicator has failed, of which all members hear anyway
}

// Call describes the rank's side.
func (s State) Call() Call {
	switch {
	case !s.Started && s.Freed && callsite.IsForeign():
		return Call{Over: true, Text: "MPI_Comm_free"}
	case !s.Started && s.Freed:
		return Call{Over: true, Text: "Free"}
	case !s.Started:
		return Call{Over: true, Text: activity.CloseName(callsite.IsForeign())}
	case s.Record == nil:
		return Call{Over: s.Running == 0, Hash: s.Running}
	}
	return Call{Over: s.Running == 0, Hash: s.Record.Hash(), Text: s.Record.String(), Site: s.Record.Site.String()}
}

// Answer replies to a peer whose own call has some hash. There is no answer while
// waiting on is all that the peer could do with it.
func (s State) Answer(theirs uint64) (c Call, ok bool) {
	late := !s.Started && !s.Gone
	agrees := s.Running != 0 && s.Running == theirs
	if s.Failed || late || agrees {
		return Call{}, false
	}
	return s.Call(), true
}

// Expects reports whether a message with some hash may yet find its receive.
func (s State) Expects(hash uint64) bool {
	if !s.Started {
		return !s.Gone
	}
	return s.Running == hash
}

// Contradicts reports whether a peer's answer proves a mismatch with this rank's
// unfinished call. Awaited says that the call still needs something from that peer.
// An answer travels behind all that the peer sent, so nothing more is on its way.
func (c Call) Contradicts(ours uint64, awaited bool) bool {
	return c.Over && awaited || c.Hash != 0 && c.Hash != ours
}

// Side is a rank and its call.
type Side struct {
	Rank int
	Host string
	Call
}

// Explain returns the error for a mismatch. It is the same whichever side asks.
func Explain(seq uint64, a, b Side, detail string) *fault.MismatchError {
	if b.Rank < a.Rank {
		a, b = b, a
	}
	err := &fault.MismatchError{Seq: seq, Detail: detail}
	for i, s := range []Side{a, b} {
		err.Calls[i] = fault.Side{Rank: s.Rank, Host: s.Host, Call: cmp.Or(s.Text, "something else"), Site: s.Site}
	}
	return err
}
