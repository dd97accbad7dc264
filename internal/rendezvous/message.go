package rendezvous

import (
	"time"

	"github.com/rankwire/rankwire/internal/activity"
	"github.com/rankwire/rankwire/internal/busyprobe"
	"github.com/rankwire/rankwire/internal/machine"
)

// Protocol numbers everything that two rankwire processes say to each other.
// The sealing of fragments, hello.Protocol and message.Refusal never change, so
// that any two versions can tell each other that they differ.
const Protocol = 4

// A message sets one of its parts. A request has a number, which its answer repeats.
type message struct {
	Request uint64 `msgpack:"request,omitempty"`
	Floor   uint64 `msgpack:"floor,omitempty"` // every request of the sender below this one is settled

	// From members.
	Hello    *hello          `msgpack:"hello,omitempty"`
	Give     *give           `msgpack:"give,omitempty"`
	Beat     *beat           `msgpack:"beat,omitempty"`
	Failure  *Failure        `msgpack:"failure,omitempty"`
	Severed  int             `msgpack:"severed,omitempty"` // with Failure: the rank whose link broke, if above 0
	Ended    *Failure        `msgpack:"ended,omitempty"`   // a neighbour's process has
	Leave    *activity.Stats `msgpack:"leave,omitempty"`
	Spans    *activity.Spans `msgpack:"spans,omitempty"`
	Snapshot *Snapshot       `msgpack:"snapshot,omitempty"`
	Status   bool            `msgpack:"status,omitempty"` // from anyone who has the secret

	// From the coordinator.
	State   *state  `msgpack:"state,omitempty"`
	Roster  *Roster `msgpack:"roster,omitempty"`
	Result  *result `msgpack:"result,omitempty"`
	Probe   *probe  `msgpack:"probe,omitempty"`
	Report  *Report `msgpack:"report,omitempty"`
	Refusal string  `msgpack:"refusal,omitempty"`
	Clock   int64   `msgpack:"clock,omitempty"` // Unix ns
}

type hello struct {
	Protocol int64    `msgpack:"protocol"`
	Identity Identity `msgpack:"identity"`
}

// Identity is what a rank says of itself when it joins.
type Identity struct {
	Rank     int             `msgpack:"rank"`
	Size     int             `msgpack:"size"`
	Host     string          `msgpack:"host"`
	PID      int             `msgpack:"pid"`
	Machine  machine.Machine `msgpack:"machine"`
	Settings string          `msgpack:"settings"` // must be the same on all ranks
	MPI      bool            `msgpack:"mpi"`      // it knows calls by MPI's names

	Responder busyprobe.Target `msgpack:"responder"` // set by NewMember
}

// Roster is the membership of a job that every rank has joined.
type Roster struct {
	Hosts     []string `msgpack:"hosts"`
	Instances []uint64 `msgpack:"instances"`
	Cores     []int    `msgpack:"cores"`   // each rank's share of its machine, at least 1
	Crowded   bool     `msgpack:"crowded"` // ranks outnumber cores somewhere
	Local     bool     `msgpack:"local"`   // all ranks share one loopback interface

	// In a job with no launcher.
	Processes []process        `msgpack:"processes,omitempty"`
	RankZero  busyprobe.Target `msgpack:"rankZero"`
}

type give struct {
	Key     string `msgpack:"key"`
	Members []int  `msgpack:"members"`
	Value   []byte `msgpack:"value"`

	Unreachable []int `msgpack:"unreachable,omitempty"` // ranks with which the giver has no working link
	Withdraw    bool  `msgpack:"withdraw,omitempty"`    // takes back the value of the same request
}

type result struct {
	ID     string   `msgpack:"id"`
	Values [][]byte `msgpack:"values"`
}

type beat struct {
	Waited time.Duration `msgpack:"waited"` // by the rank's oldest blocked call
	Over   bool          `msgpack:"over"`   // it has heard that the job is
}

// A state only grows, so a late or repeated one does no harm.
type state struct {
	Timeout  time.Duration `msgpack:"timeout"`
	Failures []Failure     `msgpack:"failures,omitempty"`
	Over     bool          `msgpack:"over,omitempty"` // the last failure ended the job
	Tick     bool          `msgpack:"tick,omitempty"` // members answer with a beat
	Busy     bool          `msgpack:"busy,omitempty"` // with Tick: some rank has lately been too busy to answer
}

type probe struct {
	Round  uint64   `msgpack:"round"`
	Comms  []uint64 `msgpack:"comms"`  // say how far you are in these
	Stacks []int    `msgpack:"stacks"` // these ranks add their stacks
}
