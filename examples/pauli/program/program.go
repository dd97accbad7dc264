// Package program compiles a circuit, an observable and a noise model into the
// operations that evolve the observable backwards through the circuit.
//
// Compile keeps only the gates and qubits in the observable's light cone, folds
// Clifford gates into the axes of the other rotations, marks where each whole
// gate ends, and adds the points at which terms can be pruned. A backend then
// needs only the five kinds of Op.
package program

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/rankwire/rankwire/examples/pauli/circuit"
	"github.com/rankwire/rankwire/examples/pauli/operator"
)

// A Program is a compiled simulation. It is read-only.
type Program struct {
	Words     int   // words in each half of every String
	Start     Terms // the sum before the first operation
	Ops       []Op
	MaxWeight int // the weight limit that Truncate applies, or 0

	// Slopes holds, for each rotation that depends on the circuit's parameters,
	// the derivatives of the angle whose cosine and sine it has.
	Slopes [][]circuit.Slope
	Params int // how many parameters the circuit has

	// Steps are the places before the end at which the sum has a value too.
	Steps []Step

	overlap *termSet         // the operator that takes the place of the initial state, or nil
	qubits  []int32          // the circuit's number for each qubit of a String
	state   []operator.Bloch // by qubit of a String
}

// IsOverlap reports whether the value is the overlap with an operator, so that
// the initial state has no part in it.
func (p *Program) IsOverlap() bool { return p.overlap != nil }

// Sensitivity bounds how far a dropped term with a coefficient of 1 can move the value.
func (p *Program) Sensitivity() float64 {
	if p.overlap == nil {
		return 1
	}
	var squares float64
	for _, c := range p.overlap.Coeffs {
		squares += c * c
	}
	return math.Sqrt(squares)
}

// Expect returns what a string of the final sum adds to the value, for a
// coefficient of 1.
func (p *Program) Expect(s String) float64 {
	if p.overlap != nil {
		return p.overlap.coeff(s)
	}
	value := 1.0
	for w := range p.Words {
		for m := s[w] | s[p.Words+w]; m != 0; m &= m - 1 {
			q := 64*w + bits.TrailingZeros64(m)
			value *= p.state[q].Expect(s.At(q))
			if value == 0 {
				return 0
			}
		}
	}
	return value
}

// State returns the initial state of each qubit of a String.
func (p *Program) State() []operator.Bloch { return p.state }

// AppendFactors appends the factors of a string of the final sum, with the
// circuit's qubit numbers.
func (p *Program) AppendFactors(dst []operator.Factor, s String) []operator.Factor {
	for w := range p.Words {
		for m := s[w] | s[p.Words+w]; m != 0; m &= m - 1 {
			q := 64*w + bits.TrailingZeros64(m)
			dst = append(dst, operator.Factor{Qubit: p.qubits[q], Pauli: s.At(q)})
		}
	}
	return dst
}

// Fingerprint is equal for programs that pass through the same sums.
func (p *Program) Fingerprint() [sha256.Size]byte {
	hash := sha256.New()
	out := bufio.NewWriter(hash)
	put := func(words ...uint64) {
		for _, w := range words {
			_, _ = out.Write(binary.LittleEndian.AppendUint64(out.AvailableBuffer(), w)) // a hash cannot fail
		}
	}
	putFloats := func(values ...float64) {
		for _, v := range values {
			put(math.Float64bits(v))
		}
	}
	put(uint64(len(p.qubits)), uint64(p.MaxWeight), uint64(p.Start.Len()), uint64(len(p.Ops)))
	for _, q := range p.qubits {
		put(uint64(q))
	}
	put(p.Start.Keys...)
	putFloats(p.Start.Coeffs...)
	for i := range p.Ops {
		op := &p.Ops[i]
		put(uint64(op.Kind))
		put(op.Axis...)
		putFloats(op.angle)
		if op.Channel != nil {
			put(uint64(len(op.Channel.Probes)))
			for _, probe := range op.Channel.Probes {
				put(probe...)
			}
			putFloats(op.Channel.Factors...)
		}
	}
	// The values of earlier steps are part of a run's progress.
	for _, step := range p.Steps {
		put(uint64(step.Ops))
	}
	for q := 0; q < len(p.state) && p.Steps != nil; q++ {
		putFloats(p.state[q].X, p.state[q].Y, p.state[q].Z)
	}
	if p.overlap != nil && p.Steps != nil {
		put(p.overlap.Keys...)
		putFloats(p.overlap.Coeffs...)
	}
	_ = out.Flush()
	return [sha256.Size]byte(hash.Sum(nil))
}
