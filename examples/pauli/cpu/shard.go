package cpu

import (
	"math"

	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// A shard is a set of terms that no others meet during a stage. It is small
// enough to stay in a core's cache while all the stage's operations pass over it.
// The assembly kernels read its fields.
type shard struct {
	stride int
	rows   []uint64

	// What most operations need of a row lies in lists, which take less of the cache.
	// The coefficient in the row itself is out of date.
	coeffs []float64 // +0 for a hole
	hashes []uint32  // the hash in its tag
	labels []uint32  // the lower half of its label, 0 for a hole

	holes    []uint32 // rows that new terms may take
	counting []uint32 // 0, 1, 2 and so on
	support  []uint64 // a row whose string has every bit that any string has
	active   uint32   // has every bit that any label has

	// The rows that the current operation acts on, and by position among them:
	hits     []uint32
	own      []float64 // its coefficient before the operation
	incoming []float64 // its partner's, with the sign of their product; zero between operations
	marks    []uint32  // for a Damp: see screenGo
	chain    []uint32  // the complement of the previous position in its slot; see linked

	mates     []uint32 // for a suspect in a gradient: the position of its partner if that comes before it, or else its own
	receivers []uint32 // scratch for deliver

	table    []uint32 // by hash: epoch plus the position of the latest hit
	epoch    uint32   // smaller entries are left from earlier operations
	shift    uint32   // leaves the bits of a hash that choose its slot
	suspects []uint32 // positions that may have a partner before them
	others   []uint32 // rows that a Damp only scales; its hits are those that it moves a part of
	small    []uint32 // rows that a channel has taken to the threshold
	parents  []uint32 // positions that make a new term
	dropped  []uint32 // rows

	// Rows that may fail the next truncation, unless any row may.
	touched  []uint32
	allDirty bool

	index      rowIndex
	transposed transposed

	limits    propagate.Limits
	discarded propagate.Weight

	// For a gradient; see ghost.go. Below ghostBelow, which is otherwise 0, a
	// coefficient is held against ghostThreshold in place of the threshold.
	ghostBelow, ghostThreshold float64
	tape                       *tape // nil unless operations are being recorded
}

// slack is how far past the end of a list a vector kernel may read or write.
const slack = 32

// sized returns s with length n and room for slack more, keeping its contents.
func sized[T any](s []T, n int) []T {
	if n+slack > cap(s) {
		s = append(make([]T, 0, n+n/2+slack), s...)
	}
	return s[:n]
}

func (s *shard) len() int { return len(s.labels) - len(s.holes) }

func (s *shard) row(i uint32) []uint64 { return s.rows[int(i)*s.stride:][:s.stride] }

// everyRow lists all rows, holes too.
func (s *shard) everyRow() []uint32 {
	for len(s.counting) < len(s.labels) {
		s.counting = append(s.counting, uint32(len(s.counting)))
	}
	return s.counting[:len(s.labels)]
}

// resize sets the number of rows.
func (s *shard) resize(n int) {
	s.rows, s.coeffs = sized(s.rows, n*s.stride), sized(s.coeffs, n)
	s.hashes, s.labels = sized(s.hashes, n), sized(s.labels, n)
}

func (s *shard) clear() {
	s.resize(0)
	s.holes, s.touched, s.allDirty = s.holes[:0], s.touched[:0], true
	s.index.valid = false
	s.support = sized(s.support[:0], s.stride)
	clear(s.support)
}

// load adds rows. Those that are likely to follow may be given, to be fetched meanwhile.
func (s *shard) load(rows, ahead []uint64) {
	first := len(s.labels)
	s.resize(first + len(rows)/s.stride)
	admit(s, first, rows, ahead)
	unite(s.support, rows)
}

// compact fills the holes with the last rows. The labels are then out of date.
func (s *shard) compact() {
	if len(s.holes) == 0 {
		return
	}
	n, last := s.len(), uint32(len(s.labels))
	for _, hole := range s.holes {
		if int(hole) >= n {
			continue
		}
		last--
		for s.coeffs[last] == 0 {
			last--
		}
		copy(s.row(hole), s.row(last))
		s.coeffs[hole], s.hashes[hole] = s.coeffs[last], s.hashes[last]
	}
	s.resize(n)
	s.holes, s.allDirty = s.holes[:0], s.allDirty || len(s.touched) > 0
	s.touched, s.index.valid = s.touched[:0], false
}

// begin labels the rows for a batch's steps, or else applies its diagonal.
func (s *shard) begin(b *batch, growth []int64) {
	if 4*len(s.holes) > len(s.labels) && s.tape == nil { // a tape refers to rows by number
		s.compact()
	}
	switch {
	case len(b.diagonal.ops) > 0:
		s.applyDiagonal(&b.diagonal, growth)
	case b.ignores(s.support):
		s.active = 0
	default:
		s.active = label(s.labels, s.rows, s.rows, s.stride, &b.labeler)
		s.unlabel(s.holes)
	}
}

// apply runs one step of the current batch.
func (s *shard) apply(st *step) {
	if st.Kind == program.Truncate {
		s.truncate()
		return
	}
	if s.active&st.slots == 0 {
		return
	}
	if st.Kind == program.Damp {
		s.damp(st)
		return
	}
	s.hits = sized(s.hits, len(s.labels))
	s.hits = s.hits[:find(s.hits, s.labels, st.slots)]
	if len(s.hits) == 0 {
		return
	}
	switch st.Kind {
	case program.Rotate:
		if st.isQuarterTurn() && s.tape == nil {
			s.quarterTurn(st)
		} else {
			s.rotate(st)
		}
	case program.Prune:
		for _, i := range s.hits {
			s.drop(i)
		}
	default:
		s.scale(st, s.hits)
	}
}

// noteProducts accounts for rows that have become products with the step's axis.
func (s *shard) noteProducts(st *step, rows []uint32) {
	if len(rows) > 0 {
		s.active |= st.flips
		unite(s.support, st.change)
		s.index.add(s, rows)
	}
}

// dropHeavy drops the given rows if they are above the weight limit.
func (s *shard) dropHeavy(rows []uint32) {
	s.dropped = sized(s.dropped, len(rows))
	for _, i := range s.dropped[:heavy(s, rows, s.limits.MaxWeight)] {
		if c := s.coeffs[i]; c != 0 {
			s.discarded.Add(math.Abs(c))
			s.drop(i)
		}
	}
}

// vacate makes holes of rows whose coefficients are already zero. The last few,
// which the caller is about to take for new terms, keep their labels.
func (s *shard) vacate(rows []uint32, few int) {
	s.unlabel(rows[:max(0, len(rows)-few)])
	s.index.forget(rows...)
	s.holes = append(s.holes, rows...)
}

func (s *shard) unlabel(rows []uint32) {
	labels := s.labels
	for _, i := range rows {
		labels[i] = 0
	}
}

// takeHoles returns n rows for new terms. The list is valid until the next drop.
func (s *shard) takeHoles(n int) []uint32 {
	if have := len(s.holes); have < n {
		first := len(s.labels)
		s.resize(first + n - have)
		s.holes = sized(s.holes, n)
		for i, fresh := 0, s.holes[have:]; i < len(fresh); i++ {
			fresh[i] = uint32(first + i)
		}
	}
	taken := s.holes[len(s.holes)-n:]
	s.holes = s.holes[:len(s.holes)-n]
	return taken
}

func (s *shard) drop(i uint32) {
	s.coeffs[i], s.labels[i] = 0, 0
	s.index.forget(i)
	s.holes = append(s.holes, i)
}

func (s *shard) touch(rows ...uint32) {
	s.allDirty = s.allDirty || len(s.touched)+len(rows) > len(s.labels)
	if !s.allDirty {
		s.touched = append(s.touched, rows...)
	}
}

func (s *shard) truncate() {
	if len(s.touched) == 0 && !s.allDirty {
		return
	}
	changed := s.touched
	if s.allDirty {
		changed, s.touched = s.everyRow(), sized(s.touched, len(s.coeffs))
		s.touched = s.touched[:findSmall(s.touched, s.coeffs, s.limits.Threshold)]
	}
	s.dropped = sized(s.dropped, len(s.touched))
	s.vacate(s.dropped[:sift(s, s.limits.Threshold)], 0)
	if s.limits.MaxWeight > 0 {
		s.dropHeavy(changed)
	}
	s.touched, s.allDirty = s.touched[:0], false
}
