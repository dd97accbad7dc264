// Package operator describes observables as sums of Pauli strings, and product
// states, and reads both from text.
//
// The sparse form names each qubit: "0.5*X13 Y9 - Z2". The dense form has one
// letter per qubit, "0.5*XIZ", and needs an Order, because programs disagree on
// which end is qubit 0.
package operator

import (
	"fmt"
	"math"
	"strconv"
)

// Pauli is a one-qubit Pauli matrix. Bit 0 is its X part and bit 1 its Z part.
type Pauli uint8

// The Pauli matrices.
const (
	I Pauli = iota
	X
	Z
	Y
)

const letters = "IXZY"

// String returns the matrix's letter.
func (p Pauli) String() string { return letters[p&3 : p&3+1] }

// On returns p acting on a qubit.
func (p Pauli) On(qubit int) Factor {
	return Factor{Qubit: int32(min(max(qubit, -1), math.MaxInt32)), Pauli: p}
}

// Anticommutes reports whether pq = -qp.
func (p Pauli) Anticommutes(q Pauli) bool { return p != I && q != I && p != q }

// ParsePauli reads one of the letters I, X, Y and Z, in either case.
func ParsePauli(letter byte) (Pauli, bool) {
	for p := range Pauli(4) {
		if letters[p] == letter&^0x20 {
			return p, true
		}
	}
	return I, false
}

// A Factor is a Pauli matrix on one qubit.
type Factor struct {
	Qubit int32
	Pauli Pauli
}

// String returns the sparse form, such as "X13".
func (f Factor) String() string { return f.Pauli.String() + strconv.Itoa(int(f.Qubit)) }

// A Term is a real multiple of a product of factors on distinct qubits.
type Term struct {
	Coeff   float64
	Factors []Factor
}

// AppendTo appends the sparse form, which Parse reads back exactly.
func (t Term) AppendTo(b []byte) []byte {
	b = append(strconv.AppendFloat(b, t.Coeff, 'g', -1, 64), '*')
	if len(t.Factors) == 0 {
		return append(b, 'I')
	}
	for i, f := range t.Factors {
		if i > 0 {
			b = append(b, ' ')
		}
		b = strconv.AppendInt(append(b, letters[f.Pauli&3]), int64(f.Qubit), 10)
	}
	return b
}

// String returns the sparse form.
func (t Term) String() string { return string(t.AppendTo(nil)) }

// maxCoeff keeps the squares of coefficients, and their sums, finite.
const maxCoeff = 1e100

// Check reports a coefficient that is out of range, or the first factor that
// repeats a qubit or lies outside a register of the given size.
func (t Term) Check(qubits int) error {
	if !(math.Abs(t.Coeff) <= maxCoeff) {
		return fmt.Errorf("coefficient %v is out of range: the largest is %v", t.Coeff, maxCoeff)
	}
	seen := make(map[int32]bool)
	for _, f := range t.Factors {
		switch {
		case f.Pauli > Y:
			return fmt.Errorf("the factor on qubit %d is not I, X, Y or Z", f.Qubit)
		case f.Qubit < 0 || int(f.Qubit) >= qubits:
			return fmt.Errorf("factor %q is outside the circuit, whose qubits are 0 to %d", f, qubits-1)
		case seen[f.Qubit]:
			return fmt.Errorf("factor %q repeats qubit %d within one term", f, f.Qubit)
		}
		seen[f.Qubit] = true
	}
	return nil
}

// A Sum is an observable. Equal strings may repeat; their coefficients add up.
type Sum []Term

// Order says which end of a dense label is qubit 0.
type Order uint8

// The orders. With Unstated, a label that reads differently backwards is an error.
const (
	Unstated Order = iota
	Left           // qubit 0 comes first, as in Stim and Cirq
	Right          // qubit 0 comes last, as in Qiskit
)

// arrange returns a dense label with qubit 0 first.
func (o Order) arrange(label string, qubits int) (string, error) {
	if len(label) != qubits {
		return "", fmt.Errorf("label %.40q has length %d, but the circuit has %d qubits", label, len(label), qubits)
	}
	reversed := make([]byte, qubits)
	for i := range reversed {
		reversed[i] = label[qubits-1-i]
	}
	switch {
	case o == Right:
		return string(reversed), nil
	case o == Unstated && string(reversed) != label:
		return "", fmt.Errorf("label %.40q needs a qubit order: say whether qubit 0 is left or right (--qubit0)", label)
	}
	return label, nil
}
