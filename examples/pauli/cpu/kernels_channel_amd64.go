package cpu

func findDamped(others, sources, labels []uint32, slot int) (o, s int) {
	if !useAVX2 {
		return findDampedGo(others, sources, labels, slot)
	}
	clear(labels[len(labels) : len(labels)+slack])
	if useAVX512 {
		return findDampedAVX512(others, sources, labels, slot)
	}
	return findDampedAVX2(others, sources, labels, slot)
}

func scale(s *shard, rows []uint32, factor, threshold float64) int {
	if !useAVX2 {
		return scaleGo(s, rows, factor, threshold)
	}
	spares := pad(rows, s.coeffs)
	return scaleAVX2(s, rows, factor, threshold) - spares // those come last among the small
}

func screen(s *shard, st *step, limit float64) uint32 {
	if !useAVX2 {
		return screenGo(s, st, limit)
	}
	// scale has padded the hits, and own with zeros. The padding may add to all, which costs only time.
	probeAVX2(s, st.hash, mayReceive, 0)
	if st.fate.hasRivals {
		probeAVX2(s, st.fate.rivals[0], mustMake, mayReceive)
		probeAVX2(s, st.fate.rivals[1], mustMake, mayReceive|mustMake)
	}
	all, abs, squared := weighAVX2(s, st, limit)
	s.discarded.Abs += abs
	s.discarded.Squared += squared
	return all
}

// deliver does the usual case of transfer, in which the first candidate is the receiver
// and does not cancel. It moves the other positions to the front, and returns their number.
func deliver(s *shard, st *step, positions []uint32) int {
	if useAVX2 && len(positions) > 0 {
		s.receivers = sized(s.receivers, len(positions))
		left, small := deliverAVX2(s, st, positions, s.limits.Rounding, s.limits.Threshold)
		s.touch(s.receivers[:small]...)
		return left
	}
	return len(positions)
}

func enter(x *rowIndex, hashes, rows []uint32) {
	if useAVX2 {
		enterAVX2(x, hashes, rows)
	} else {
		enterGo(x, hashes, rows)
	}
}

func scaleMasked(coeffs *[blockRows]float64, mask *bitColumn, factor float64) {
	switch {
	case useAVX512:
		scaleMaskedAVX512(coeffs, mask, factor)
	case useAVX2:
		scaleMaskedAVX2(coeffs, mask, factor)
	default:
		scaleMaskedGo(coeffs, mask, factor)
	}
}

func maskCases(t *transposed, d *diagonal) int {
	if useAVX2 && len(d.cases) > 0 {
		return maskCasesAVX2(t, d)
	}
	return maskCasesGo(t, d)
}

func transpose(m *[64]bitColumn) {
	if useAVX2 {
		transposeAVX2(m)
	} else {
		transposeGo(m)
	}
}

//go:noescape
func scaleAVX2(s *shard, rows []uint32, factor, threshold float64) (small int)

// probeAVX2 gives a mark to the hits whose hash, XOR change, may be in the index. Of
// their earlier marks it leaves those in keep.
//
//go:noescape
func probeAVX2(s *shard, change, mark, keep uint32)

// weighAVX2 does the rest of screen: what depends on the sizes of the hits.
//
//go:noescape
func weighAVX2(s *shard, st *step, limit float64) (all uint32, abs, squared float64)

//go:noescape
func findDampedAVX512(others, sources, labels []uint32, slot int) (o, s int)

//go:noescape
func enterAVX2(x *rowIndex, hashes, rows []uint32)

//go:noescape
func findDampedAVX2(others, sources, labels []uint32, slot int) (o, s int)

//go:noescape
func scaleMaskedAVX2(coeffs *[blockRows]float64, mask *bitColumn, factor float64)

//go:noescape
func scaleMaskedAVX512(coeffs *[blockRows]float64, mask *bitColumn, factor float64)

//go:noescape
func maskCasesAVX2(t *transposed, d *diagonal) int

//go:noescape
func transposeAVX2(m *[64]bitColumn)

// deliverAVX2 lists in receivers those that end at or below the threshold.
//
//go:noescape
func deliverAVX2(s *shard, st *step, positions []uint32, rounding, threshold float64) (left, small int)
