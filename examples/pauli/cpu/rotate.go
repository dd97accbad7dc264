package cpu

import "math"

// linked is set in an entry of chain that has a previous position.
const linked = 1 << 31

// rotate mixes each hit with its partner, which is also a hit if it exists.
func (s *shard) rotate(st *step) {
	// A quarter turn may swap a ghost with a real term, whose threshold would then drop it.
	threshold, cut := 0.0, st.cut && !st.isQuarterTurn()
	if cut {
		threshold = s.limits.Threshold
	} else {
		s.touch(s.hits...)
	}
	s.prepareTable()
	link(s, st)
	s.suspects = s.suspects[:find(s.suspects, s.chain, linked)]
	if s.ghostBelow > 0 {
		for _, k := range s.suspects {
			s.mates[k] = k
		}
	}
	pair(s, st)
	if s.tape != nil {
		s.tape.addPairs(s, st)
	}
	flat := s.ghostBelow > 0 && st.isFlat()
	var parents, dropped int
	if flat {
		parents, dropped = s.mixFlat(st)
	} else {
		parents, dropped = mix(s, st, threshold)
	}
	if s.ghostBelow > 0 && !flat && dropped > 0 {
		dropped = s.reviveCancelled(st, dropped)
	}
	s.parents = s.parents[:parents]
	// If no parent is among the dropped rows, the new terms can take those while they are in the cache.
	if math.Abs(st.Sin) <= math.Abs(st.Cos) && s.ghostBelow == 0 {
		s.vacate(s.dropped[:dropped], parents)
		dropped = 0
	}
	born := s.takeHoles(parents)
	spawn(s, st, born)
	if flat {
		s.setFlatChildren(st, born)
	}
	if s.tape != nil {
		s.tape.addRotation(s, st, born)
	}
	s.noteProducts(st, born)
	s.suspects = s.suspects[:0]
	switch {
	case !cut:
		s.touch(born...)
	case s.limits.MaxWeight > 0 && (st.Axis.Weight() > 1 || s.allDirty || len(s.touched) > 0):
		s.suspects = append(s.suspects, born...) // a rotation of one qubit changes no weight
	}
	s.vacate(s.dropped[:dropped], 0)
	if len(s.suspects) > 0 {
		s.dropHeavy(s.suspects)
	}
}

func (st *step) isQuarterTurn() bool { return st.Cos == 0 && st.Variable == 0 }

// quarterTurn is rotate for a Clifford gate that a weight limit has kept from
// being folded. Each hit turns into its product where it lies, and none merge.
func (s *shard) quarterTurn(st *step) {
	s.dropped = sized(s.dropped, len(s.hits))
	// A row shares a qubit with the axis, and can gain a factor on each of the others.
	candidates := s.dropped[:turn(s, st, s.limits.MaxWeight-st.Axis.Weight()+1)]
	s.noteProducts(st, s.hits)
	if st.cut && s.limits.MaxWeight > 0 {
		s.dropHeavy(candidates)
	} else {
		s.touch(s.hits...)
	}
}

// maxEpoch keeps the distance between any two entries of the table below linked.
const maxEpoch = 1 << 30

// prepareTable sizes the lists for the hits, and empties the table by moving on the epoch.
func (s *shard) prepareTable() {
	n := len(s.hits)
	s.epoch += uint32(len(s.chain)) + slack
	if size := 1 << tableBits(n); size > len(s.table) || s.epoch > maxEpoch {
		s.table, s.epoch = make([]uint32, max(size, len(s.table))), 1
	}
	s.shift = uint32(32 - tableBits(n))
	s.own, s.incoming = sized(s.own, n), sized(s.incoming, n)
	s.chain, s.suspects = sized(s.chain, n), sized(s.suspects, n)
	s.parents, s.dropped, s.mates = sized(s.parents, n), sized(s.dropped, n), sized(s.mates, n)
}
