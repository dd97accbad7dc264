package program

import (
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/rankwire/rankwire/examples/pauli/circuit"
	"github.com/rankwire/rankwire/examples/pauli/operator"
)

// A builder collects operations in the order of the circuit.
type builder struct {
	*Program
	compiler *Compiler
	cone     *cone
	frame    *frame
	merger   *merger // nil unless rotations are merged
	room     int64   // bytes
	slab     []uint64
	strings  int
	factors  []operator.Factor
}

const opBytes = 64

func (b *builder) gates() error {
	c := b.compiler
	visit := slices.Clone(b.cone.gates)
	for _, g := range c.acting {
		visit[g/64] |= 1 << (g % 64)
	}
	if g := c.lastGate; g >= 0 {
		visit[g/64] |= 1 << (g % 64)
	}
	b.Ops = make([]Op, 0, min(b.countOps(), int(b.room/opBytes)))
	steps := c.opts.Steps
	endSteps := func(g int) {
		for ; len(steps) > 0 && steps[len(steps)-1] <= g && !b.tooLarge(); steps = steps[:len(steps)-1] {
			b.step()
		}
	}
	for g := range visit.Bits {
		endSteps(g)
		b.gate(g)
		if b.tooLarge() {
			return fmt.Errorf("the compiled circuit passes the limit of %s at gate %d of %d, on %d qubits",
				humanize.IBytes(uint64(b.room)), g+1, c.circuit.Len(), len(b.qubits))
		}
	}
	endSteps(c.circuit.Len())
	return nil
}

// countOps estimates the operations, because growing their list would take twice its memory.
func (b *builder) countOps() int {
	n := 1 + len(b.qubits)
	for g := range b.cone.gates.Bits {
		rotations := 0
		for angle := range b.compiler.circuit.Rotations(g) {
			if _, clifford := quarterTurns(angle); !clifford {
				rotations++
			}
		}
		n += rotations + min(rotations, 1)
	}
	return n
}

func (b *builder) tooLarge() bool {
	return int64(16*b.Words*b.strings+opBytes*len(b.Ops)) > b.room
}

func (b *builder) gate(g int) {
	c, start := b.compiler.circuit, len(b.Ops)
	b.Ops = append(b.Ops, Op{Kind: Truncate})
	if b.cone.has(int32(g)) {
		k := 0
		for angle, axis := range c.Rotations(g) {
			b.rotation(circuit.Angle{Value: angle, Slopes: c.Slopes(g, k)}, b.renumber(axis))
			k++
			if b.tooLarge() {
				break
			}
		}
		if t := c.Type(g); t.Kind == circuit.Channel {
			_, qubits := c.Gate(g)
			b.channel(&t.Channel, qubits)
		}
	}
	b.noise(g)
	// The last gate keeps its mark in any case: it truncates the observable itself.
	if len(b.Ops) == start+1 && g != b.compiler.lastGate {
		b.Ops = b.Ops[:start]
	}
}

func (b *builder) add(op Op) {
	b.Ops = append(b.Ops, op)
	if b.merger != nil {
		b.merger.note(b.Ops)
	}
}

func (b *builder) rotation(angle circuit.Angle, axis []operator.Factor) {
	quarters, clifford := quarterTurns(angle.Value)
	constant := angle.Slopes == nil
	if clifford && constant && (b.MaxWeight == 0 || len(axis) == 1 || quarters%2 == 0) {
		b.frame.fold(quarters, axis)
		return
	}
	image := b.image(axis)
	if b.merger != nil && constant {
		if earlier, ok := b.merger.take(b.Ops, image.bits); ok {
			b.rotation(circuit.Angle{Value: angle.Value + earlier*image.sign()}, axis)
			return
		}
	}
	op := Op{Kind: Rotate, Axis: image.bits, angle: angle.Value * image.sign()}
	op.Sin, op.Cos = math.Sincos(op.angle)
	if clifford {
		op.Sin, op.Cos = float64(int(math.Round(op.Sin))), float64(int(math.Round(op.Cos)))
	}
	if !constant {
		b.Slopes = append(b.Slopes, angle.Times(image.sign()).Slopes)
		op.Variable = int32(len(b.Slopes))
	}
	b.add(op)
}

// renumber returns factors with the cone's qubit numbers, until the next call.
// It leaves out those outside the cone.
func (b *builder) renumber(factors []operator.Factor) []operator.Factor {
	b.factors = b.factors[:0]
	for _, f := range factors {
		if q, inside := b.cone.index[f.Qubit]; inside && f.Pauli != operator.I {
			b.factors = append(b.factors, operator.Factor{Qubit: q, Pauli: f.Pauli})
		}
	}
	return b.factors
}

// image returns the frame's image of factors in memory of its own.
func (b *builder) image(factors []operator.Factor) phased {
	size := 2 * b.Words
	if len(b.slab) < size {
		b.slab = make([]uint64, 256*size)
	}
	s := b.slab[:size:size]
	b.slab = b.slab[size:]
	b.strings++
	return b.frame.image(s, factors)
}

// inFrame moves a sum through the frame and merges its equal strings. It leaves
// out the terms that reach outside the cone.
func (b *builder) inFrame(sum operator.Sum) *termSet {
	merged := newTermSet(b.Words)
	outside := func(f operator.Factor) bool {
		_, inside := b.cone.index[f.Qubit]
		return !inside && f.Pauli != operator.I
	}
	for _, t := range sum {
		if !slices.ContainsFunc(t.Factors, outside) {
			image := b.frame.image(b.frame.scratch, b.renumber(t.Factors))
			merged.add(image.bits, t.Coeff*image.sign())
		}
	}
	return merged
}

func (b *builder) overlapInFrame() *termSet {
	if b.compiler.opts.Overlap == nil {
		return nil
	}
	return b.inFrame(b.compiler.opts.Overlap)
}

func (b *builder) start(observable operator.Sum) {
	merged := b.inFrame(observable)
	b.Start.Words = b.Words
	for i, c := range merged.Coeffs {
		if c != 0 {
			b.Start.Append(merged.Key(i), c)
		}
	}
}
