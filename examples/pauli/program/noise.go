package program

import (
	"math"
	"slices"

	"github.com/rankwire/rankwire/examples/pauli/noise"
	"github.com/rankwire/rankwire/examples/pauli/operator"
)

// noise adds the channels that follow a gate.
func (b *builder) noise(g int) {
	c := b.compiler
	if c.noise == nil {
		return
	}
	_, qubits := c.circuit.Gate(g)
	_, acting := slices.BinarySearch(c.acting, int32(g))
	var chosen []int32
	for _, p := range c.noise[g] {
		if generators := p.Channel.Generators(); generators != nil {
			b.lindblad(generators)
			continue
		}
		chosen = chosen[:0]
		for _, position := range p.Positions {
			chosen = append(chosen, qubits[position])
		}
		if acting || b.cone.has(int32(g)) {
			b.channel(p.Channel, chosen)
		}
	}
}

func (b *builder) channel(c *noise.Channel, qubits []int32) {
	width, factors, _ := c.Factors(len(qubits)) // the circuit or the matcher has checked that it fits
	for run := range slices.Chunk(qubits, width) {
		op := Op{Kind: Scale, Channel: &Channel{Factors: factors}}
		for _, q := range run {
			// A string has an X bit on q if it anticommutes with Z there, and the reverse.
			z, x := b.probe(operator.Z, q), b.probe(operator.X, q)
			op.Channel.Probes = append(op.Channel.Probes, z.bits, x.bits)
			if c.Damping() != 0 {
				op.Kind, op.Axis, op.Sin = Damp, z.bits, c.Damping()*z.sign()
				op.angle = op.Sin
			}
		}
		b.add(op)
	}
}

// probe returns the image of one factor, which is the identity outside the cone.
func (b *builder) probe(p operator.Pauli, qubit int32) phased {
	return b.image(b.renumber([]operator.Factor{{Qubit: qubit, Pauli: p}}))
}

// lindblad shrinks each string by exp(-2λ) for each generator that it anticommutes with.
func (b *builder) lindblad(generators operator.Sum) {
	for _, g := range generators {
		if factors := b.renumber(g.Factors); len(factors) > 0 {
			b.add(Op{Kind: Scale, Channel: &Channel{Probes: []String{b.image(factors).bits}, Factors: []float64{1, math.Exp(-2 * g.Coeff)}}})
		}
	}
}

// readout turns each factor P of the observable into the mean of what a faulty
// measurement of it reports: (1 − a − b)·P + (b − a)·I, where 0 is read as 1 with
// probability a, and 1 as 0 with probability b.
func (b *builder) readout(observable operator.Sum) {
	if len(b.compiler.opts.Noise) == 0 {
		return
	}
	measured := make(map[operator.Factor]bool)
	for _, t := range observable {
		for _, f := range t.Factors {
			measured[f] = true
		}
	}
	start := len(b.Ops)
	b.Ops = append(b.Ops, Op{Kind: Truncate})
	for _, q := range b.qubits {
		for _, r := range b.compiler.matcher.Readout(int(q)) {
			for _, p := range []operator.Pauli{operator.X, operator.Y, operator.Z} {
				if measured[operator.Factor{Qubit: q, Pauli: p}] {
					b.misread(p, q, r)
				}
			}
		}
	}
	if len(b.Ops) == start+1 {
		b.Ops = b.Ops[:start]
	}
}

func (b *builder) misread(p operator.Pauli, qubit int32, r noise.Readout) {
	own, other := b.probe(p, qubit), b.probe(p%3+1, qubit)
	op := Op{Kind: Scale, Channel: &Channel{Probes: []String{own.bits, other.bits}, Factors: []float64{1, 1, 1 - r.ZeroAsOne - r.OneAsZero, 1}}}
	if r.ZeroAsOne != r.OneAsZero {
		op.Kind, op.Axis, op.Sin = Damp, own.bits, (r.OneAsZero-r.ZeroAsOne)*own.sign()
		op.angle = op.Sin
	}
	b.add(op)
}
