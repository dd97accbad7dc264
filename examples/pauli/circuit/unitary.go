package circuit

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"
	"sync"
)

// Unitary adds an arbitrary one- or two-qubit gate, named "unitary". The matrix
// is given row by row, and the first qubit is the most significant bit of its
// indices, as in textbooks: the usual CNOT matrix has its control first.
func (c *Circuit) Unitary(matrix []complex128, qubits ...int) error {
	size := 1 << len(qubits)
	if len(qubits) < 1 || len(qubits) > 2 || len(matrix) != size*size {
		return fmt.Errorf("a unitary has 4 entries on one qubit or 16 on two, not %d on %d", len(matrix), len(qubits))
	}
	if err := c.check("unitary", qubits); err != nil {
		return err
	}
	for i := range size {
		for j := range size {
			dot := inner(matrix[i*size:][:size], matrix[j*size:][:size])
			if i == j {
				dot--
			}
			if !(cmplx.Abs(dot) <= 1e-9) {
				return fmt.Errorf("the matrix is not unitary: the product of rows %d and %d is off by %.2g", i, j, cmplx.Abs(dot))
			}
		}
	}
	expansion{c, qubits}.unitary(matrix)
	c.endGate("unitary", qubits)
	return nil
}

// unitary adds a matrix on one or two qubits, up to its global phase.
func (e expansion) unitary(matrix []complex128) {
	if len(e.qubits) == 1 {
		e.oneQubit(matrix)
	} else {
		e.twoQubit(matrix4(matrix))
	}
}

func inner(a, b []complex128) (sum complex128) {
	for i := range a {
		sum += cmplx.Conj(a[i]) * b[i]
	}
	return sum
}

func (e expansion) oneQubit(u []complex128) {
	root := cmplx.Sqrt(u[0]*u[3] - u[1]*u[2])
	sum, difference := cmplx.Phase(u[3]/root), cmplx.Phase(u[2]/root)
	e.euler(2*math.Atan2(cmplx.Abs(u[2]), cmplx.Abs(u[3])), sum+difference, sum-difference)
}

// twoQubit uses SU(4) ≅ Spin(6). A unitary acts on antisymmetric matrices by
// A → UAUᵀ, which in the right basis is a real rotation of six dimensions, and
// each of the 15 Pauli strings turns one coordinate plane. So Givens rotations
// that reduce the 6×6 matrix to the identity spell the gate, with no eigenvalue
// problem and no special cases.
func (e expansion) twoQubit(u matrix4) {
	r := sixDimensional(u)
	type step struct {
		angle float64
		label string
	}
	var steps []step
	for i := range 5 {
		for j := i + 1; j < 6; j++ {
			if math.Abs(r[j][i]) < 1e-15 && r[i][i] > -1e-15 {
				continue
			}
			angle := math.Atan2(r[j][i], r[i][i])
			sin, cos := math.Sincos(angle)
			for k := range 6 {
				r[i][k], r[j][k] = cos*r[i][k]+sin*r[j][k], cos*r[j][k]-sin*r[i][k]
			}
			p := planes()[i][j]
			steps = append(steps, step{p.sense * angle, p.label})
		}
	}
	for _, s := range slices.Backward(steps) {
		e.turn(s.angle, s.label)
	}
}

// A plane holds the string whose rotation turns one basis vector towards
// another (sense 1) or away from it (sense -1).
type plane struct {
	label string
	sense float64
}

// planes returns the plane of each pair of basis vectors i < j.
var planes = sync.OnceValue(func() (table [6][6]plane) {
	for k := 1; k < 16; k++ {
		label := string([]byte{"IXYZ"[k/4], "IXYZ"[k%4]})
		quarter := pauliMatrix(label, -1i/math.Sqrt2)
		for d := range 4 {
			quarter[5*d] += 1 / math.Sqrt2
		}
		for j, row := range sixDimensional(quarter) {
			for i, v := range row[:j] {
				if math.Abs(v) > .5 {
					table[i][j] = plane{label, math.Copysign(1, v)}
				}
			}
		}
	}
	return table
})

// sixDimensional returns the rotation of six dimensions that u stands for.
func sixDimensional(u matrix4) (r [6][6]float64) {
	basis := [6]matrix4{
		pauliMatrix("IY", 1), pauliMatrix("YX", 1), pauliMatrix("YZ", 1),
		pauliMatrix("YI", 1), pauliMatrix("XY", 1), pauliMatrix("ZY", 1),
	}
	// Scale the basis so that every member has Pfaffian 1.
	for k := range basis {
		root := cmplx.Sqrt(basis[k].pfaffian())
		for i := range basis[k] {
			basis[k][i] /= root
		}
	}
	// The Pfaffian of an image is det u, whose root removes the global phase.
	root := cmplx.Sqrt(u.congruence(basis[0]).pfaffian())
	for j, a := range basis {
		image := u.congruence(a)
		for i, b := range basis {
			r[i][j] = real(inner(b[:], image[:]) / (4 * root))
		}
	}
	return r
}

type matrix4 [16]complex128

func pauliMatrix(label string, scale complex128) (m matrix4) {
	single := map[byte][4]complex128{'I': {1, 0, 0, 1}, 'X': {0, 1, 1, 0}, 'Y': {0, -1i, 1i, 0}, 'Z': {1, 0, 0, -1}}
	high, low := single[label[0]], single[label[1]]
	for i := range 4 {
		for j := range 4 {
			m[4*i+j] = scale * high[i/2*2+j/2] * low[i%2*2+j%2]
		}
	}
	return m
}

func (m matrix4) pfaffian() complex128 { return m[1]*m[11] - m[2]*m[7] + m[3]*m[6] }

// congruence returns m·a·mᵀ.
func (m matrix4) congruence(a matrix4) (out matrix4) {
	for ij := range out {
		for kl, v := range a {
			if v != 0 {
				out[ij] += m[ij/4*4+kl/4] * v * m[ij%4*4+kl%4]
			}
		}
	}
	return out
}
