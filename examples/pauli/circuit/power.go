package circuit

import (
	"errors"
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/rankwire/rankwire/examples/pauli/operator"
)

// Power returns s to any real power: each eigenvalue exp(iφ), with φ in (-π, π],
// becomes exp(i·exponent·φ). The sequence is one rotation and a phase, or else
// acts on at most two qubits and depends on no parameter.
func (s Sequence) Power(exponent float64) (Sequence, error) {
	var phase Angle
	var turns Sequence
	var qubits []int
	for _, r := range s {
		if len(r.Axis) == 0 {
			phase = Angle{phase.Value + r.Angle.Value, CombineSlopes(1, phase.Slopes, 1, r.Angle.Slopes)}
			continue
		}
		turns = append(turns, r)
		for _, f := range r.Axis {
			qubits = append(qubits, int(f.Qubit))
		}
	}
	slices.Sort(qubits)
	qubits = slices.Compact(qubits)
	switch {
	case len(turns) == 0:
		phase.Value = -2 * principal(-phase.Value/2)
		return Sequence{{Angle: phase.Times(exponent)}}, nil
	case len(turns) == 1:
		angle := turns[0].Angle
		plus, minus := principal(-(phase.Value+angle.Value)/2), principal(-(phase.Value-angle.Value)/2)
		phase.Value, angle.Value = -plus-minus, minus-plus
		return Sequence{{Angle: phase.Times(exponent)}, {angle.Times(exponent), turns[0].Axis}}, nil
	case len(qubits) > 2:
		return nil, errors.New("a fractional power is known only for a gate on one or two qubits, or a single rotation; write its controls as ctrl @")
	case slices.ContainsFunc(s, func(r Rotation) bool { return r.Angle.Slopes != nil }):
		return nil, errors.New("a fractional power has a gradient only if the gate is a single rotation")
	}
	want, err := s.matrix(qubits).power(exponent)
	if err != nil {
		return nil, err
	}
	power := record(qubits, func(e expansion) { e.unitary(want) })
	missing := cmplx.Phase(inner(power.matrix(qubits), want))
	return append(power, Rotation{Angle: Angle{Value: -2 * missing}}), nil
}

// principal reduces a phase to (-π, π], and takes one that rounding has moved
// just past -π as π.
func principal(phase float64) float64 {
	phase = math.Remainder(phase, 2*math.Pi)
	if phase < -math.Pi+1e-12 {
		return math.Pi
	}
	return phase
}

// A dense is a square matrix on a few qubits, row by row. The first qubit is the
// most significant bit of an index.
type dense []complex128

func identity(qubits int) dense {
	m := make(dense, 1<<(2*qubits))
	for i := 0; i < len(m); i += 1<<qubits + 1 {
		m[i] = 1
	}
	return m
}

func (s Sequence) matrix(qubits []int) dense {
	m := identity(len(qubits))
	for _, r := range s {
		m.rotate(r.Angle.Value, r.Axis, qubits)
	}
	return m
}

// rotate multiplies m, which is on one or two qubits, by a rotation from the left.
func (m dense) rotate(angle float64, axis []operator.Factor, qubits []int) {
	sin, cos := math.Sincos(angle / 2)
	var flips, signs int
	weight := complex(0, -sin)
	for _, f := range axis {
		bit := 1 << (len(qubits) - 1 - slices.Index(qubits, int(f.Qubit)))
		flips |= bit * int(f.Pauli&1)
		signs |= bit * int(f.Pauli>>1)
		if f.Pauli == operator.Y {
			weight *= 1i
		}
	}
	var old [16]complex128
	copy(old[:], m)
	size := 1 << len(qubits)
	for row := range size {
		from, w := row^flips, weight
		if both := from & signs; (both^both>>1)&1 != 0 {
			w = -w
		}
		for column := range size {
			m[row*size+column] = complex(cos, 0)*old[row*size+column] + w*old[from*size+column]
		}
	}
}

// power takes the principal power of a unitary U. The Hermitian part of cU has
// U's eigenvectors, unless c gives two eigenvalues the same real part; then
// another c is tried.
func (m dense) power(exponent float64) (dense, error) {
	for _, turn := range []float64{.6, 1.9, 2.5, .1} {
		if result, ok := m.powerVia(cmplx.Rect(1, turn), exponent); ok {
			return result, nil
		}
	}
	return nil, errors.New("the gate's eigenvectors were not found, so it has no fractional power")
}

func (m dense) powerVia(c complex128, exponent float64) (dense, bool) {
	// As a real matrix of twice the size it has each eigenvector w twice, as w and iw.
	n := int(math.Sqrt(float64(len(m))))
	embedded := mat.NewSymDense(2*n, nil)
	for i := range n {
		for j := range n {
			h := c*m[i*n+j] + cmplx.Conj(c*m[j*n+i])
			embedded.SetSym(i, j, real(h))
			embedded.SetSym(n+i, n+j, real(h))
			embedded.SetSym(n+i, j, imag(h))
		}
	}
	var eigen mat.EigenSym
	if !eigen.Factorize(embedded, true) {
		return nil, false
	}
	var vectors mat.Dense
	eigen.VectorsTo(&vectors)
	result, w, image := make(dense, len(m)), make([]complex128, n), make([]complex128, n)
	for k := range 2 * n {
		for i := range w {
			w[i] = complex(vectors.At(i, k), vectors.At(n+i, k))
		}
		clear(image)
		for ij, v := range m {
			image[ij/n] += v * w[ij%n]
		}
		value := inner(w, image)
		for i := range w {
			if cmplx.Abs(image[i]-value*w[i]) > 1e-12 {
				return nil, false
			}
		}
		half := cmplx.Rect(.5, exponent*principal(cmplx.Phase(value)))
		for ij := range result {
			result[ij] += half * w[ij/n] * cmplx.Conj(w[ij%n])
		}
	}
	return result, true
}
