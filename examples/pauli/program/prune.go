package program

import (
	"github.com/rankwire/rankwire/examples/pauli/operator"
)

// addPruning inserts the Prune operations.
//
// A string that anticommutes with a stabilizer of the initial state has
// expectation value 0. If that stabilizer also commutes with the axes of all
// remaining operations, the same holds for everything the string turns into.
// Going through the operations from last to first, each axis costs the group of
// such stabilizers at most one generator, which can prune right after that axis.
//
// For an overlap, the strings that commute with the whole other operator take the
// stabilizers' place. Nothing is pruned before the last of the Steps.
func (p *Program) addPruning() {
	group, first := p.stabilizers(), 0
	if len(p.Steps) > 0 {
		first = p.Steps[len(p.Steps)-1].Ops
	}
	var after []int // the operations that a Prune follows, from last to first
	var axes []String
	for i := len(p.Ops) - 1; i >= first; i-- {
		if !p.Ops[i].Branches() {
			continue
		}
		if lost := group.commuteWith(p.Ops[i].Axis); lost != nil {
			after, axes = append(after, i), append(axes, lost)
		}
	}
	end := len(p.Ops)
	p.Ops = append(p.Ops, make([]Op, len(after))...)
	for k, i := range after {
		shift := len(after) - k
		copy(p.Ops[i+1+shift:], p.Ops[i+1:end])
		p.Ops[i+shift], end = Op{Kind: Prune, Axis: axes[k]}, i+1
	}
	if len(p.Steps) > 0 {
		return
	}
	start := Terms{Words: p.Words}
	for i, c := range p.Start.Coeffs {
		if group.firstAnticommuting(p.Start.Key(i)) < 0 {
			start.Append(p.Start.Key(i), c)
		}
	}
	p.Start = start
}

// stabilizers holds generators both as strings and transposed, so that testing
// an axis against all of them costs in proportion to its weight.
type stabilizers struct {
	generators []String // nil when gone
	columns    []String // by bit of an axis: the generators that it anticommutes with
	hits       String   // the result of the last test
}

// stabilizerOf returns the matrix of which a state is an eigenstate, or I.
func stabilizerOf(b operator.Bloch) operator.Pauli {
	for _, pauli := range []operator.Pauli{operator.X, operator.Y, operator.Z} {
		if b.Expect(pauli%3+1) == 0 && b.Expect((pauli+1)%3+1) == 0 {
			return pauli
		}
	}
	return operator.I
}

func (p *Program) stabilizers() *stabilizers {
	var factors []operator.Factor
	for q, b := range p.state {
		if p.overlap != nil {
			factors = append(factors, operator.X.On(q), operator.Z.On(q))
		} else if pauli := stabilizerOf(b); pauli != operator.I {
			factors = append(factors, pauli.On(q))
		}
	}
	s := &stabilizers{columns: make([]String, 128*p.Words), hits: make(String, (len(factors)+63)/64)}
	for g, f := range factors {
		generator := make(String, 2*p.Words)
		generator.flip(int(f.Qubit), f.Pauli)
		s.generators = append(s.generators, generator)
		for bit := range generator.Bits {
			column := make(String, len(s.hits))
			column[g/64] = 1 << (g % 64)
			s.columns[s.opposite(bit)] = column
		}
	}
	for i := 0; p.overlap != nil && i < p.overlap.Len(); i++ {
		s.commuteWith(p.overlap.Key(i))
	}
	return s
}

// opposite maps a qubit's X bit to its Z bit and back.
func (s *stabilizers) opposite(bit int) int { return (bit + len(s.columns)/2) % len(s.columns) }

func (s *stabilizers) firstAnticommuting(axis String) int {
	clear(s.hits)
	for bit := range axis.Bits {
		s.hits.Xor(s.columns[bit])
	}
	for g := range s.hits.Bits {
		return g
	}
	return -1
}

// commuteWith shrinks the group to the part that commutes with axis, and returns
// the generator that it lost, or nil.
func (s *stabilizers) commuteWith(axis String) String {
	first := s.firstAnticommuting(axis)
	if first < 0 {
		return nil
	}
	lost := s.generators[first]
	s.generators[first] = nil
	for g := range s.hits.Bits {
		if g != first {
			s.generators[g].Xor(lost)
		}
	}
	for bit := range lost.Bits {
		s.columns[s.opposite(bit)].Xor(s.hits)
	}
	return lost
}
