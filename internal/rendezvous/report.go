package rendezvous

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankwire/rankwire/internal/rankset"
)

// State is what a rank is doing.
type State string

// The states of a rank.
const (
	Absent   State = "absent"   // it has not joined
	Joining  State = "joining"  // it has, and waits for the others to
	Running  State = "running"  // it answers and is in no call: at worst slow
	Waiting  State = "waiting"  // it is blocked in a call
	Busy     State = "busy"     // it is computing, and has too many goroutines to answer in time
	Frozen   State = "frozen"   // it does not answer, and is not known to be dead
	Dead     State = "dead"     // it has failed
	Finished State = "finished" // it has left
)

// Report says what every rank is doing, and who waits for whom.
type Report struct {
	Ranks []RankStatus `json:"ranks" msgpack:"ranks"`
	Waits []Wait       `json:"waits,omitempty" msgpack:"waits"` // longest first
	Cycle []int        `json:"cycle,omitempty" msgpack:"cycle"` // each waits for the next; the first is repeated last
}

// RankStatus is one rank's line in a [Report].
type RankStatus struct {
	Rank   int    `json:"rank" msgpack:"rank"`
	Host   string `json:"host" msgpack:"host"`
	PID    int    `json:"pid,omitempty" msgpack:"pid"`
	State  State  `json:"state" msgpack:"state"`
	Detail string `json:"detail,omitempty" msgpack:"detail"`
	Stack  string `json:"stack,omitempty" msgpack:"stack"`
}

// Wait is one blocked collective, or one rank's blocked point-to-point call.
type Wait struct {
	Op         string  `json:"op" msgpack:"op"`
	Site       string  `json:"site,omitempty" msgpack:"site"`
	Collective bool    `json:"collective" msgpack:"collective"`
	Comm       uint64  `json:"comm,omitempty" msgpack:"comm"`
	Seq        uint64  `json:"seq,omitempty" msgpack:"seq"`
	Tag        int     `json:"tag,omitempty" msgpack:"tag"`
	Seconds    float64 `json:"seconds" msgpack:"seconds"`
	Arrived    []int   `json:"arrived" msgpack:"arrived"`
	Missing    []int   `json:"missing" msgpack:"missing"`
}

// Stalled reports whether any rank waits for another.
func (r *Report) Stalled() bool {
	return len(r.Waits) > 0 || slices.ContainsFunc(r.Ranks, func(s RankStatus) bool { return s.State == Joining })
}

// explain fills in the waits and the cycle from the ranks' blocked calls.
func (r *Report) explain(snapshots map[int]*Snapshot, position func(rank int, comm uint64) (uint64, bool)) {
	type collective struct{ comm, seq uint64 }
	seen := map[collective]int{} // its index in r.Waits
	awaits := map[int][]int{}
	for _, rank := range slices.Sorted(maps.Keys(snapshots)) {
		for _, call := range snapshots[rank].Calls {
			i, again := seen[collective{call.Comm, call.Seq}]
			if !call.Collective || !again {
				w := Wait{Op: call.Op, Site: call.Site, Collective: call.Collective, Comm: call.Comm}
				i = len(r.Waits)
				if call.Collective {
					seen[collective{call.Comm, call.Seq}], w.Seq = i, call.Seq
					if call.Seq == 0 {
						w.Comm = 0 // made up
					}
					for _, member := range call.Members {
						if at, known := position(member, call.Comm); member == rank || known && at >= call.Seq {
							w.Arrived = append(w.Arrived, member)
						} else if r.Ranks[member].State != Dead || call.Seq > 0 { // a gather does without the dead
							w.Missing = append(w.Missing, member)
						}
					}
				} else {
					w.Tag, w.Arrived, w.Missing = call.Tag, []int{rank}, call.Awaiting
				}
				r.Waits = append(r.Waits, w)
			}
			w := &r.Waits[i]
			w.Seconds = max(w.Seconds, call.Waited.Seconds())
			// A receive from any of several ranks proves no cycle through one of them.
			if call.Collective || len(w.Missing) == 1 {
				awaits[rank] = append(awaits[rank], w.Missing...)
			}
		}
	}
	slices.SortStableFunc(r.Waits, func(a, b Wait) int { return cmp.Compare(b.Seconds, a.Seconds) })
	r.Cycle = findCycle(awaits)
}

func findCycle(edges map[int][]int) []int {
	var path []int
	visited, onPath := map[int]bool{}, map[int]bool{}
	var visit func(rank int) []int
	visit = func(rank int) []int {
		if onPath[rank] {
			return append(path[slices.Index(path, rank):], rank)
		}
		if visited[rank] {
			return nil
		}
		visited[rank], onPath[rank], path = true, true, append(path, rank)
		for _, next := range edges[rank] {
			if cycle := visit(next); cycle != nil {
				return cycle
			}
		}
		onPath[rank], path = false, path[:len(path)-1]
		return nil
	}
	for _, rank := range slices.Sorted(maps.Keys(edges)) {
		if cycle := visit(rank); cycle != nil {
			return cycle
		}
	}
	return nil
}

var stateText = map[State]string{
	Absent:   "has not joined",
	Joining:  "joined, waiting for the others",
	Running:  "running: alive, and in no rankwire call",
	Waiting:  "waiting",
	Busy:     "busy: computing, with too many goroutines to answer in time",
	Frozen:   "frozen or cut off: not known to be dead, but does not answer",
	Dead:     "dead:",
	Finished: "finished",
}

// String writes the report for people.
func (r *Report) String() string {
	var b strings.Builder
	const mostWaits = 16
	for _, w := range r.Waits[:min(len(r.Waits), mostWaits)] {
		waited := time.Duration(w.Seconds * float64(time.Second)).Round(100 * time.Millisecond)
		if w.Collective {
			if w.Seq > 0 {
				w.Op += fmt.Sprintf(" #%d on communicator %x", w.Seq, w.Comm)
			}
			fmt.Fprintf(&b, "%s%s has waited %v\n  arrived: %s\n  missing: %s\n",
				w.Op, at(w.Site), waited, rankset.Name(w.Arrived), rankset.Name(w.Missing))
		} else {
			awaited := "the network"
			if len(w.Missing) > 0 {
				awaited = rankset.Name(w.Missing)
			}
			if w.Tag >= 0 {
				w.Op += fmt.Sprint(" with tag ", w.Tag)
			}
			fmt.Fprintf(&b, "%s on %s%s has waited %v for %s\n", w.Op, rankset.Name(w.Arrived), at(w.Site), waited, awaited)
		}
	}
	if more := len(r.Waits) - mostWaits; more > 0 {
		fmt.Fprintf(&b, "and %d more calls wait\n", more)
	}
	if r.Cycle != nil {
		var steps []string
		for _, rank := range r.Cycle {
			steps = append(steps, strconv.Itoa(rank))
		}
		fmt.Fprintf(&b, "wait cycle: %s\n", strings.Join(steps, " -> "))
	}
	var lines []string
	ranks := map[string][]int{}
	for _, s := range r.Ranks {
		line := strings.TrimSpace(fmt.Sprintf("on %s: %s %s", cmp.Or(s.Host, "an unknown host"), stateText[s.State], s.Detail))
		if ranks[line] == nil {
			lines = append(lines, line)
		}
		ranks[line] = append(ranks[line], s.Rank)
	}
	for _, line := range lines {
		fmt.Fprintf(&b, "%s %s\n", rankset.Name(ranks[line]), line)
	}
	for _, s := range r.Ranks {
		if s.Stack != "" {
			fmt.Fprintf(&b, "stack of rank %d (process %d on %s):\n  %s\n", s.Rank, s.PID, s.Host, strings.ReplaceAll(s.Stack, "\n", "\n  "))
		}
	}
	return strings.TrimSuffix(b.String(), "\n")
}

func at(site string) string {
	if site == "" {
		return ""
	}
	return " at " + site
}

// programStacks drops the goroutines of rankwire and NATS from a stack dump.
func programStacks(dump string) string {
	const module = "github.com/rankwire/rankwire"
	helpers := []string{"github.com/nats-io/", module + "/internal/", module + "/transport/", module + "/collective.", module + ".", "os/signal."}
	kept := slices.DeleteFunc(strings.Split(strings.TrimSpace(dump), "\n\n"), func(stack string) bool {
		return slices.ContainsFunc(helpers, func(helper string) bool { return strings.Contains(stack, "\ncreated by "+helper) })
	})
	text := strings.Join(kept, "\n\n")
	return text[:min(len(text), maxStack)]
}
