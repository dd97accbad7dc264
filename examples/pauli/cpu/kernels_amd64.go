package cpu

import (
	"golang.org/x/sys/cpu"

	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// Tests switch these off to compare the kernels with their Go twins.
var (
	useAVX2   = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT && cpu.X86.HasFMA
	useAVX512 = useAVX2 && cpu.X86.HasAVX512F
	useGFNI   = useAVX512 && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512VBMI && cpu.X86.HasAVX512GFNI
)

// setBits lists the positions of the set bits of each byte, and clearBits those of
// the others. AVX2 has no instruction that packs the chosen lanes of a vector.
var setBits, clearBits = func() (set, unset [256][8]uint8) { //nolint:unused // the assembly reads them
	for v := range set {
		n := 0
		for bit := range program.String([]uint64{uint64(v)}).Bits {
			set[v][n], unset[255-v][n] = uint8(bit), uint8(bit)
			n++
		}
	}
	return set, unset
}()

func label(labels []uint32, rows, ahead []uint64, stride int, m *labeler) uint32 {
	if useGFNI && len(labels) >= 8 && len(m.chunks) > 0 {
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

// pad fills the last vector of a list with the row after the last, whose coefficient
// it clears. It returns how many lanes that takes.
func pad(rows []uint32, coeffs []float64) int {
	n, spare := len(rows), uint32(len(coeffs))
	*(*[4]uint32)(rows[n : n+4]) = [4]uint32{spare, spare, spare, spare}
	coeffs[:spare+1][spare] = 0
	return -n & 3
}

func link(s *shard, st *step) {
	if useAVX2 {
		pad(s.hits, s.coeffs)
		linkAVX2(s, st)
	} else {
		linkGo(s, st)
	}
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
	spares := pad(s.hits, s.coeffs)
	parents, dropped, abs, squared := mixAVX2(s, st.Cos, st.sin, threshold, propagate.Cancellation, s.limits.Rounding)
	s.discarded.Abs += abs
	s.discarded.Squared += squared
	return parents, dropped - spares // those come last among the dropped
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

func admit(s *shard, first int, rows, ahead []uint64) {
	if useAVX2 {
		admitAVX2(s, first, rows, ahead)
	} else {
		admitGo(s, first, rows)
	}
}

func emit(s *shard, next int, rows []uint64) int {
	if useAVX2 {
		return emitAVX2(s, next, rows)
	}
	return emitGo(s, next, rows)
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

func turn(s *shard, st *step, limit int) int {
	if useAVX2 {
		return turnAVX2(s, st, limit)
	}
	return turnGo(s, st, limit)
}

func heavy(s *shard, rows []uint32, limit int) int {
	if useAVX2 {
		return heavyAVX2(s, rows, limit)
	}
	return heavyGo(s, rows, limit)
}

func unite(union, rows []uint64) {
	if useAVX2 && len(rows) > 0 {
		uniteAVX2(union, rows)
	} else {
		uniteGo(union, rows)
	}
}

//go:noescape
func turnAVX2(s *shard, st *step, limit int) int

//go:noescape
func heavyAVX2(s *shard, rows []uint32, limit int) int

//go:noescape
func uniteAVX2(union, rows []uint64)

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

//go:noescape
func admitAVX2(s *shard, first int, rows, ahead []uint64)

//go:noescape
func emitAVX2(s *shard, next int, rows []uint64) int
