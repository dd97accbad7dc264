package program

import (
	"slices"

	"github.com/rankwire/rankwire/examples/pauli/operator"
)

// addPruning inserts the Prune operations.
//
// A string that anticommutes with a stabilizer of the initial state has
// expectation value 0. If that stabilizer also commutes with the axes of all
// remaining operations, the same holds for everything the string turns into.
// Going through the operations from last to first, each axis costs the group of
// such stabilizers at most one generator, which can prune right after that axis.
func (p *Program) addPruning() {
	group := newStabilizers(p)
	ops := make([]Op, 0, len(p.Ops)+len(p.state))
	for _, op := range slices.Backward(p.Ops) {
		if op.Branches() {
			if lost := group.commuteWith(op.Axis); lost != nil {
				ops = append(ops, Op{Kind: Prune, Axis: lost})
			}
		}
		ops = append(ops, op)
	}
	slices.Reverse(ops)
	p.Ops = ops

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
	generators []String // by the qubit that each began on; nil when gone
	columns    []String // by bit of an axis: the generators that it anticommutes with
	hits       String   // the result of the last test
}

func newStabilizers(p *Program) *stabilizers {
	s := &stabilizers{generators: make([]String, len(p.state)), columns: make([]String, 128*p.Words), hits: make(String, p.Words)}
	for q, b := range p.state {
		for _, pauli := range []operator.Pauli{operator.X, operator.Y, operator.Z} {
			if b.Expect(pauli%3+1) != 0 || b.Expect((pauli+1)%3+1) != 0 {
				continue
			}
			s.generators[q] = make(String, 2*p.Words)
			s.generators[q].flip(q, pauli)
			for bit := range s.generators[q].Bits {
				column := make(String, p.Words)
				column[q/64] = 1 << (q % 64)
				s.columns[s.opposite(bit)] = column
			}
			break
		}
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
