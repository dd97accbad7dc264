// Package circuit holds a unitary circuit as a list of gates, each of which is
// a product of rotations exp(-i·angle·P/2) about Pauli strings P.
//
// Build one with Append (the gates of Qiskit's qelib1.inc), Rotate and Unitary,
// or read one with package qasm. The gate is the unit that noise attaches to
// and after which the simulator truncates; Group makes one gate of several.
// Global phases are dropped.
package circuit

import (
	"errors"
	"fmt"
	"iter"
	"math"

	"github.com/rankwire/rankwire/examples/pauli/operator"
)

// A Circuit is a sequence of gates. The zero value has no qubits and no gates.
// A method that returns an error leaves the circuit as it was.
type Circuit struct {
	gates     []gate
	qubits    []int32 // of all gates
	rotations []rotation
	factors   []operator.Factor // of all rotations
	names     []string
	nameIndex map[string]int32

	marks   []uint64 // by qubit: the last check that saw it
	checks  uint64
	members map[int]bool // the qubits of the open group, or nil
}

// A gate and a rotation record where their parts end in the shared lists.
type (
	gate     struct{ name, qubits, rotations int32 }
	rotation struct {
		angle   float64
		factors int
	}
)

// New returns an empty circuit on the given number of qubits.
func New(qubits int) *Circuit {
	c := new(Circuit)
	c.AddQubits(qubits)
	return c
}

// AddQubits widens the circuit by n qubits.
func (c *Circuit) AddQubits(n int) { c.marks = append(c.marks, make([]uint64, n)...) }

// Qubits returns the number of qubits.
func (c *Circuit) Qubits() int { return len(c.marks) }

// Len returns the number of gates.
func (c *Circuit) Len() int { return len(c.gates) }

// Gate returns the name and the qubits of gate i. The slice is the circuit's own.
func (c *Circuit) Gate(i int) (name string, qubits []int32) {
	return c.names[c.gates[i].name], c.qubits[c.before(i).qubits:c.gates[i].qubits]
}

// Rotations yields the angle and axis of each rotation of gate i, in the order
// in which they act on a state. The slices are the circuit's own.
func (c *Circuit) Rotations(i int) iter.Seq2[float64, []operator.Factor] {
	return func(yield func(float64, []operator.Factor) bool) {
		for r := c.before(i).rotations; r < c.gates[i].rotations; r++ {
			start := 0
			if r > 0 {
				start = c.rotations[r-1].factors
			}
			if !yield(c.rotations[r].angle, c.factors[start:c.rotations[r].factors]) {
				return
			}
		}
	}
}

func (c *Circuit) before(i int) gate {
	if i == 0 {
		return gate{}
	}
	return c.gates[i-1]
}

// Append adds a standard gate, such as Append("rx", []int{3}, math.Pi/4).
func (c *Circuit) Append(name string, qubits []int, params ...float64) error {
	def, ok := standard[name]
	switch {
	case !ok:
		return fmt.Errorf("unknown gate %q", name)
	case len(qubits) != def.Qubits || len(params) != def.Params:
		return fmt.Errorf("gate %s takes %d parameters and %d qubits, not %d and %d",
			name, def.Params, def.Qubits, len(params), len(qubits))
	}
	if err := c.check(name, qubits, params...); err != nil {
		return err
	}
	def.expand(expansion{c, qubits}, params)
	c.endGate(name, qubits)
	return nil
}

// Rotate adds exp(-i·angle·P/2) for the product P of the factors, as a gate
// named "rotation".
func (c *Circuit) Rotate(angle float64, axis ...operator.Factor) error {
	var qubits []int
	for _, f := range axis {
		if f.Pauli == operator.I || f.Pauli > operator.Y {
			return fmt.Errorf("the rotation's factor on qubit %d is not X, Y or Z", f.Qubit)
		}
		qubits = append(qubits, int(f.Qubit))
	}
	if err := c.check("rotation", qubits, angle); err != nil {
		return err
	}
	c.factors = append(c.factors, axis...)
	c.endRotation(angle)
	c.endGate("rotation", qubits)
	return nil
}

// Group adds everything that body adds as one gate. The body may use only the
// given qubits, and may not open another group.
func (c *Circuit) Group(name string, qubits []int, body func() error) error {
	if c.members != nil {
		return errors.New("groups do not nest")
	}
	if err := c.check(name, qubits); err != nil {
		return err
	}
	rotations, factors := len(c.rotations), len(c.factors)
	c.members = make(map[int]bool, len(qubits))
	for _, q := range qubits {
		c.members[q] = true
	}
	err := body()
	c.members = nil
	if err != nil {
		c.rotations, c.factors = c.rotations[:rotations], c.factors[:factors]
		return err
	}
	c.endGate(name, qubits)
	return nil
}

// maxAngle keeps sums of a gate's parameters finite.
const maxAngle = 1e300

func (c *Circuit) check(name string, qubits []int, params ...float64) error {
	c.checks++
	for _, q := range qubits {
		switch {
		case q < 0 || q >= len(c.marks):
			return fmt.Errorf("gate %s: qubit %d is outside the circuit's %d qubits", name, q, len(c.marks))
		case c.marks[q] == c.checks:
			return fmt.Errorf("gate %s uses qubit %d twice", name, q)
		case c.members != nil && !c.members[q]:
			return fmt.Errorf("gate %s: qubit %d is outside its group", name, q)
		}
		c.marks[q] = c.checks
	}
	for _, p := range params {
		if !(math.Abs(p) <= maxAngle) {
			return fmt.Errorf("gate %s: parameter %v is not a usable angle", name, p)
		}
	}
	return nil
}

func (c *Circuit) endRotation(angle float64) {
	c.rotations = append(c.rotations, rotation{angle, len(c.factors)})
}

func (c *Circuit) endGate(name string, qubits []int) {
	if c.members != nil {
		return
	}
	index, ok := c.nameIndex[name]
	if !ok {
		if c.nameIndex == nil {
			c.nameIndex = make(map[string]int32)
		}
		index = int32(len(c.names))
		c.names, c.nameIndex[name] = append(c.names, name), index
	}
	for _, q := range qubits {
		c.qubits = append(c.qubits, int32(q))
	}
	c.gates = append(c.gates, gate{index, int32(len(c.qubits)), int32(len(c.rotations))})
}
