package cpu

import (
	"math"

	"github.com/rankwire/rankwire/examples/pauli/program"
)

// factor returns what a channel multiplies a row with this label by.
func (st *step) factor(label uint32) float64 { return st.Channel.Factors[label&st.slots>>(st.slot&31)] }

// isSource reports whether the step is a Damp that moves part of a row with this label.
func (st *step) isSource(label uint32) bool {
	return st.Kind == program.Damp && label&st.slots == 2<<(st.slot&31)
}

// channel multiplies each hit by the factor that its label selects, and damps.
func (s *shard) channel(st *step) {
	if st.Kind == program.Damp {
		s.index.prepare(s)
	}
	n := len(s.hits)
	s.dropped, s.own, s.marks = sized(s.dropped, n), sized(s.own, n), sized(s.marks, n)
	small := s.dropped[:scale(s, st, st.Channel.Factors)]
	if st.Kind == program.Damp {
		s.damp(st)
	}
	if s.tape != nil {
		s.tape.addScale(s, st)
	}
	for _, i := range small {
		if math.Float64frombits(s.row(i)[coeffWord]) == 0 {
			s.drop(i)
		} else {
			s.touch(i)
		}
	}
}

// What screen can say of a source. Any of the bits says it.
const (
	mayReceive = 0x0000ffff // its receiver may exist
	mustMake   = 0xffff0000 // if not, the new term may outlast the gate or meet another
)

// damp adds the part of each hit with Z on the damped qubit that decays to the
// same term with I there. Those receivers are not hits, so it takes an index of
// all rows to find them.
func (s *shard) damp(st *step) {
	s.sources, s.parents = sized(s.sources, len(s.hits)), sized(s.parents, len(s.hits))
	s.sources = s.sources[:find(s.sources, s.marks, 1)]
	if len(s.sources) == 0 {
		return
	}
	if !st.fate.ready {
		st.fate.foresee(st.rest)
	}
	limit := st.fate.reach * s.limits.Threshold
	if s.ghostBelow > 0 {
		limit = 0
	}
	screen(s, st, limit)
	s.transfer(st, s.parents[:find(s.parents, s.marks, mayReceive)])
	s.makeDecayed(st, s.parents[:find(s.parents, s.marks, mustMake)])
}

// transfer looks for the receivers of the sources at the given positions. It
// clears the marks of those that have one.
func (s *shard) transfer(st *step, positions []uint32) {
	if s.tape == nil {
		positions = positions[:deliver(s, st, positions)]
	}
	for _, k := range positions {
		row := s.row(s.hits[k])
		if receiver, found := s.index.find(s, row, st.change); found {
			s.tape.addTransfer(s, st, s.hits[k], receiver, false)
			s.receive(receiver, product(row, st, s.own[k])*st.sin)
			s.marks[k] = 0
		} else if s.marks[k]&mustMake == 0 {
			s.forgo(st, k)
		}
	}
}

// forgo counts the new term of a source as discarded, in place of making it.
func (s *shard) forgo(st *step, position uint32) {
	lost := st.fate.losses[s.labels[s.hits[position]]>>(st.slot+2)&st.fate.mask]
	size := math.Abs(s.own[position])
	s.discarded.Abs += size * lost.abs
	s.discarded.Squared += size * lost.norm * size * lost.norm
}

// makeDecayed makes the new terms of the sources at the given positions, unless they are zero.
func (s *shard) makeDecayed(st *step, positions []uint32) {
	n := 0
	for _, k := range positions {
		positions[n] = k
		if s.own[k]*st.sin != 0 {
			n++
		}
	}
	if n == 0 {
		return
	}
	s.parents = positions[:n]
	born := s.takeHoles(n)
	spawn(s, st, born)
	for k := 0; k < n && s.tape != nil; k++ {
		s.tape.addTransfer(s, st, s.hits[s.parents[k]], born[k], true)
	}
	s.noteProducts(st, born)
	s.touch(born...)
}

func (s *shard) receive(i uint32, amount float64) {
	coeff := &s.row(i)[coeffWord]
	own := math.Float64frombits(*coeff)
	sum := own + amount
	*coeff = math.Float64bits(sum)
	if math.Abs(sum) > max(s.limits.Threshold, s.limits.Rounding) {
		return
	}
	s.touch(i)
	if math.Abs(sum) <= s.limits.Residue(own) {
		s.discarded.Add(math.Abs(sum))
		*coeff = math.Float64bits(s.ghostOfCancelled(own))
		if *coeff == 0 {
			s.drop(i)
		}
	}
}
