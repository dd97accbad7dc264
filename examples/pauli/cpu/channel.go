package cpu

import (
	"math"
)

// factor returns what a channel multiplies a row with this label by.
func (st *step) factor(label uint32) float64 { return st.Channel.Factors[label&st.slots>>(st.slot&31)] }

// scale multiplies each hit by the factor that its label selects.
func (s *shard) scale(st *step) {
	s.touch(s.hits...)
	if s.tape != nil {
		s.tape.addScale(s, st)
	}
	rows, labels := s.rows, s.labels
	for _, i := range s.hits {
		coeff := &rows[int(i)*s.stride+coeffWord]
		c := math.Float64frombits(*coeff) * st.factor(labels[i])
		if *coeff = math.Float64bits(c); c == 0 {
			s.drop(i)
		}
	}
}

// damp adds the part of each term with Z on the damped qubit that decays to the
// same term with I there. Those receivers are not hits, so the sources go into
// the table under their receivers' hashes, and every row looks itself up.
func (s *shard) damp(st *step) {
	s.prepareTable()
	sources := s.suspects[:0]
	for _, i := range s.hits {
		if s.labels[i]&st.slots == 2<<st.slot {
			s.own[len(sources)] = product(s.row(i), st, math.Float64frombits(s.row(i)[coeffWord])) * st.sin
			s.insert(len(sources), uint32(s.row(i)[tagWord]^st.change[tagWord]))
			sources = append(sources, i)
		}
	}
	if len(sources) == 0 {
		return
	}
	rows, table, stride, mask, epoch := s.rows, s.table, s.stride, s.mask, s.epoch
	for i := range uint32(len(s.labels)) {
		for k := table[uint32(rows[int(i)*stride+tagWord])>>1&mask] - epoch; k&linked == 0; k = ^s.chain[k] {
			if row := s.row(i); row[coeffWord] != 0 && partners(row, s.row(sources[k]), st.change) {
				s.tape.addTransfer(s, st, sources[k], i, false)
				s.receive(i, s.own[k])
				s.own[k] = 0
				break
			}
		}
	}
	for k, source := range sources {
		if s.own[k] != 0 {
			born := s.takeHoles(1)[0]
			s.descend(born, source, st, s.own[k])
			s.tape.addTransfer(s, st, source, born, true)
			s.touch(born)
		}
	}
	s.active |= st.flips
}

func (s *shard) receive(i uint32, amount float64) {
	coeff := &s.row(i)[coeffWord]
	own := math.Float64frombits(*coeff)
	sum := own + amount
	*coeff = math.Float64bits(sum)
	s.touch(i)
	if math.Abs(sum) <= s.limits.Residue(own) {
		s.discarded.Add(math.Abs(sum))
		*coeff = math.Float64bits(s.ghostOfCancelled(own))
		if *coeff == 0 {
			s.drop(i)
		}
	}
}
