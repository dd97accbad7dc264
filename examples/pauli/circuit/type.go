package circuit

import (
	"errors"

	"github.com/rankwire/rankwire/examples/pauli/noise"
)

// Kind says what sort of thing a gate of a circuit is.
type Kind uint8

const (
	// Unitary is a product of rotations.
	Unitary Kind = iota

	// Channel is a noise process of the circuit's own, such as a reset.
	Channel

	// Marker does nothing. It is a place that a noise rule can name: a barrier, a
	// delay, or the end of a defined gate whose parts are gates of their own.
	Marker
)

// A Type is what gates of the same name have in common.
type Type struct {
	Name string
	Kind Kind

	// Aliases are further names by which a noise rule finds the gate.
	Aliases []string

	// Parts names the gates inside a group, which noise rules do not reach.
	Parts []string

	// Channel is the action of a gate of that kind.
	Channel noise.Channel
}

type typeKey struct {
	name  string
	kind  Kind
	group bool
}

// Type returns the type of gate i, which is the circuit's own.
func (c *Circuit) Type(i int) *Type { return &c.types[c.gates[i].typ] }

func (c *Circuit) intern(t Type) int32 {
	key := typeKey{t.Name, t.Kind, t.Parts != nil}
	index, ok := c.typeIndex[key]
	if ok && (t.Kind != Channel || t.Channel.Equal(c.types[index].Channel)) {
		return index
	}
	if c.typeIndex == nil {
		c.typeIndex = make(map[typeKey]int32)
	}
	c.typeIndex[key] = int32(len(c.types))
	c.types = append(c.types, t)
	return int32(len(c.types) - 1)
}

// plainType is a faster intern for the gates that most of a circuit is made of.
func (c *Circuit) plainType(name string) int32 {
	index, ok := c.plain[name]
	if !ok {
		if c.plain == nil {
			c.plain = make(map[string]int32)
		}
		index = c.intern(Type{Name: name})
		c.plain[name] = index
	}
	return index
}

// Channel adds a noise process as a gate.
func (c *Circuit) Channel(name string, channel noise.Channel, qubits ...int) error {
	if err := channel.Fits(len(qubits)); err != nil {
		return err
	}
	return c.addOutsideGroup(Type{Name: name, Kind: Channel, Channel: channel}, qubits)
}

// Reset puts a qubit in |0⟩, whatever its state.
func (c *Circuit) Reset(qubit int) error { return c.Channel("reset", reset, qubit) }

// Measure measures a qubit in the Z basis and forgets the outcome.
func (c *Circuit) Measure(qubit int) error { return c.Channel("measure", measure, qubit) }

var reset, measure = noise.AmplitudeDamping(1), noise.Dephasing(.5)

// IsReset reports whether the gate is one that Reset adds.
func (t *Type) IsReset() bool { return t.Kind == Channel && t.Channel.Equal(reset) }

// Mark adds a gate of kind Marker.
func (c *Circuit) Mark(name string, aliases []string, qubits []int) error {
	return c.addOutsideGroup(Type{Name: name, Kind: Marker, Aliases: aliases}, qubits)
}

func (c *Circuit) addOutsideGroup(t Type, qubits []int) error {
	if c.group.open {
		return errors.New("a group holds only unitary gates")
	}
	if err := c.check(t.Name, qubits); err != nil {
		return err
	}
	c.endTyped(c.intern(t), qubits)
	return nil
}
