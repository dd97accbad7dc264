package cpu

import (
	"math"
	"math/bits"
	"slices"

	"github.com/rankwire/rankwire/examples/pauli/program"
)

// A fate says what the rest of a gate does to a term that a Damp has just made.
// Under weak damping nearly all such terms are far below the threshold. Unless one
// meets another term before the gate ends, it only adds to the discarded weight,
// by an amount that its source's label tells. So it need not be made.
// The assembly reads its fields.
type fate struct {
	ready bool

	// reach is the largest source whose new term is dropped, in thresholds. It is
	// 0 if the gate is too intricate to tell.
	reach float64

	// Besides its receiver, the new term could meet the terms whose hashes are the
	// source's XOR these.
	hasRivals bool
	rivals    [2]uint32

	// losses are by the source's bits in the gate's later slots, which mask selects.
	mask   uint32
	losses []loss
}

// A loss is what truncation discards of a new term, for a source of size 1: the
// sum of |c|, and the root of the sum of c².
type loss struct{ abs, norm float64 }

const (
	fateAxes  = 3 // the most independent axes in the rest of a gate
	fateSlots = 6 // and the most slots after those of the Damp
)

// A coset is the strings that the rest of a gate can turn a source into. Member m
// is the source times the axes for the bits of m.
type coset struct {
	steps  []step
	moves  []int // by step: the bits that its axis changes in a member
	flips  []uint32
	hashes []uint32
}

// A lineage holds the size of each member of a coset, and has a bit for those that may exist.
type lineage struct {
	sizes   [1 << fateAxes]float64
	members uint8
	merged  bool // the sizes are wrong, since they would depend on signs
}

// slotsToForesee returns the most slots that the first of ops and the rest of its gate
// take, if it is a Damp that may have a fate, or else 0. They should share a batch.
func slotsToForesee(ops []program.Op) (slots int) {
	if ops[0].Kind != program.Damp {
		return 0
	}
	for i := 0; i < len(ops) && slots <= 2+fateSlots; i++ {
		switch op := &ops[i]; {
		case op.Kind == program.Truncate:
			return slots
		case op.Channel != nil:
			slots += len(op.Channel.Probes)
		default:
			slots++
		}
	}
	return 0
}

// foresee sets the fate for the first of steps, which are the rest of a batch.
func (f *fate) foresee(steps []step) {
	*f = fate{ready: true, losses: append(f.losses[:0], loss{})}
	c, ok := cosetOf(steps)
	if !ok {
		return
	}
	damp := &steps[0]
	var slots uint32
	for i := range c.steps {
		slots |= c.steps[i].slots
	}
	later := bits.Len32(slots) - damp.slot - 2
	if later > fateSlots {
		return
	}
	const source, child = 0, 1
	var rivals uint8
	losses := f.losses[:0]
	for pattern := range uint32(1) << later {
		label := (pattern<<2 | 2) << damp.slot
		made := c.follow(child, 1, label)
		if made.merged || c.follow(source, 1, label).members&made.members != 0 {
			return
		}
		for m := child + 1; m < len(c.flips); m++ {
			if c.follow(m, 0, label).members&made.members != 0 {
				rivals |= 1 << m
			}
		}
		losses = append(losses, made.loss(math.Abs(damp.Sin)))
	}
	if bits.OnesCount8(rivals) > len(f.rivals) {
		return
	}
	if f.hasRivals = rivals != 0; f.hasRivals {
		f.rivals = [2]uint32{c.hashes[bits.TrailingZeros8(rivals)], c.hashes[bits.Len8(rivals)-1]}
	}
	// No step makes a term larger. The margin is for rounding.
	f.reach, f.mask, f.losses = min((1-0x1p-40)/math.Abs(damp.Sin), math.MaxFloat64), 1<<later-1, losses
}

// cosetOf returns the coset for steps up to the end of their gate. It fails if
// that is not among them, or if the gate prunes or has too many axes.
func cosetOf(steps []step) (c coset, ok bool) {
	c = coset{flips: []uint32{0}, hashes: []uint32{0}}
	products := []program.String{make(program.String, len(steps[0].Axis))}
	for i := range steps {
		st := &steps[i]
		if st.Kind == program.Prune {
			return c, false
		}
		move := 0
		if st.Branches() {
			move = slices.IndexFunc(products, func(p program.String) bool { return slices.Equal(p, st.Axis) })
		}
		if move < 0 {
			if move = len(products); move == 1<<fateAxes {
				return c, false
			}
			for m := range move {
				products = append(products, slices.Clone(products[m]))
				products[move+m].Xor(st.Axis)
				c.flips, c.hashes = append(c.flips, c.flips[m]^st.flips), append(c.hashes, c.hashes[m]^st.hash)
			}
		}
		c.steps, c.moves = steps[:i+1], append(c.moves, move)
		if st.EndsGate() {
			return c, true
		}
	}
	return c, false
}

// follow takes one member through the steps from first on, given the source's label.
func (c *coset) follow(member, first int, label uint32) (l lineage) {
	l.sizes[member], l.members = 1, 1<<member
	for i := first; i < len(c.steps); i++ {
		st, before := &c.steps[i], l
		for m, flips := range c.flips {
			hit := (label ^ flips) & st.slots
			if before.members>>m&1 == 0 || hit == 0 {
				continue
			}
			kept := st.Cos
			if st.Channel != nil {
				kept = st.factor(hit)
			}
			l.sizes[m] *= math.Abs(kept)
			if to := m ^ c.moves[i]; st.Kind == program.Rotate || st.isSource(hit) {
				l.merged = l.merged || before.members>>to&1 != 0
				l.sizes[to] = before.sizes[m] * math.Abs(st.Sin)
				l.members |= 1 << to
			}
		}
	}
	return l
}

func (l *lineage) loss(scale float64) loss {
	var abs, squared float64
	for _, size := range l.sizes {
		abs += size
		squared += size * size
	}
	return loss{scale * abs, scale * math.Sqrt(squared)}
}
