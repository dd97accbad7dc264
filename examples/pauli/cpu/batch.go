package cpu

import (
	"math/bits"
	"slices"

	"github.com/rankwire/rankwire/examples/pauli/program"
)

// batchSlots is how many strings one label tests a row against.
const batchSlots = 32

// A batch is a run of operations that share one labeler. Each string that they
// test has a slot: bit s of a row's label says whether it anticommutes with the
// string in slot s, and bit 32+s gives the string's share in the sign of its product with that axis.
type batch struct {
	labeler
	first  int // the index of its first operation within the stage
	steps  []step
	rows   []uint64       // the steps' changes
	tested program.String // the bits that the lower half of a label depends on

	// A batch of nothing but noise has this in place of labels and steps.
	diagonal diagonal
}

// A step is an operation prepared for rows.
type step struct {
	*program.Op
	cut    bool // a truncation follows at once, so the step may do its part of it
	slot   int
	slots  uint32   // a bit for each of its strings
	change []uint64 // a row XOR this is the row of its product with the axis
	flips  uint32   // and the same for the lower half of its label,
	hash   uint32   // and for its hash
	odd    uint64   // 1 if y has a share in the sign of a product
	sense  float64  // 1 or -1
	sin    float64  // Sin for stored coefficients, which is Sin·sense

	uniform bool // its channel has one factor for all hits, or in a Damp for all but the sources

	// For a Damp:
	rest []step // it and the later steps of its batch
	fate fate
}

// A script prepares the batches of one stage as they are first needed.
type script struct {
	*layout
	ops     []program.Op
	batches []*batch
	ready   int // batches that belong to this stage; the others await reuse
	next    int // the first operation that is in none of them
	scratch []uint64
	planes  []plane

	fewProbes int // a diagonal has more
}

func (s *script) reset(ops []program.Op) { s.ops, s.ready, s.next = ops, 0, 0 }

// batch returns batch i, or nil past the end. Batches are asked for in order.
func (s *script) batch(i int) *batch {
	if i == s.ready {
		if s.next == len(s.ops) {
			return nil
		}
		if i == len(s.batches) {
			s.batches = append(s.batches, &batch{labeler: labeler{scratch: &s.planes}, rows: make([]uint64, batchSlots*s.stride)})
		}
		s.prepare(s.batches[i])
		s.ready++
	}
	return s.batches[i]
}

func (s *script) prepare(b *batch) {
	b.first, b.steps = s.next, b.steps[:0]
	b.diagonal.reset(s.ops[s.next:][:s.diagonalOps()])
	if n := len(b.diagonal.ops); n > 0 {
		s.next += n
		return
	}
	columns := append(s.scratch[:0], make([]uint64, 128*s.words)...)
	s.scratch = columns
	for slot := 0; s.next < len(s.ops); s.next++ {
		op := &s.ops[s.next]
		probes := []program.String{op.Axis}
		if op.Channel != nil {
			probes = op.Channel.Probes
		} else if op.Kind == program.Truncate {
			probes = nil
		}
		st := step{Op: op, slot: slot, slots: uint32((1<<len(probes) - 1) << slot)}
		st.cut = op.Cut || s.next+1 < len(s.ops) && s.ops[s.next+1].Kind == program.Truncate
		st.uniform = op.Kind == program.Scale && isUniform(op.Channel) || op.Kind == program.Damp && op.Channel.Factors[1] == op.Channel.Factors[3]
		if shared, ok := b.slotOf(op); ok {
			st.slot, st.slots, probes = shared, 1<<shared, nil
		}
		if slot+max(len(probes), slotsToForesee(s.ops[s.next:])) > batchSlots || len(b.steps) > 0 && s.diagonalOps() > 0 {
			break
		}
		b.steps = append(b.steps, st)
		if op.Branches() {
			s.addSign(columns, &b.steps[len(b.steps)-1])
		}
		for _, probe := range probes {
			for bit := range probe.Bits {
				columns[(bit+64*s.words)%len(columns)] |= 1 << slot
			}
			slot++
		}
	}
	b.reset(columns)
	b.tested = append(b.tested[:0], make([]uint64, 2*s.words)...)
	for bit, column := range columns {
		b.tested[bit/64] |= uint64(min(uint32(column), 1)) << (bit % 64)
	}
	for i := range b.steps {
		if st := &b.steps[i]; st.Branches() {
			st.change = b.rows[st.slot*s.stride:][:s.stride]
			st.rest = b.steps[i:]
			s.addChange(columns, st)
		}
	}
}

// ignores reports whether no step acts on a string whose bits are among those of a row.
func (b *batch) ignores(row []uint64) bool {
	for w, tested := range b.tested {
		if row[keyWord+w]&tested != 0 {
			return false
		}
	}
	return true
}

// slotOf returns the slot in which the channel just before a rotation tests its axis.
func (b *batch) slotOf(op *program.Op) (slot int, ok bool) {
	if op.Kind != program.Rotate || len(b.steps) == 0 || b.steps[len(b.steps)-1].Channel == nil {
		return 0, false
	}
	last := &b.steps[len(b.steps)-1]
	i := slices.IndexFunc(last.Channel.Probes, func(probe program.String) bool { return slices.Equal(probe, op.Axis) })
	return last.slot + i, i > 0 || i == 0 && !last.Branches() // a slot has room for one product
}

// diagonalOps returns how many operations from next on make a diagonal, or 0.
func (s *script) diagonalOps() int {
	for _, before := range slices.Backward(s.ops[:s.next]) {
		if before.EndsGate() {
			return diagonalLength(s.ops[s.next:], s.fewProbes)
		} else if before.Kind != program.Prune {
			break
		}
	}
	return 0
}

// addSign adds the sign of a product with the step's axis Q to the columns. Moving
// Q's Z bits past a row's X bits gives that part. The rest comes from the powers of i:
// y, Q's own, and one for a rotation.
func (s *script) addSign(columns []uint64, st *step) {
	sign := uint64(1) << (32 + st.slot)
	for qubit := range st.Axis[s.words:].Bits {
		columns[qubit] |= sign
	}
	st.sense = storedSign(st.Axis)
	power := st.Axis.Ys() & 1
	if st.Kind == program.Rotate {
		power++
	}
	if power == 2 {
		st.sense = -st.sense
	}
	st.sin, st.odd = st.Sin*st.sense, uint64(power&1)
}

// sign returns signBit if the product of a row with the step's axis is negative.
func (st *step) sign(tag uint64) uint32 { return uint32(tag>>(32+st.slot&31)^tag&st.odd) << 31 }

func (s *script) addChange(columns []uint64, st *step) {
	tag := s.tag(st.Axis)
	if st.Kind == program.Rotate {
		tag ^= 1
	}
	var label uint64
	for bit := range st.Axis.Bits {
		label ^= columns[bit]
	}
	st.change[tagWord], st.flips = tag|label&^(1<<32-1), uint32(label)
	st.hash = hashOf(tag)
	copy(st.change[keyWord:], st.Axis)
}

// tableBits returns the size of a hash table that is nearly empty with n entries.
// Large tables are fuller, since a cache miss costs more than a collision.
func tableBits(n int) int {
	size := bits.Len(uint(n))
	return min(31, max(size+1, min(size+5, 16)))
}
