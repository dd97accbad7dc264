// Package circuit holds a circuit as a list of gates. A unitary gate is a product
// of rotations exp(-i·angle·P/2) about Pauli strings P.
//
// Build one with Append (standard gates), Rotate, Unitary, AppendSequence and
// Channel, or read one with package qasm. The gate is the unit that noise
// attaches to and after which the simulator truncates; Group makes one gate of
// several. A circuit drops global phases, and a Sequence keeps them.
package circuit

import (
	"fmt"
	"iter"
	"math"

	"github.com/rankwire/rankwire/examples/pauli/operator"
)

// A Circuit is a sequence of gates. The zero value has no qubits and no gates.
// A method that returns an error leaves the circuit as it was.
type Circuit struct {
	// Params names the parameters that the slopes of its angles refer to.
	Params []string

	gates     []gate
	qubits    []int32 // of all gates
	rotations []rotation
	factors   []operator.Factor // of all rotations
	slopes    map[int][]Slope   // by rotation
	types     []Type
	typeIndex map[typeKey]int32
	plain     map[string]int32 // the types that are only a name
	keepPhase bool

	marks  []uint64 // by qubit: the last check that saw it
	checks uint64
	group  group
}

// A gate and a rotation record where their parts end in the shared lists.
type (
	gate     struct{ typ, qubits, rotations int32 }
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
	return c.Type(i).Name, c.qubits[c.before(i).qubits:c.gates[i].qubits]
}

// Size returns the number of gates, their qubits and their rotations, which is
// in proportion to the circuit's memory.
func (c *Circuit) Size() int { return len(c.gates) + len(c.qubits)/4 + len(c.rotations) }

// Rotations yields the angle and axis of each rotation of gate i, in the order
// in which they act on a state. The slices are the circuit's own.
func (c *Circuit) Rotations(i int) iter.Seq2[float64, []operator.Factor] {
	return c.rotationsIn(int(c.before(i).rotations), int(c.gates[i].rotations))
}

// Slopes returns the derivatives of the angle of gate i's rotation k.
func (c *Circuit) Slopes(i, k int) []Slope { return c.slopes[int(c.before(i).rotations)+k] }

func (c *Circuit) rotationsIn(from, to int) iter.Seq2[float64, []operator.Factor] {
	return func(yield func(float64, []operator.Factor) bool) {
		for r := from; r < to; r++ {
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
	def, err := lookup(name, len(params), len(qubits))
	if err != nil {
		return err
	}
	if err := c.check(name, qubits, params...); err != nil {
		return err
	}
	def.expand(expansion{c, qubits}, params)
	c.endGate(name, qubits)
	return nil
}

func lookup(name string, params, qubits int) (definition, error) {
	def, ok := standard[name]
	switch {
	case !ok:
		return def, fmt.Errorf("unknown gate %q", name)
	case qubits != def.Qubits || params != def.Params:
		return def, fmt.Errorf("gate %s takes %d parameters and %d qubits, not %d and %d",
			name, def.Params, def.Qubits, params, qubits)
	}
	return def, nil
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
		case c.group.open && !c.group.has(q):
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
	if !c.group.open {
		c.endTyped(c.plainType(name), qubits)
	}
}

func (c *Circuit) endTyped(typ int32, qubits []int) {
	for _, q := range qubits {
		c.qubits = append(c.qubits, int32(q))
	}
	c.gates = append(c.gates, gate{typ, int32(len(c.qubits)), int32(len(c.rotations))})
}

// Repeat makes the circuit n copies of itself, one after another.
func (c *Circuit) Repeat(n int) {
	gates, qubits, rotations, factors := len(c.gates), len(c.qubits), len(c.rotations), len(c.factors)
	for k := 1; k < n; k++ {
		for _, g := range c.gates[:gates] {
			c.gates = append(c.gates, gate{g.typ, g.qubits + int32(k*qubits), g.rotations + int32(k*rotations)})
		}
		for i, r := range c.rotations[:rotations] {
			c.rotations = append(c.rotations, rotation{r.angle, r.factors + k*factors})
			if slopes := c.slopes[i]; slopes != nil {
				c.slopes[k*rotations+i] = slopes
			}
		}
		c.qubits = append(c.qubits, c.qubits[:qubits]...)
		c.factors = append(c.factors, c.factors[:factors]...)
	}
}
