package cpu

import (
	"golang.org/x/sys/cpu"

	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// Tests switch these off to compare the kernels with their Go twins.
var (
	useAVX2   = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT
	useAVX512 = useAVX2 && cpu.X86.HasAVX512F
	useGFNI   = useAVX512 && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VBMI && cpu.X86.HasAVX512GFNI
)

// setBits lists the positions of the set bits of each byte. AVX2 has no
// instruction that packs the chosen lanes of a vector.
var setBits = func() (table [256][8]uint8) { //nolint:unused // the assembly reads it
	for v := range table {
		n := 0
		for bit := range program.String([]uint64{uint64(v)}).Bits {
			table[v][n] = uint8(bit)
			n++
		}
	}
	return table
}()

func label(labels []uint32, rows, ahead []uint64, stride int, m *labeler) uint32 {
	if useGFNI && len(labels) >= 8 {
		return labelGFNI(labels, rows, ahead, stride, m)
	}
	if useAVX2 && len(labels) >= groupRows {
		return labelPlanes(labels, rows, ahead, stride, m)
	}
	if useAVX2 && len(labels) > 0 && len(m.offsets) > 0 {
		return labelAVX2(labels, rows, ahead, stride, m)
	}
	return labelGo(labels, rows, stride, m)
}

func find(hits, labels []uint32, mask uint32) int {
	if !useAVX2 {
		return findGo(hits, labels, mask)
	}
	clear(labels[len(labels) : len(labels)+slack])
	if useAVX512 {
		return findAVX512(hits, labels, mask)
	}
	return findAVX2(hits, labels, mask)
}

func link(s *shard, st *step) {
	if !useAVX2 {
		linkGo(s, st)
		return
	}
	// The spare row fills the last vector, with a coefficient of zero.
	n, spare := len(s.hits), uint32(len(s.labels))
	*(*[4]uint32)(s.hits[n : n+4]) = [4]uint32{spare, spare, spare, spare}
	s.rows[:len(s.rows)+1][len(s.rows)+coeffWord] = 0
	linkAVX2(s, st)
}

func pair(s *shard, st *step) {
	if useAVX2 {
		pairAVX2(s, st)
	} else {
		pairGo(s, st)
	}
}

func mix(s *shard, st *step, threshold float64) (parents, dropped int) {
	if !useAVX2 {
		return mixGo(s, st, threshold)
	}
	parents, dropped, abs, squared := mixAVX2(s, st.Cos, st.sin, threshold, propagate.Cancellation, s.limits.Rounding)
	s.discarded.Abs += abs
	s.discarded.Squared += squared
	return parents, dropped - -len(s.hits)&3 // the spare row comes last among the dropped
}

func spawn(s *shard, st *step, born []uint32) {
	if useAVX2 {
		spawnAVX2(s, st, born)
	} else {
		spawnGo(s, st, born)
	}
}

func sift(s *shard, threshold float64) int {
	if !useAVX2 {
		return siftGo(s, threshold)
	}
	dropped, abs, squared := siftAVX2(s, threshold)
	s.discarded.Abs += abs
	s.discarded.Squared += squared
	return dropped
}

func pack(rows []uint64, stride int) int {
	if useAVX2 {
		return packAVX2(rows, stride) / (8 * stride)
	}
	return packGo(rows, stride)
}

func deal(d *dealer, rows []uint64) int {
	if useAVX2 {
		return dealAVX2(d, rows)
	}
	return dealGo(d, rows)
}

func turn(s *shard, st *step) {
	if useAVX2 {
		turnAVX2(s, st)
	} else {
		turnGo(s, st)
	}
}

func heavy(s *shard, rows []uint32) int {
	if useAVX2 {
		return heavyAVX2(s, rows)
	}
	return heavyGo(s, rows)
}

func scale(s *shard, st *step, factors []float64) int {
	if useAVX2 {
		return scaleAVX2(s, st, factors)
	}
	return scaleGo(s, st, factors)
}

func screen(s *shard, st *step, limit float64) {
	if !useAVX2 {
		screenGo(s, st, limit)
		return
	}
	abs, squared := screenAVX2(s, st, limit)
	s.discarded.Abs += abs
	s.discarded.Squared += squared
}

// deliver does the usual case of transfer, in which the first candidate is the receiver
// and stays large. It moves the other positions to the front, and returns their number.
func deliver(s *shard, st *step, positions []uint32) int {
	if useAVX2 && len(positions) > 0 {
		s.receivers = sized(s.receivers, len(positions))
		return deliverAVX2(s, st, positions, max(s.limits.Threshold, s.limits.Rounding))
	}
	return len(positions)
}

func scaleMasked(coeffs *[64]float64, masks []uint64, factors []float64, scratch []uint64) {
	if useAVX2 && len(factors) > 0 {
		scaleMaskedAVX2(coeffs, masks, factors, scratch)
	} else {
		scaleMaskedGo(coeffs, masks, factors)
	}
}

func maskCases(t *transposed, d *diagonal) {
	if useAVX2 && len(d.cases) > 0 {
		maskCasesAVX2(t, d)
	} else {
		maskCasesGo(t, d)
	}
}

func unite(union, rows []uint64) {
	if useAVX2 && len(rows) > 0 {
		uniteAVX2(union, rows)
	} else {
		uniteGo(union, rows)
	}
}

func transpose(m *[64]bitColumn) {
	if useAVX2 {
		transposeAVX2(m)
	} else {
		transposeGo(m)
	}
}

//go:noescape
func turnAVX2(s *shard, st *step)

//go:noescape
func heavyAVX2(s *shard, rows []uint32) int

//go:noescape
func scaleAVX2(s *shard, st *step, factors []float64) (small int)

//go:noescape
func screenAVX2(s *shard, st *step, limit float64) (abs, squared float64)

//go:noescape
func deliverAVX2(s *shard, st *step, positions []uint32, small float64) (left int)

//go:noescape
func scaleMaskedAVX2(coeffs *[64]float64, masks []uint64, factors []float64, scratch []uint64)

//go:noescape
func maskCasesAVX2(t *transposed, d *diagonal)

//go:noescape
func uniteAVX2(union, rows []uint64)

//go:noescape
func transposeAVX2(m *[64]bitColumn)

//go:noescape
func labelAVX2(labels []uint32, rows, ahead []uint64, stride int, m *labeler) uint32

//go:noescape
func labelGFNI(labels []uint32, rows, ahead []uint64, stride int, m *labeler) uint32

//go:noescape
func findAVX2(hits, labels []uint32, mask uint32) int

//go:noescape
func findAVX512(hits, labels []uint32, mask uint32) int

//go:noescape
func linkAVX2(s *shard, st *step)

//go:noescape
func pairAVX2(s *shard, st *step)

//go:noescape
func mixAVX2(s *shard, cos, sin, threshold, cancellation, rounding float64) (parents, dropped int, abs, squared float64)

//go:noescape
func spawnAVX2(s *shard, st *step, born []uint32)

//go:noescape
func siftAVX2(s *shard, threshold float64) (dropped int, abs, squared float64)

//go:noescape
func packAVX2(rows []uint64, stride int) (bytes int)

//go:noescape
func dealAVX2(d *dealer, rows []uint64) int
