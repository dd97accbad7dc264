package program

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/rankwire/rankwire/examples/pauli/circuit"
	"github.com/rankwire/rankwire/examples/pauli/noise"
	"github.com/rankwire/rankwire/examples/pauli/operator"
)

// Limits on what Compile accepts.
const (
	MaxConeQubits = 1 << 14 // qubits in the observable's light cone
	MaxBytes      = 4 << 30 // size of the operations
)

// Options are the optional inputs of Compile.
type Options struct {
	State operator.State // the initial state; nil is |0…0⟩
	Noise noise.Model

	// MaxWeight, unless 0, makes truncation drop strings with more factors. Only
	// one-qubit Clifford gates are folded then, because others change weights.
	MaxWeight int

	// NoPrune keeps the terms that cannot add to the expectation value, so that
	// the final sum is the whole evolved operator.
	NoPrune bool
}

// Compile returns the program that evolves an observable O into U†·O·U.
func Compile(c *circuit.Circuit, observable operator.Sum, opts Options) (*Program, error) {
	if err := opts.check(c, observable); err != nil {
		return nil, err
	}
	cone := lightCone(c, observable)
	if len(cone.qubits) > MaxConeQubits {
		return nil, fmt.Errorf("the observable's light cone has %d qubits; the limit is %d", len(cone.qubits), MaxConeQubits)
	}
	p := &Program{Words: max(1, (len(cone.qubits)+63)/64), MaxWeight: opts.MaxWeight, qubits: cone.qubits}
	for _, q := range cone.qubits {
		p.state = append(p.state, opts.State.At(int(q)))
	}
	b := builder{Program: p, cone: cone, frame: newFrame(len(cone.qubits), p.Words), model: opts.Noise, channels: map[gateKind][]noise.Channel{}}
	for g := range c.Len() {
		if err := b.gate(c, g); err != nil {
			return nil, err
		}
	}
	b.start(observable)
	slices.Reverse(p.Ops)
	p.dropIdle()
	p.fuseTruncation()
	if !opts.NoPrune {
		p.addPruning()
	}
	return p, nil
}

func (o Options) check(c *circuit.Circuit, observable operator.Sum) error {
	for _, t := range observable {
		if err := t.Check(c.Qubits()); err != nil {
			return err
		}
	}
	if o.MaxWeight < 0 {
		return fmt.Errorf("the weight limit %d is negative", o.MaxWeight)
	}
	if len(o.State) > c.Qubits() {
		return fmt.Errorf("the initial state has %d qubits, but the circuit has %d", len(o.State), c.Qubits())
	}
	for q, b := range o.State {
		if !(b.X*b.X+b.Y*b.Y+b.Z*b.Z <= 1+1e-9) {
			return fmt.Errorf("the initial state of qubit %d lies outside the Bloch sphere", q)
		}
	}
	return checkNoise(o.Noise, c)
}

// A builder collects operations in the order of the circuit.
type builder struct {
	*Program
	cone     cone
	frame    *frame
	model    noise.Model
	channels map[gateKind][]noise.Channel
	slab     []uint64
	strings  int
	factors  []operator.Factor
}

func (b *builder) gate(c *circuit.Circuit, g int) error {
	start := len(b.Ops)
	b.Ops = append(b.Ops, Op{Kind: Truncate})
	if b.cone.gates[g] {
		for angle, axis := range c.Rotations(g) {
			b.rotation(angle, b.renumber(axis))
			if b.tooLarge() {
				break
			}
		}
		b.noise(c.Gate(g))
	}
	// The last gate keeps its mark in any case: it truncates the observable itself.
	if len(b.Ops) == start+1 && g < c.Len()-1 {
		b.Ops = b.Ops[:start]
	}
	if b.tooLarge() {
		return fmt.Errorf("the compiled circuit passes the limit of %d GiB at gate %d of %d, on %d qubits",
			MaxBytes>>30, g+1, c.Len(), len(b.qubits))
	}
	return nil
}

func (b *builder) tooLarge() bool { return 16*b.Words*b.strings+64*len(b.Ops) > MaxBytes }

func (b *builder) rotation(angle float64, axis []operator.Factor) {
	quarters, clifford := quarterTurns(angle)
	if clifford && (b.MaxWeight == 0 || len(axis) == 1 || quarters%2 == 0) {
		b.frame.fold(quarters, axis)
		return
	}
	image := b.image(axis)
	op := Op{Kind: Rotate, Axis: image.bits, angle: angle * image.sign()}
	if op.Sin, op.Cos = math.Sincos(op.angle); clifford {
		op.Sin, op.Cos = math.Round(op.Sin), 0
	}
	b.Ops = append(b.Ops, op)
}

// renumber returns factors with the cone's qubit numbers, until the next call.
func (b *builder) renumber(factors []operator.Factor) []operator.Factor {
	b.factors = b.factors[:0]
	for _, f := range factors {
		if f.Pauli != operator.I {
			b.factors = append(b.factors, operator.Factor{Qubit: b.cone.index[f.Qubit], Pauli: f.Pauli})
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

// start moves the observable through the frame and merges its equal strings.
func (b *builder) start(observable operator.Sum) {
	merged := Terms{Words: b.Words}
	index := make(map[string]int, len(observable))
	var name []byte
	for _, t := range observable {
		image := b.frame.image(b.frame.scratch, b.renumber(t.Factors))
		name, _ = binary.Append(name[:0], binary.LittleEndian, []uint64(image.bits)) // words always encode
		if i, ok := index[string(name)]; ok {
			merged.Coeffs[i] += t.Coeff * image.sign()
			continue
		}
		index[string(name)] = merged.Len()
		merged.Append(image.bits, t.Coeff*image.sign())
	}
	b.Start.Words = b.Words
	for i, c := range merged.Coeffs {
		if c != 0 {
			b.Start.Append(merged.Key(i), c)
		}
	}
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
