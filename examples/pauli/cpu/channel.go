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

// scale multiplies rows by the factors that their labels select.
func (s *shard) scale(st *step, rows []uint32) {
	if st.uniform {
		s.noteScaled(st, rows, s.scaleBy(rows, st.Channel.Factors[1]))
		return
	}
	s.small = sized(s.small, len(rows))
	coeffs, labels, small, n := s.coeffs, s.labels, s.small, 0
	for _, i := range rows {
		coeffs[i] *= st.factor(labels[i])
		small[n] = i
		n += count(math.Abs(coeffs[i]) <= s.limits.Threshold)
	}
	s.noteScaled(st, rows, small[:n])
}

// scaleBy multiplies rows by one factor, and leaves their old coefficients in own.
// It returns those that are then at or below the threshold.
func (s *shard) scaleBy(rows []uint32, factor float64) []uint32 {
	s.own, s.small = sized(s.own, len(rows)), sized(s.small, len(rows))
	return s.small[:scale(s, rows, factor, s.limits.Threshold)]
}

// noteScaled accounts for rows that a channel has scaled, of which some are now small.
func (s *shard) noteScaled(st *step, rows, small []uint32) {
	s.tape.addScale(s, st, rows)
	s.touch(small...)
	for _, i := range small {
		if s.coeffs[i] == 0 {
			s.drop(i)
		}
	}
}

// What screen can say of a source. Any of the bits says it.
const (
	mayReceive = 0x0000ffff // its receiver may exist
	mustMake   = 0xffff0000 // if not, the new term may outlast the gate or meet another
)

// damp scales the rows with a factor on the damped qubit. Those with Z there are
// sources: a part of each decays to the same term with I, its receiver.
func (s *shard) damp(st *step) {
	s.others, s.hits = sized(s.others, len(s.labels)), sized(s.hits, len(s.labels))
	others, sources := findDamped(s.others, s.hits, s.labels, st.slot)
	s.others, s.hits = s.others[:others], s.hits[:sources]
	if others > 0 {
		s.scale(st, s.others)
	}
	if sources == 0 {
		return
	}
	if !st.fate.ready {
		st.fate.foresee(st.rest)
	}
	s.index.prepare(s)
	limit := st.fate.reach * s.limits.Threshold
	if s.ghostBelow > 0 {
		limit = 0
	}
	small := s.scaleBy(s.hits, st.Channel.Factors[2])
	s.marks, s.parents = sized(s.marks, sources), sized(s.parents, sources)
	marks := screen(s, st, limit)
	if marks&mayReceive != 0 {
		s.transfer(st, s.parents[:find(s.parents, s.marks, mayReceive)])
	}
	if marks&mustMake != 0 {
		s.makeDecayed(st, s.parents[:find(s.parents, s.marks, mustMake)])
	}
	s.noteScaled(st, s.hits, small)
}

// transfer looks for the receivers of the hits at the given positions. It
// clears the marks of those that have one.
func (s *shard) transfer(st *step, positions []uint32) {
	if s.tape == nil {
		positions = positions[:deliver(s, st, positions)]
	}
	for _, k := range positions {
		source := s.hits[k]
		if receiver, found := s.index.find(s, source, st); found {
			s.tape.addTransfer(s, st, source, receiver, false)
			s.receive(receiver, product(s.row(source), st, s.own[k]*st.sin))
			s.marks[k] = 0
		} else if s.marks[k]&mustMake == 0 {
			s.forgo(st, source, s.own[k])
		}
	}
}

// makeDecayed makes the new terms of the hits at the given positions, unless they are zero.
func (s *shard) makeDecayed(st *step, positions []uint32) {
	n := 0
	for _, k := range positions {
		positions[n] = k
		n += count(s.own[k]*st.sin != 0)
	}
	if n == 0 {
		return
	}
	s.parents = positions[:n]
	born := s.takeHoles(n)
	spawn(s, st, born)
	for k := 0; k < len(born) && s.tape != nil; k++ {
		s.tape.addTransfer(s, st, s.hits[s.parents[k]], born[k], true)
	}
	s.noteProducts(st, born)
	s.touch(born...)
}

// forgo counts the new term of a source that had coefficient c as discarded, in place of making it.
func (s *shard) forgo(st *step, source uint32, c float64) {
	lost := st.fate.losses[s.labels[source]>>(st.slot+2)&st.fate.mask]
	s.discarded.Abs += math.Abs(c) * lost.abs
	s.discarded.Squared += c * lost.norm * c * lost.norm
}

func (s *shard) receive(i uint32, amount float64) {
	own := s.coeffs[i]
	s.coeffs[i] = own + amount
	size := math.Abs(s.coeffs[i])
	if size > s.limits.Threshold && size > s.limits.Rounding {
		return
	}
	s.touch(i)
	if size <= s.limits.Residue(own) {
		s.discarded.Add(size)
		s.coeffs[i] = s.ghostOfCancelled(own)
		if s.coeffs[i] == 0 {
			s.drop(i)
		}
	}
}
