package circuit

import (
	"errors"
	"slices"
)

// A group is the gate that Group is collecting.
type group struct {
	open               bool
	qubits             []int // in ascending order
	rotations, factors int   // where it starts in the circuit's lists
	slopes             int   // the number of rotations with slopes before it
}

func (g *group) has(qubit int) bool {
	_, found := slices.BinarySearch(g.qubits, qubit)
	return found
}

// Group adds everything that body adds as one gate. The body may use only the
// given qubits, and may not open another group.
func (c *Circuit) Group(name string, qubits []int, body func() error) error {
	return c.GroupAs(Type{Name: name}, qubits, body)
}

// GroupAs is Group for a gate with aliases or named parts.
func (c *Circuit) GroupAs(t Type, qubits []int, body func() error) error {
	if c.group.open {
		return errors.New("groups do not nest")
	}
	if err := c.check(t.Name, qubits); err != nil {
		return err
	}
	c.group = group{true, append(c.group.qubits[:0], qubits...), len(c.rotations), len(c.factors), len(c.slopes)}
	slices.Sort(c.group.qubits)
	err := body()
	c.group.open = false
	if err != nil {
		c.emptyGroup()
		return err
	}
	t.Kind = Unitary
	c.endTyped(c.intern(t), qubits)
	return nil
}

func (c *Circuit) emptyGroup() {
	for r := c.group.rotations; r < len(c.rotations) && len(c.slopes) > c.group.slopes; r++ {
		delete(c.slopes, r)
	}
	c.rotations, c.factors = c.rotations[:c.group.rotations], c.factors[:c.group.factors]
}

// longGroup is the number of rotations above which Condense acts.
const longGroup = 4096

// Condense multiplies out what an open group on one or two qubits holds so far,
// if that is thousands of rotations. At most 15 take their place. A group that
// depends on a parameter stays as it is.
func (c *Circuit) Condense() {
	g := &c.group
	if !g.open || len(g.qubits) > 2 || len(c.rotations)-g.rotations <= longGroup || len(c.slopes) > g.slopes {
		return
	}
	product := identity(len(g.qubits))
	for angle, axis := range c.rotationsIn(g.rotations, len(c.rotations)) {
		product.rotate(angle, axis, g.qubits)
	}
	c.emptyGroup()
	expansion{c, g.qubits}.unitary(product)
}
