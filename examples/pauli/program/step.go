package program

import (
	"math/rand/v2"
	"slices"

	"github.com/rankwire/rankwire/examples/pauli/operator"
)

// A Step is a place in a program at which the sum is the observable, evolved
// through the end of the circuit only. The Clifford gates before that part are
// already folded into the strings, so a Step keeps what it takes to undo them.
type Step struct {
	Ops int // how many operations come before it

	overlap *termSet
	frame   *frame
	state   []operator.Bloch

	// filter is a linear hash, with a column for each bit of a string, that is zero
	// on the strings that commute with the state's stabilizers. Few strings do.
	filter []uint64
}

// step adds a Step before the gate that comes next.
func (b *builder) step() {
	s := Step{overlap: b.overlapInFrame(), state: b.state}
	if s.overlap != nil {
		b.strings += s.overlap.Len()
	} else {
		s.frame, s.filter = b.frame.clone(), make([]uint64, 128*b.Words)
		b.strings += 4*len(b.state) + 64
		random := rand.NewPCG(5, 6)
		for q, state := range b.state {
			column := random.Uint64()
			for bit := range b.frame.image(b.frame.scratch, []operator.Factor{stabilizerOf(state).On(q)}).bits.Bits {
				s.filter[(bit+64*b.Words)%len(s.filter)] ^= column
			}
		}
	}
	b.Steps = append(b.Steps, s)
	b.add(Op{Kind: stepEnd})
}

// placeSteps replaces the marks among the reversed operations by their positions.
func (p *Program) placeSteps() {
	slices.Reverse(p.Steps)
	ops, steps := p.Ops[:0], p.Steps
	for _, op := range p.Ops {
		if op.Kind == stepEnd {
			steps[0].Ops, steps = len(ops), steps[1:]
		} else {
			ops = append(ops, op)
		}
	}
	p.Ops = ops
}

// Expect returns what a string of the sum adds to the step's value, for a
// coefficient of 1.
func (s *Step) Expect(key String) float64 {
	if s.overlap != nil {
		return s.overlap.coeff(key)
	}
	var hash uint64
	for bit := range key.Bits {
		hash ^= s.filter[bit]
	}
	if hash != 0 {
		return 0
	}
	value := 1.0
	var factors []operator.Factor
	for q, images := range s.frame.images {
		var p operator.Pauli
		if key.Anticommutes(images[1].bits) {
			p |= operator.X
		}
		if key.Anticommutes(images[0].bits) {
			p |= operator.Z
		}
		if p != operator.I {
			value *= s.state[q].Expect(p)
			factors = append(factors, p.On(q))
		}
	}
	return value * s.frame.image(make(String, len(key)), factors).sign()
}

func (f *frame) clone() *frame {
	images := slices.Clone(f.images)
	for q := range images {
		for k := range 2 {
			images[q][k].bits = slices.Clone(images[q][k].bits)
		}
	}
	return &frame{images: images}
}
