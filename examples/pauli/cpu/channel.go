package cpu

import (
	"math"
)

// factor returns what a channel multiplies a row with this label by.
func (st *step) factor(label uint32) float64 { return st.Channel.Factors[label&st.slots>>(st.slot&31)] }

// scale multiplies each hit by the factor that its label selects.
func (s *shard) scale(st *step) {
	if s.tape != nil {
		s.tape.addScale(s, st)
	}
	s.dropped = sized(s.dropped, len(s.hits))
	for _, i := range s.dropped[:scale(s, st, st.Channel.Factors)] {
		if math.Float64frombits(s.row(i)[coeffWord]) == 0 {
			s.drop(i)
		} else {
			s.touch(i)
		}
	}
}

// damp adds the part of each term with Z on the damped qubit that decays to the
// same term with I there. Those receivers are not hits, so it takes an index of
// all rows to find them.
func (s *shard) damp(st *step) {
	s.parents = sized(s.parents, len(s.hits))
	sources, labels, n := s.parents, s.labels, 0
	for _, i := range s.hits {
		sources[n] = i
		n += int((uint64(labels[i]&st.slots^2<<(st.slot&31)) - 1) >> 63)
	}
	if n == 0 {
		return
	}
	s.index.prepare(s)
	// A new term that is too small need not be made if it is truncated at once.
	threshold := 0.0
	if st.cut && s.ghostBelow == 0 {
		threshold = s.limits.Threshold
	}
	s.own, s.suspects = sized(s.own, n), sized(s.suspects, n)
	parents, change := 0, uint32(st.change[tagWord])
	for _, source := range sources[:n] {
		row := s.row(source)
		amount := product(row, st, math.Float64frombits(row[coeffWord])) * st.sin
		if hash := uint32(row[tagWord]) ^ change; s.index.mayHave(hash) {
			if receiver, found := s.index.find(s, hash, row, st.change); found {
				s.tape.addTransfer(s, st, source, receiver, false)
				s.receive(receiver, amount)
				continue
			}
		}
		if math.Abs(amount) <= threshold {
			s.discarded.Add(math.Abs(amount))
			continue
		}
		// The kernel that makes new terms takes positions among the hits.
		s.suspects[parents], s.own[parents] = source, math.Float64frombits(row[coeffWord])
		sources[parents] = uint32(parents)
		parents++
	}
	born := s.takeHoles(parents)
	s.parents, s.hits, s.suspects = sources[:parents], s.suspects[:parents], s.hits
	spawn(s, st, born)
	for k := 0; k < parents && s.tape != nil; k++ {
		s.tape.addTransfer(s, st, s.hits[k], born[k], true)
	}
	s.hits, s.suspects = s.suspects, s.hits
	s.index.add(s, born)
	s.touch(born...)
	s.active |= st.flips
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
