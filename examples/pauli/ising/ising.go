// Package ising builds the kicked Ising circuit on IBM's 127-qubit heavy-hex
// lattice, from Kim et al., Nature 618, 500 (2023).
package ising

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/examples/pauli/circuit"
)

// Qubits is the size of the lattice.
const Qubits = 127

// StepGates is the number of gates in one step.
const StepGates = Qubits + 144

// MaxSteps bounds Model.Steps.
const MaxSteps = 10_000

// A Model gives the circuit's parameters. One step is rx(Kick) on every qubit in
// order, then rzz(Bond) on every edge in order. The experiment has Bond = -π/2.
type Model struct {
	Steps      int
	Kick, Bond float64
	FinalKick  bool // end with one more layer of rx

	// Params lists which of "kick" and "bond" are parameters of the circuit.
	Params []string
}

// Edges returns the 144 edges, sorted. Qubits are numbered along seven chains,
// each followed by the four qubits that join it to the next.
func Edges() (edges [][2]int) {
	for chain := range 7 {
		// Chains are 15 columns wide and 19 numbers apart, but the first lacks its
		// last column and the last its first.
		column0 := func(chain int) int { return 19*chain - min(chain, 1) - chain/6 }
		first, last := column0(chain)+chain/6, column0(chain)+13+min(chain, 1)
		for q := first; q < last; q++ {
			edges = append(edges, [2]int{q, q + 1})
		}
		for k := 0; k < 4 && chain < 6; k++ {
			link, column := last+1+k, 4*k+2*(chain%2)
			edges = append(edges, [2]int{column0(chain) + column, link}, [2]int{link, column0(chain+1) + column})
		}
	}
	slices.SortFunc(edges, func(a, b [2]int) int { return cmp.Or(a[0]-b[0], a[1]-b[1]) })
	return edges
}

// Circuit returns the model's circuit.
func (m Model) Circuit() (*circuit.Circuit, error) {
	if m.Steps < 0 || m.Steps > MaxSteps {
		return nil, fmt.Errorf("a kicked Ising circuit has 0 to %d steps, not %d", MaxSteps, m.Steps)
	}
	c := circuit.New(Qubits)
	c.Params = m.Params
	add := func(gate string, qubits []int, name string, value float64) error {
		param := slices.Index(m.Params, name)
		if param < 0 {
			return c.Append(gate, qubits, value)
		}
		s, err := circuit.Expand(gate, qubits, circuit.Angle{Value: value, Slopes: []circuit.Slope{{Param: param, Rate: 1}}})
		if err != nil {
			return err
		}
		return c.AppendSequence(gate, qubits, s)
	}
	edges := Edges()
	for step := range m.Steps + 1 {
		for q := 0; q < Qubits && (step < m.Steps || m.FinalKick); q++ {
			if err := add("rx", []int{q}, "kick", m.Kick); err != nil {
				return nil, err
			}
		}
		for e := 0; e < len(edges) && step < m.Steps; e++ {
			if err := add("rzz", edges[e][:], "bond", m.Bond); err != nil {
				return nil, err
			}
		}
	}
	return c, nil
}
