package cpu

import (
	"math"
	"slices"

	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// A shard is a set of terms that no others meet during a stage. It is small
// enough to stay in a core's cache while all the stage's operations pass over it.
// The assembly kernels read its fields.
type shard struct {
	stride int
	rows   []uint64
	labels []uint32 // by row: the lower half of its label, 0 for a hole
	holes  []uint32 // rows that new terms may take
	active uint32   // has every bit that any label has

	// The rows that the current operation acts on, and by position among them:
	hits     []uint32
	offsets  []uint64  // where the row starts, in bytes
	own      []float64 // its coefficient before the operation
	incoming []float64 // its partner's, with the sign of their product; zero between operations
	chain    []uint32  // the complement of the previous position in its slot; see linked

	mates []uint32 // for a suspect in a gradient: the position of its partner if that comes before it, or else its own

	table    []uint32 // by hash: epoch plus the position of the latest hit
	epoch    uint32   // smaller entries are left from earlier operations
	mask     uint32
	suspects []uint32 // positions that may have a partner before them
	parents  []uint32 // positions that make a new term
	dropped  []uint32 // rows

	// Rows that may fail the next truncation, unless any row may.
	touched  []uint32
	allDirty bool

	index      rowIndex
	transposed transposed

	limits    propagate.Limits
	discarded propagate.Weight

	threshold float64 // those of limits, where the assembly can name them
	maxWeight int

	// For a gradient; see ghost.go. Below ghostBelow, which is otherwise 0, a
	// coefficient is held against ghostThreshold in place of the threshold.
	ghostBelow, ghostThreshold float64
	tape                       *tape // nil unless operations are being recorded
}

// linked is set in an entry of chain that has a previous position.
const linked = 1 << 31

// slack is how far past the end of a list a vector kernel may read or write.
const slack = 16

// sized returns s with length n and room for slack more, keeping its contents.
func sized[T any](s []T, n int) []T {
	if n+slack > cap(s) {
		s = append(make([]T, 0, n+n/2+slack), s...)
	}
	return s[:n]
}

func (s *shard) len() int { return len(s.labels) - len(s.holes) }

func (s *shard) row(i uint32) []uint64 { return s.rows[int(i)*s.stride:][:s.stride] }

// resize sets the number of rows. One more lies behind them, for kernels to spoil.
func (s *shard) resize(n int) {
	s.rows = sized(s.rows, (n+1)*s.stride)[:n*s.stride]
	s.labels = sized(s.labels, n)
}

func (s *shard) clear() {
	s.resize(0)
	s.holes, s.touched, s.allDirty = s.holes[:0], s.touched[:0], true
	s.index.valid = false
}

func (s *shard) load(rows []uint64) {
	start := len(s.rows)
	s.resize((start + len(rows)) / s.stride)
	copy(s.rows[start:], rows)
}

// compact closes the holes. The labels are then out of date.
func (s *shard) compact() {
	if len(s.holes) > 0 {
		s.resize(pack(s.rows, s.stride))
		s.holes, s.allDirty = s.holes[:0], s.allDirty || len(s.touched) > 0
		s.touched, s.index.valid = s.touched[:0], false
	}
}

// begin labels the rows for a batch's steps, or else applies its diagonal.
func (s *shard) begin(b *batch, growth []int64) {
	if 4*len(s.holes) > len(s.labels) && s.tape == nil { // a tape refers to rows by number
		s.compact()
	}
	if len(b.diagonal.ops) > 0 {
		s.applyDiagonal(&b.diagonal, growth)
	} else {
		s.active = label(s.labels, s.rows, s.rows[min(len(s.rows), planeRows*s.stride):], s.stride, &b.labeler)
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
	s.hits = sized(s.hits, len(s.labels))
	s.hits = s.hits[:find(s.hits, s.labels, st.slots)]
	if len(s.hits) == 0 {
		return
	}
	switch st.Kind {
	case program.Rotate:
		if st.Cos == 0 && st.Variable == 0 && s.tape == nil {
			s.quarterTurn(st)
		} else {
			s.rotate(st)
		}
	case program.Prune:
		for _, i := range s.hits {
			s.drop(i)
		}
	case program.Damp:
		s.damp(st)
		fallthrough
	default:
		s.scale(st)
	}
}

// rotate mixes each hit with its partner, which is also a hit if it exists.
func (s *shard) rotate(st *step) {
	threshold := 0.0
	if st.cut {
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
	born := s.takeHoles(parents)
	spawn(s, st, born)
	if flat {
		s.setFlatChildren(st, born)
	}
	if s.tape != nil {
		s.tape.addRotation(s, st, born)
	}
	s.active |= st.flips
	s.index.add(s, born)
	s.suspects = s.suspects[:0]
	switch {
	case !st.cut:
		s.touch(born...)
	case s.limits.MaxWeight > 0 && (st.Axis.Weight() > 1 || s.allDirty || len(s.touched) > 0):
		s.suspects = append(s.suspects, born...) // a rotation of one qubit changes no weight
	}
	s.vacate(s.dropped[:dropped])
	if len(s.suspects) > 0 {
		s.dropHeavy(s.suspects)
	}
}

// quarterTurn is rotate for a Clifford gate that a weight limit has kept from
// being folded. Each hit turns into its product where it lies, and none merge.
func (s *shard) quarterTurn(st *step) {
	turn(s, st)
	s.active |= st.flips
	s.index.add(s, s.hits)
	if st.cut && s.limits.MaxWeight > 0 {
		s.dropHeavy(s.hits)
	} else {
		s.touch(s.hits...)
	}
}

// dropHeavy drops the given rows if they are above the weight limit.
func (s *shard) dropHeavy(rows []uint32) {
	s.dropped = sized(s.dropped, len(rows))
	for _, i := range s.dropped[:heavy(s, rows)] {
		if c := s.row(i)[coeffWord]; c != 0 {
			s.discarded.Add(math.Abs(math.Float64frombits(c)))
			s.drop(i)
		}
	}
}

// vacate makes holes of rows whose coefficients are already zero.
func (s *shard) vacate(rows []uint32) {
	s.unlabel(rows)
	s.holes = append(s.holes, rows...)
}

func (s *shard) unlabel(rows []uint32) {
	labels := s.labels
	for _, i := range rows {
		labels[i] = 0
	}
}

// maxEpoch keeps the distance between any two entries of the table below linked.
const maxEpoch = 1 << 30

// prepareTable sizes the lists for the hits, and empties the table by moving on the epoch.
func (s *shard) prepareTable() {
	n := len(s.hits)
	s.epoch += uint32(len(s.chain)) + 1
	if size := 1 << tableBits(n); size > len(s.table) || s.epoch > maxEpoch {
		s.table, s.epoch = make([]uint32, max(size, len(s.table))), 1
	}
	s.mask = 1<<tableBits(n) - 1
	s.offsets, s.own, s.incoming = sized(s.offsets, n), sized(s.own, n), sized(s.incoming, n)
	s.chain, s.suspects = sized(s.chain, n), sized(s.suspects, n)
	s.parents, s.dropped, s.mates = sized(s.parents, n), sized(s.dropped, n), sized(s.mates, n)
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
	s.rows[int(i)*s.stride+coeffWord], s.labels[i] = 0, 0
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
	if s.allDirty {
		s.touched = slices.Grow(s.touched[:0], len(s.labels))[:len(s.labels)]
		for i := range s.touched {
			s.touched[i] = uint32(i)
		}
	}
	s.dropped = sized(s.dropped, len(s.touched))
	s.vacate(s.dropped[:sift(s, s.limits.Threshold)])
	if s.limits.MaxWeight > 0 {
		s.dropHeavy(s.touched)
	}
	s.touched, s.allDirty = s.touched[:0], false
}
