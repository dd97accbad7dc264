package program

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rankwire/rankwire/examples/pauli/circuit"
	"github.com/rankwire/rankwire/examples/pauli/noise"
	"github.com/rankwire/rankwire/examples/pauli/operator"
)

// A gateKind is all that a noise rule can tell about a gate.
type gateKind struct {
	name   string
	qubits int
}

// checkNoise refuses channels that do not fit their gates, names that can only
// be typing errors and a model that does nothing: silently leaving noise out
// would give a wrong answer.
func checkNoise(model noise.Model, c *circuit.Circuit) error {
	if len(model) == 0 {
		return nil
	}
	var kinds []gateKind
	seen := make(map[gateKind]bool)
	known := map[string]bool{"all": true, "1q": true, "2q": true, "3q": true, "4q": true, "5q": true}
	for g := range c.Len() {
		name, qubits := c.Gate(g)
		if kind := (gateKind{name, len(qubits)}); !seen[kind] {
			seen[kind], kinds = true, append(kinds, kind)
			known[strings.ToLower(name)], known[fmt.Sprintf("%dq", len(qubits))] = true, true
		}
	}
	used := c.Len() == 0
	for _, rule := range model {
		if err := rule.Channel.Err(); err != nil {
			return fmt.Errorf("noise on %s: %w", strings.Join(rule.Gates, ", "), err)
		}
		for _, name := range rule.Gates {
			if _, standard := circuit.Standard(strings.ToLower(name)); !standard && !known[strings.ToLower(name)] {
				return fmt.Errorf("noise on %.40q: that is not all, a size such as 2q, a standard gate or a gate of the circuit", name)
			}
		}
		for _, kind := range kinds {
			if !rule.Matches(kind.name, kind.qubits) {
				continue
			}
			if _, _, err := rule.Channel.Factors(kind.qubits); err != nil {
				return fmt.Errorf("noise on %s: %w", kind.name, err)
			}
			used = true
		}
	}
	if !used {
		return errors.New("no noise rule names a gate of the circuit; a defined gate hides the gates inside it, unless it is flattened")
	}
	return nil
}

// noise adds the channels that follow a gate.
func (b *builder) noise(name string, qubits []int32) {
	if len(b.model) == 0 {
		return
	}
	kind := gateKind{name, len(qubits)}
	channels, ok := b.channels[kind]
	if !ok {
		for _, rule := range b.model {
			if rule.Matches(name, len(qubits)) {
				channels = append(channels, rule.Channel)
			}
		}
		b.channels[kind] = channels
	}
	for _, channel := range channels {
		width, factors, _ := channel.Factors(len(qubits)) // checkNoise has seen this kind
		for run := qubits; len(run) > 0; run = run[width:] {
			b.channel(run[:width], factors, channel.Damping())
		}
	}
}

func (b *builder) channel(qubits []int32, factors []float64, damping float64) {
	op := Op{Kind: Scale, Channel: &Channel{Factors: factors}}
	for _, q := range qubits {
		// A string has an X bit on q if it anticommutes with Z there, and the reverse.
		z := b.image(b.renumber([]operator.Factor{{Qubit: q, Pauli: operator.Z}}))
		x := b.image(b.renumber([]operator.Factor{{Qubit: q, Pauli: operator.X}}))
		op.Channel.Probes = append(op.Channel.Probes, z.bits, x.bits)
		if damping != 0 {
			op.Kind, op.Axis, op.Sin = Damp, z.bits, damping*z.sign()
			op.angle = op.Sin
		}
	}
	b.Ops = append(b.Ops, op)
}
