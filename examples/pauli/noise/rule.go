package noise

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Rule attaches a channel to gates.
type Rule struct {
	// Gates holds gate names, "all", or sizes such as "1q" and "2q". Case is
	// ignored. "readout" stands alone, with a channel from ReadoutError.
	Gates   []string
	Channel Channel

	// Qubits, unless empty, limits the rule to those qubits. A channel on single
	// qubits acts on those of a gate that are listed; a joint one needs all listed.
	Qubits []Range

	// Edges, unless empty, limits the rule to gates on exactly those qubits, and
	// gives the order of a label's letters. A pair also matches in reverse, unless
	// the model has the reversed pair for that gate too.
	Edges [][]int

	// Uses selects among the gates that the rest of the rule matches.
	Uses Slice
}

// A Range holds the qubits from First to Last, both included.
type Range struct{ First, Last int }

// A Slice selects Start, Start+Step and so on below Stop, counting from 0.
// A Stop of 0 is no limit, and a Step of 0 is 1.
type Slice struct{ Start, Stop, Step int }

func (s Slice) has(n int) bool {
	return n >= s.Start && (s.Stop == 0 || n < s.Stop) && (n-s.Start)%max(s.Step, 1) == 0
}

// A Model is a list of rules. The empty model has no noise.
type Model []Rule

// Matches reports whether Gates holds a gate's name or size.
func (r Rule) Matches(name string, qubits int) bool {
	return r.names(name) || r.names("all") || r.names(strconv.Itoa(qubits)+"q")
}

func (r Rule) names(name string) bool {
	return slices.ContainsFunc(r.Gates, func(kind string) bool { return strings.EqualFold(kind, name) })
}

func (r Rule) covers(qubit int) bool {
	return len(r.Qubits) == 0 || slices.ContainsFunc(r.Qubits, func(s Range) bool { return s.First <= qubit && qubit <= s.Last })
}

func isReadout(name string) bool { return strings.EqualFold(name, "readout") }

func (r Rule) check() error {
	readout := slices.ContainsFunc(r.Gates, isReadout)
	switch {
	case len(r.Qubits) > 0 && len(r.Edges) > 0:
		return errors.New("a rule takes qubits or edges, not both")
	case readout != (r.Channel.readout != nil), readout && (len(r.Gates) > 1 || len(r.Edges) > 0 || r.Uses != Slice{}):
		return errors.New("readout error has a rule of its own, such as \"readout on 3: 0.01\"")
	}
	return r.Channel.Err()
}

// String returns what stands before the rule's colon.
func (r Rule) String() string {
	text := strings.Join(r.Gates, ", ")
	if r.Uses != (Slice{}) {
		text += fmt.Sprintf("[from use %d]", r.Uses.Start)
	}
	if len(r.Qubits)+len(r.Edges) > 0 {
		text += " on"
	}
	for _, s := range r.Qubits {
		text += " " + strconv.Itoa(s.First)
		if s.Last != s.First {
			text += "-" + strconv.Itoa(s.Last)
		}
	}
	for _, edge := range r.Edges {
		text += " " + strings.NewReplacer("[", "(", "]", ")", " ", ",").Replace(fmt.Sprint(edge))
	}
	return text
}
