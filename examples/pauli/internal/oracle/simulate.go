package oracle

import (
	"math"
	"math/cmplx"
	"slices"

	"github.com/rankwire/rankwire/examples/pauli/operator"
)

// apply multiplies m into the given bits of a vector's index.
func apply(v []complex128, m Matrix, bits []int) {
	n := m.size()
	spread, all := make([]int, n), 0
	for i := range spread {
		for k, bit := range bits {
			spread[i] |= i >> (len(bits) - 1 - k) & 1 << bit
		}
		all |= spread[i]
	}
	old := make([]complex128, n)
	for base := range v {
		if base&all != 0 {
			continue
		}
		for i, s := range spread {
			old[i], v[base|s] = v[base|s], 0
		}
		for j, value := range old {
			for i := 0; i < n && value != 0; i++ {
				v[base|spread[i]] += m[i*n+j] * value
			}
		}
	}
}

// A Vector is a pure state.
type Vector []complex128

// NewVector returns |0…0⟩.
func NewVector(qubits int) Vector { return append(Vector{1}, make(Vector, 1<<qubits-1)...) }

// Apply applies a gate.
func (v Vector) Apply(m Matrix, qubits ...int) { apply(v, m, qubits) }

// applyTerm returns a copy of v with a term's factors applied.
func applyTerm(v []complex128, t operator.Term) []complex128 {
	v = slices.Clone(v)
	for _, f := range t.Factors {
		apply(v, Paulis[f.Pauli], []int{int(f.Qubit)})
	}
	return v
}

// Expect returns the expectation value of an observable.
func (v Vector) Expect(observable operator.Sum) (value float64) {
	for _, t := range observable {
		value += t.Coeff * real(inner(v, applyTerm(v, t)))
	}
	return value
}

// A Density is a mixed state. The low bits of an index are the row.
type Density struct {
	qubits  int
	entries []complex128
}

// NewDensity returns |0…0⟩⟨0…0|.
func NewDensity(qubits int) *Density { return &Density{qubits, NewVector(2 * qubits)} }

// Apply applies the channel with the given Kraus matrices; a gate has one.
func (d *Density) Apply(kraus []Matrix, qubits ...int) {
	columns := make([]int, len(qubits))
	for i, q := range qubits {
		columns[i] = d.qubits + q
	}
	sum := make([]complex128, len(d.entries))
	for _, k := range kraus {
		part, n := slices.Clone(d.entries), k.size()
		apply(part, k, qubits)
		apply(part, build(n, func(i, j int) complex128 { return cmplx.Conj(k[i*n+j]) }), columns)
		for i, v := range part {
			sum[i] += v
		}
	}
	d.entries = sum
}

// Expect returns the expectation value of an observable.
func (d *Density) Expect(observable operator.Sum) (value float64) {
	for _, t := range observable {
		product := applyTerm(d.entries, t)
		for i := range 1 << d.qubits {
			value += t.Coeff * real(product[i<<d.qubits|i])
		}
	}
	return value
}

// A PauliVector holds an operator's coefficient for every Pauli string. Bits 2q
// and 2q+1 of an index are the operator.Pauli on qubit q.
type PauliVector []complex128

// NewPauliVector returns the coefficients of an observable.
func NewPauliVector(qubits int, observable operator.Sum) PauliVector {
	v := make(PauliVector, 1<<(2*qubits))
	for _, t := range observable {
		v[Index(t.Factors)] += complex(t.Coeff, 0)
	}
	return v
}

// Index returns the place of a string in a PauliVector.
func Index(factors []operator.Factor) (index int) {
	for _, f := range factors {
		index |= int(f.Pauli) << (2 * f.Qubit)
	}
	return index
}

// Conjugate turns the operator O into the sum of K†·O·K over the Kraus matrices.
func (v PauliVector) Conjugate(kraus []Matrix, qubits ...int) {
	basis := []Matrix{{1}}
	var bits []int
	for _, q := range qubits {
		bits = append(bits, 2*q+1, 2*q)
		var longer []Matrix
		for _, m := range basis {
			longer = append(longer, Kron(m, Paulis[0]), Kron(m, Paulis[1]), Kron(m, Paulis[2]), Kron(m, Paulis[3]))
		}
		basis = longer
	}
	transfer := make(Matrix, len(basis)*len(basis))
	for j, from := range basis {
		for _, k := range kraus {
			image := k.dagger().times(from).times(k)
			for i, to := range basis {
				transfer[i*len(basis)+j] += complex(real(inner(to, image))/float64(k.size()), 0)
			}
		}
	}
	apply(v, transfer, bits)
}

// Truncate drops the terms at or below a threshold and, unless maxWeight is 0,
// those with more factors. It returns how many are left and the sums of |c| and c² dropped.
func (v PauliVector) Truncate(threshold float64, maxWeight int) (terms int64, dropped, squared float64) {
	for index, c := range v {
		weight := 0
		for i := index; i != 0 && maxWeight > 0; i >>= 2 {
			weight += min(1, i&3)
		}
		if abs := math.Abs(real(c)); abs <= threshold || weight > maxWeight {
			v[index], dropped, squared = 0, dropped+abs, squared+abs*abs
		} else {
			terms++
		}
	}
	return terms, dropped, squared
}
