package program

import (
	"slices"

	"github.com/rankwire/rankwire/examples/pauli/circuit"
	"github.com/rankwire/rankwire/examples/pauli/operator"
)

// A cone is the part of a circuit that an observable can reach going backwards.
type cone struct {
	gates  []bool  // by gate
	qubits []int32 // in ascending order
	index  []int32 // the inverse of qubits
}

func lightCone(c *circuit.Circuit, observable operator.Sum) cone {
	reached := make([]bool, c.Qubits())
	for _, t := range observable {
		for _, f := range t.Factors {
			reached[f.Qubit] = reached[f.Qubit] || f.Pauli != operator.I
		}
	}
	k := cone{gates: make([]bool, c.Len()), index: make([]int32, c.Qubits())}
	for g := c.Len() - 1; g >= 0; g-- {
		if _, qubits := c.Gate(g); slices.ContainsFunc(qubits, func(q int32) bool { return reached[q] }) {
			k.gates[g] = true
			for _, q := range qubits {
				reached[q] = true
			}
		}
	}
	for q, in := range reached {
		if in {
			k.index[q] = int32(len(k.qubits))
			k.qubits = append(k.qubits, int32(q))
		}
	}
	return k
}

// dropIdle removes the operations that meet no bit that a term can have by then.
// This cone is narrower than the circuit's, since it knows that equal factors commute.
func (p *Program) dropIdle() {
	reached := make(String, 2*p.Words)
	reach := func(s String) {
		for w, v := range s {
			reached[w] |= v
		}
	}
	meets := func(s String) bool { return s.Crossings(reached)+reached.Crossings(s) > 0 }
	for i := range p.Start.Len() {
		reach(p.Start.Key(i))
	}
	ops := p.Ops[:0]
	for _, op := range p.Ops {
		if op.Kind == Rotate && !meets(op.Axis) || op.Channel != nil && !slices.ContainsFunc(op.Channel.Probes, meets) {
			continue
		}
		reach(op.Axis)
		ops = append(ops, op)
	}
	p.Ops = ops
}
