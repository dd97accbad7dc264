// Package deadlock finds sends that can never be received because of a cycle of waits.
// It is a pure state machine: the engine describes what its rank waits for, and sends
// the probes that a [Detector] returns.
//
// A rank whose send stays blocked starts a [Probe], which goes from each blocked rank
// to the ranks that it waits for. A wait for all of several ranks is stuck if one of
// them is, so the probe forks. A wait for any of them is stuck only if all are, so the
// probe must visit each. A probe dies at a rank that can still move. If one comes back,
// the send's receiver is told to buffer it beyond its budget, which breaks the cycle.
//
// In a strict job a cycle is an error, and a false alarm would be too: a message may
// have been on its way to one of the ranks. So the probe first retraces its steps,
// behind any such message, and each rank confirms that it is in the same wait.
package deadlock

import (
	"slices"
	"time"
)

// Wait is one blocked call.
type Wait struct {
	Since time.Duration
	Ranks []int // that it waits for
	Any   bool  // one of them is enough to end it
	Sends []int // those of them that have yet to receive a message of its
}

// State is what a rank is doing.
type State struct {
	Now   time.Duration
	Waits []Wait
	// Left says that the rank has made its last call.
	Left bool
	// Background says that a collective goes on without a caller, and may yet free
	// another rank.
	Background bool
}

// settled is how long a wait must have lasted to count as stuck.
const settled = 25 * time.Millisecond

// Stage is the part of its journey that a probe is on.
type Stage uint8

// The stages.
const (
	Searching Stage = iota
	Retracing
	Found // to the send's receiver: buffer my messages
)

// Probe is the message of a search.
type Probe struct {
	Stage   Stage           `msgpack:"stage"`
	Round   uint64          `msgpack:"round"`
	Path    []int           `msgpack:"path"`    // the ranks visited, from the one that started it
	Times   []time.Duration `msgpack:"times"`   // of the visits, each by that rank's clock
	Pending []int           `msgpack:"pending"` // ranks that must be stuck too
	Returns bool            `msgpack:"returns"` // a rank on the path waits for the first
}

// Send is a probe and the rank to send it to.
type Send struct {
	To int
	Probe
}

// Outcome is what a rank must do about a probe.
type Outcome struct {
	Sends []Send
	// Buffer says to take the messages of the probe's sender, whatever the budget.
	Buffer bool
	// Cycle, in a strict job, lists the ranks of a cycle from this one back to this
	// one. Wait is then the index of the blocked send in State.Waits.
	Cycle []int
	Wait  int
}

// Detector is one rank's part in all searches.
type Detector struct {
	Rank   int
	Strict bool

	rounds uint64
	seen   map[int]uint64 // the last round of each rank that came by
}

// Start begins a search for a wait that has a blocked send to some rank.
func (d *Detector) Start(now time.Duration, w Wait, to int) []Send {
	if w.Any && d.Strict {
		return nil
	}
	d.rounds++
	p := Probe{Round: d.rounds, Path: []int{d.Rank}, Times: []time.Duration{now}, Returns: to == d.Rank}
	if w.Any {
		p.Pending = slices.DeleteFunc(slices.Clone(w.Ranks), func(rank int) bool { return rank == to || rank == d.Rank })
	}
	return []Send{{to, p}}
}

// Receive handles a probe from a rank.
func (d *Detector) Receive(from int, p Probe, s State) Outcome {
	switch {
	case len(p.Times) == 0 || len(p.Times) > len(p.Path):
		return Outcome{}
	case p.Stage == Found:
		return Outcome{Buffer: true}
	case p.Stage == Retracing:
		return d.retrace(from, p, s)
	case p.Path[0] == d.Rank:
		return d.returned(from, p, s)
	case d.seen[p.Path[0]] == p.Round:
		return Outcome{}
	}
	if d.seen == nil {
		d.seen = map[int]uint64{}
	}
	d.seen[p.Path[0]] = p.Round
	p.Path, p.Times = append(p.Path, d.Rank), append(p.Times, s.Now)
	var out Outcome
	for _, ranks := range d.obstacles(s, s.Now-settled) {
		out.Sends = append(out.Sends, p.onward(ranks)...)
	}
	return out
}

// obstacles returns sets of ranks, each of which keeps this one from moving if all its
// members are stuck. There are none if a wait began after some time.
func (d *Detector) obstacles(s State, since time.Duration) (sets [][]int) {
	if s.Left && !d.Strict {
		return [][]int{nil}
	}
	var single []int
	for _, w := range s.Waits {
		switch {
		case w.Since > since || w.Any && d.Strict:
			return nil
		case w.Any:
			sets = append(sets, w.Ranks)
		default:
			single = append(single, w.Ranks...)
		}
	}
	slices.Sort(single)
	return slices.AppendSeq(sets, slices.Chunk(slices.Compact(single), 1))
}

// onward sends a probe on, now that some more ranks must be stuck.
func (p Probe) onward(ranks []int) []Send {
	p.Returns = p.Returns || slices.Contains(ranks, p.Path[0])
	visited := map[int]bool{}
	for _, rank := range p.Path {
		visited[rank] = true
	}
	pending := slices.DeleteFunc(slices.Concat(p.Pending, ranks), func(rank int) bool { return visited[rank] })
	slices.Sort(pending)
	p.Pending = slices.Compact(pending)
	switch {
	case len(p.Pending) > 0:
		return []Send{{p.Pending[0], p}}
	case p.Returns:
		return []Send{{p.Path[0], p}}
	}
	return nil
}

// returned handles a probe that has come back to its start.
func (d *Detector) returned(from int, p Probe, s State) Outcome {
	if d.Strict {
		p.Stage = Retracing
		return Outcome{Sends: []Send{{from, p}}}
	}
	receiver := p.Path[1%len(p.Path)]
	if blockedSend(s, receiver, s.Now-settled) < 0 {
		return Outcome{}
	}
	p.Stage = Found
	return Outcome{Sends: []Send{{receiver, p}}}
}

// retrace confirms this rank's part in a cycle, and reports it if all others have.
// From is the next rank of the cycle.
func (d *Detector) retrace(from int, p Probe, s State) Outcome {
	here := len(p.Times) - 1
	visit := p.Times[here]
	if s.Background {
		return Outcome{}
	}
	if here == 0 {
		if i := blockedSend(s, from, visit); i >= 0 {
			return Outcome{Cycle: append(p.Path, d.Rank), Wait: i}
		}
		return Outcome{}
	}
	if !slices.ContainsFunc(d.obstacles(s, visit), func(ranks []int) bool { return ranks[0] == from }) {
		return Outcome{}
	}
	p.Times = p.Times[:here]
	return Outcome{Sends: []Send{{p.Path[here-1], p}}}
}

// blockedSend finds a wait that has had a send to a rank since some time, or is -1.
func blockedSend(s State, to int, since time.Duration) int {
	return slices.IndexFunc(s.Waits, func(w Wait) bool { return w.Since <= since && slices.Contains(w.Sends, to) })
}
