package program

import (
	"math/bits"
	"slices"
)

// dropIdle removes the operations that meet no bit that a term can have by then.
// This cone is narrower than the circuit's, since it knows that equal factors commute.
func (p *Program) dropIdle() {
	reached := make(String, 2*p.Words)
	reach := func(s String) {
		for w, v := range s {
			reached[w] |= v
		}
	}
	meets := func(s String) bool { return s.Crossings(reached)+reached.Crossings(s) > 0 }
	for i := range p.Start.Len() {
		reach(p.Start.Key(i))
	}
	ops := p.Ops[:0]
	for _, op := range p.Ops {
		if op.Kind == removed || op.Kind == Rotate && !meets(op.Axis) || op.Channel != nil && !slices.ContainsFunc(op.Channel.Probes, meets) {
			continue
		}
		reach(op.Axis)
		ops = append(ops, op)
	}
	p.Ops = ops
}

// fuseTruncation drops the marks of gates that do nothing, and moves the mark of
// a gate that is one rotation into that rotation.
func (p *Program) fuseTruncation() {
	ops := p.Ops[:0]
	mark := -1 // len(ops) after the previous mark
	for _, op := range p.Ops {
		switch {
		case op.Kind != Truncate:
			ops = append(ops, op)
			continue
		case mark == len(ops):
		case mark >= 0 && mark == len(ops)-1 && ops[mark].Kind == Rotate && p.MaxWeight == 0:
			ops[mark].Cut = true
		default:
			ops = append(ops, op)
		}
		mark = len(ops)
	}
	p.Ops = ops
}

// A merger finds the earlier rotation that a new one can be added to: it has the
// same axis, and commutes with all the operations since. A circuit followed by
// its inverse vanishes so, from the middle outwards.
type merger struct {
	latest map[uint64]int32 // by the hash of an axis: its last rotation
	links  []mergeLink      // by operation
	last   int32            // the last operation that could be in the way, or -1
	words  []int            // scratch
}

type mergeLink struct {
	previous int32 // the one before it that could be in the way, or -1
	sameAxis int32 // what latest held before it, or -1
}

// lookBack is the most operations that a rotation is moved past.
const lookBack = 4096

func newMerger() *merger { return &merger{latest: make(map[uint64]int32), last: -1} }

// note records the last of ops.
func (m *merger) note(ops []Op) {
	i := len(ops) - 1
	m.links = append(m.links, make([]mergeLink, len(ops)-len(m.links))...)
	m.links[i], m.last = mergeLink{m.last, -1}, int32(i)
	if op := &ops[i]; op.Kind == Rotate && op.Variable == 0 {
		hash := op.Axis.hash()
		if before, ok := m.latest[hash]; ok {
			m.links[i].sameAxis = before
		}
		m.latest[hash] = int32(i)
	}
}

// take removes the rotation that one about axis can be added to, and returns its angle.
func (m *merger) take(ops []Op, axis String) (angle float64, ok bool) {
	hash := axis.hash()
	found, ok := m.latest[hash]
	if !ok || found < 0 || !slices.Equal(ops[found].Axis, axis) {
		return 0, false
	}
	m.words = m.words[:0]
	for w, v := range axis {
		if v != 0 {
			m.words = append(m.words, w)
		}
	}
	anticommutes := func(s String) bool {
		var crossings uint64
		for _, w := range m.words {
			crossings ^= axis[w] & s[(w+len(s)/2)%len(s)]
		}
		return bits.OnesCount64(crossings)&1 != 0
	}
	link := &m.last
	for passed := 0; *link != found; passed++ {
		op := &ops[*link]
		if passed == lookBack || op.Kind == stepEnd || op.Kind == Rotate && anticommutes(op.Axis) ||
			op.Channel != nil && slices.ContainsFunc(op.Channel.Probes, anticommutes) {
			return 0, false
		}
		link = &m.links[*link].previous
	}
	*link, m.latest[hash] = m.links[found].previous, m.links[found].sameAxis
	ops[found].Kind = removed
	return ops[found].angle, true
}
