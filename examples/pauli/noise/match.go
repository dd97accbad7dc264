package noise

import (
	"fmt"
	"slices"
)

// A Gate is what a rule can tell about one gate of a circuit.
type Gate struct {
	Name    string
	Aliases []string
	Parts   []string // the gates inside it, which get no noise of their own
	Qubits  []int32

	// ByName hides it from "all" and from sizes: it is a barrier, say, or a reset.
	ByName bool
}

func (g Gate) matches(r *Rule) bool {
	return r.names(g.Name) || slices.ContainsFunc(g.Aliases, r.names) || !g.ByName && r.Matches(g.Name, len(g.Qubits))
}

// A Placement is a channel on some of a gate's qubits.
type Placement struct {
	Channel   *Channel
	Positions []int // among the gate's qubits

	rule int
}

// A Matcher finds the channels for the gates of one circuit, and keeps track of
// the rules that found none: leaving noise out in silence gives a wrong answer.
type Matcher struct {
	model   Model
	qubits  int
	local   bool  // some rule names qubits
	sliced  bool  // some rule selects uses
	matched []int // by rule: gates so far
	used    []bool
	cache   map[gateKey][]Placement
}

type gateKey struct {
	name            string
	byName, isGroup bool
	size            int
	qubits          [MaxWidth]int32
}

// NewMatcher checks a model for a circuit with the given number of qubits.
func NewMatcher(model Model, qubits int) (*Matcher, error) {
	m := &Matcher{model: model, qubits: qubits, matched: make([]int, len(model)), used: make([]bool, len(model)), cache: map[gateKey][]Placement{}}
	for _, rule := range model {
		err := rule.check()
		for _, generator := range rule.Channel.generators {
			if err == nil {
				err = generator.Check(qubits)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("noise on %.80s: %w", rule, err)
		}
		m.local = m.local || len(rule.Qubits)+len(rule.Edges) > 0
		m.sliced = m.sliced || rule.Uses != Slice{}
	}
	return m, nil
}

// After returns the channels that follow the circuit's next gate, in a list that
// the caller must not change.
func (m *Matcher) After(g Gate) ([]Placement, error) {
	key := gateKey{name: g.Name, byName: g.ByName, isGroup: g.Parts != nil, size: len(g.Qubits)}
	if m.local {
		copy(key.qubits[:], g.Qubits)
	}
	all, cached := m.cache[key]
	if !cached {
		var err error
		if all, err = m.place(g); err != nil {
			return nil, err
		}
		if !m.local || len(g.Qubits) <= MaxWidth {
			m.cache[key] = all
		}
	}
	var selected []Placement
	for _, p := range all {
		if m.model[p.rule].Uses.has(m.matched[p.rule]) {
			m.used[p.rule] = true
			if m.sliced {
				selected = append(selected, p)
			}
		}
		m.matched[p.rule]++
	}
	if m.sliced {
		return selected, nil
	}
	return all, nil
}

func (m *Matcher) place(g Gate) (placements []Placement, err error) {
	var matching []int
	directed := false
	for i := range m.model {
		if rule := &m.model[i]; rule.Channel.readout == nil && g.matches(rule) {
			matching = append(matching, i)
			directed = directed || rule.hasEdge(g.Qubits) && m.listsReverse(g)
		}
	}
	if len(matching) == 0 {
		return nil, m.checkParts(g)
	}
	for _, i := range matching {
		rule := &m.model[i]
		positions, ok := rule.positions(g.Qubits, directed)
		if !ok {
			continue
		}
		if err := rule.Channel.Fits(len(positions)); err != nil {
			return nil, fmt.Errorf("noise on %s: %w", g.Name, err)
		}
		placements = append(placements, Placement{&rule.Channel, positions, i})
	}
	return placements, nil
}

// listsReverse reports whether a rule for g has its pair in reverse.
func (m *Matcher) listsReverse(g Gate) bool {
	return len(g.Qubits) == 2 && slices.ContainsFunc(m.model, func(other Rule) bool {
		return other.hasEdge([]int32{g.Qubits[1], g.Qubits[0]}) && g.matches(&other)
	})
}

func (r Rule) hasEdge(qubits []int32) bool {
	return slices.ContainsFunc(r.Edges, func(edge []int) bool {
		return slices.EqualFunc(edge, qubits, func(a int, b int32) bool { return a == int(b) })
	})
}

// positions returns which of a gate's qubits the rule acts on, if it acts at all.
func (r Rule) positions(qubits []int32, directed bool) (positions []int, ok bool) {
	if len(r.Edges) > 0 && !r.hasEdge(qubits) {
		return []int{1, 0}, !directed && len(qubits) == 2 && r.hasEdge([]int32{qubits[1], qubits[0]})
	}
	for i, q := range qubits {
		if r.covers(int(q)) {
			positions = append(positions, i)
		}
	}
	return positions, len(positions) == len(qubits) || len(positions) > 0 && r.Channel.width == 1
}

// checkParts refuses a group that no rule matches while one names a gate inside
// it. Only the user knows whether the hardware runs it whole.
func (m *Matcher) checkParts(g Gate) error {
	for _, rule := range m.model {
		if i := slices.IndexFunc(g.Parts, rule.names); i >= 0 {
			return fmt.Errorf("noise on %.80s: the definition of %s holds %s; to take %[2]s as one gate, give it a rule such as \"%[2]s: none\", and to reach inside it, flatten the circuit (--flatten)",
				rule, g.Name, g.Parts[i])
		}
	}
	return nil
}

// Readout returns the errors that the final measurement of a qubit goes through.
func (m *Matcher) Readout(qubit int) (list []Readout) {
	for _, rule := range m.model {
		if rule.Channel.readout != nil && rule.covers(qubit) {
			list = append(list, *rule.Channel.readout)
		}
	}
	return list
}

// Unused returns an error if a rule has matched none of the gates so far.
func (m *Matcher) Unused() error {
	for i, rule := range m.model {
		used := m.used[i]
		if rule.Channel.readout != nil {
			used = len(rule.Qubits) == 0 || slices.ContainsFunc(rule.Qubits, func(s Range) bool { return s.First < m.qubits })
		}
		if !used {
			return fmt.Errorf("the noise rule for %.80q matches nothing in the circuit; correct it, or allow such rules (--allow-unused-noise)", rule)
		}
	}
	return nil
}
