package cpu

import (
	"math"

	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// A term can have a large derivative and no value: a rotation by 0 makes one, and
// so do two parts that cancel. Dropping it would make a gradient wrong, even in an
// exact run. So while a gradient is taken, such a term stays as a ghost. Its
// coefficient is the size of that derivative, scaled so far down that it adds
// nothing to a real term, and it meets a threshold that is scaled alike.
const (
	ghostScale = 0x1p-300

	// ghostMargin is how many times the threshold a derivative must be to get a ghost.
	ghostMargin = 32
)

func (s *shard) setLimits(limits propagate.Limits, ghosts bool) {
	s.limits, s.discarded = limits, propagate.Weight{}
	s.ghostBelow, s.ghostThreshold = 0, ghostScale*limits.Threshold
	if ghosts {
		s.ghostBelow = propagate.Negligible
	}
}

// isFlat reports whether the step makes terms whose derivative by its angle is
// far larger than their value.
func (st *step) isFlat() bool {
	return st.Variable != 0 && ghostMargin*min(math.Abs(st.Sin), math.Abs(st.Cos)) < 1
}

// survives reports whether a coefficient, real or not, is above its threshold.
func (s *shard) survives(c float64) bool {
	c = math.Abs(c)
	return c > s.limits.Threshold || c < s.ghostBelow && c > s.ghostThreshold
}

// ghostOf returns the ghost for a derivative of the given size, or 0. The
// derivative of a ghost is of second order, and gets none.
func (s *shard) ghostOf(size float64) float64 {
	if size < s.ghostBelow || size <= ghostMargin*s.limits.Threshold {
		return 0
	}
	return size * (ghostScale / ghostMargin)
}

// ghostOfCancelled returns the ghost for a term in which part was cancelled, or 0.
func (s *shard) ghostOfCancelled(part float64) float64 {
	part = math.Abs(part)
	switch {
	case s.ghostBelow == 0:
		return 0
	case part < s.ghostBelow && part > ghostMargin*s.ghostThreshold:
		return part
	}
	return s.ghostOf(part)
}

// reviveCancelled puts ghosts in the place of the hits that mix has dropped though
// they kept a large part. It returns how many dropped rows are left.
func (s *shard) reviveCancelled(st *step, dropped int) int {
	// Only partners cancel, and only a suspect has one before it.
	revived := false
	for _, k := range s.suspects {
		if s.mates[k] == k {
			continue
		}
		for _, position := range [2]uint32{k, s.mates[k]} {
			coeff := &s.coeffs[s.hits[position]]
			if *coeff == 0 {
				*coeff = s.ghostOfCancelled(st.Cos * s.own[position])
				revived = revived || *coeff != 0
			}
		}
	}
	if !revived {
		return dropped
	}
	left := 0
	for _, i := range s.dropped[:dropped] {
		if s.coeffs[i] == 0 {
			s.dropped[left] = i
			left++
		}
	}
	return left
}

// mixFlat is mix for a flat step. It truncates even in the middle of a gate,
// since later nothing would tell which small terms have large derivatives.
func (s *shard) mixFlat(st *step) (parents, dropped int) {
	for k, i := range s.hits {
		own, incoming := s.coeffs[i], s.incoming[k]
		s.own[k], s.incoming[k] = own, 0
		kept := float64(st.Cos * own)
		c := kept + float64(st.sin*incoming)
		if !s.survives(c) || math.Abs(c) <= s.limits.Residue(kept) {
			s.discarded.Add(math.Abs(c))
			c = s.ghostOfCancelled(kept)
		}
		derivative := math.Abs(st.Sin*own) + math.Abs(st.Cos*incoming)
		if ghost := s.ghostOf(derivative); ghost > math.Abs(c) {
			c = ghost
		}
		s.coeffs[i] = c
		if c == 0 {
			s.discardDerivative(derivative)
			s.dropped[dropped] = i
			dropped++
		}
		if incoming != 0 {
			continue
		}
		lives := s.survives(st.sin * own)
		if !lives {
			s.discarded.Add(math.Abs(st.sin * own))
		}
		if lives || s.ghostOf(math.Abs(st.Cos*own)) != 0 {
			s.parents[parents] = uint32(k)
			parents++
		} else {
			s.discardDerivative(math.Abs(st.Cos * own))
		}
	}
	return parents, dropped
}

// discardDerivative counts a derivative that is too small for a ghost. Its term may
// have no value, and a run that discards nothing would pass for an exact one.
func (s *shard) discardDerivative(size float64) {
	if size >= s.ghostBelow {
		s.discarded.Add(size / ghostMargin)
	}
}

// setFlatChildren makes ghosts of the new terms that mixFlat kept only for their derivatives.
func (s *shard) setFlatChildren(st *step, born []uint32) {
	for n, k := range s.parents {
		if own := s.own[k]; !s.survives(st.sin * own) {
			s.coeffs[born[n]] = s.ghostOf(math.Abs(st.Cos * own))
		}
	}
}
