// Package oracle simulates small circuits with dense matrices, for tests. It
// takes nothing from the simulator but the types that name Pauli strings.
package oracle

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
)

// A Matrix is square, row by row. Its first qubit is the most significant bit of an index.
type Matrix []complex128

// Paulis holds the one-qubit matrices, indexed by operator.Pauli.
var Paulis = [4]Matrix{{1, 0, 0, 1}, {0, 1, 1, 0}, {1, 0, 0, -1}, {0, -1i, 1i, 0}}

func (m Matrix) size() int { return int(math.Sqrt(float64(len(m)))) }

func build(size int, entry func(i, j int) complex128) Matrix {
	m := make(Matrix, size*size)
	for k := range m {
		m[k] = entry(k/size, k%size)
	}
	return m
}

// Scale returns c·m.
func (m Matrix) Scale(c complex128) Matrix {
	n := m.size()
	return build(n, func(i, j int) complex128 { return c * m[i*n+j] })
}

func (m Matrix) dagger() Matrix {
	n := m.size()
	return build(n, func(i, j int) complex128 { return cmplx.Conj(m[j*n+i]) })
}

func (m Matrix) times(b Matrix) Matrix {
	n := m.size()
	return build(n, func(i, j int) (sum complex128) {
		for k := range n {
			sum += m[i*n+k] * b[k*n+j]
		}
		return sum
	})
}

// Kron returns the tensor product.
func Kron(a, b Matrix) Matrix {
	n, m := a.size(), b.size()
	return build(n*m, func(i, j int) complex128 { return a[i/m*n+j/m] * b[i%m*m+j%m] })
}

// Rotation returns exp(-i·angle·p/2) for a Pauli matrix p.
func Rotation(angle float64, p Matrix) Matrix {
	m := p.Scale(complex(0, -math.Sin(angle/2)))
	for i, n := 0, p.size(); i < n; i++ {
		m[i*n+i] += complex(math.Cos(angle/2), 0)
	}
	return m
}

// diagonal puts blocks of one size along the diagonal.
func diagonal(blocks ...Matrix) Matrix {
	n := blocks[0].size()
	return build(n*len(blocks), func(i, j int) complex128 {
		if i/n != j/n {
			return 0
		}
		return blocks[i/n][i%n*n+j%n]
	})
}

func controlled(controls int, m Matrix) Matrix {
	for range controls {
		m = diagonal(m.times(m.dagger()), m)
	}
	return m
}

// RandomUnitary orthonormalises a matrix of Gaussian entries.
func RandomUnitary(r *rand.Rand, qubits int) Matrix {
	n := 1 << qubits
	m := build(n, func(int, int) complex128 { return complex(r.NormFloat64(), r.NormFloat64()) })
	for i := range n {
		row := m[i*n:][:n]
		for j := range i {
			dot := inner(m[j*n:][:n], row)
			for k := range row {
				row[k] -= dot * m[j*n+k]
			}
		}
		norm := cmplx.Sqrt(inner(row, row))
		for k := range row {
			row[k] /= norm
		}
	}
	return m
}

func inner(a, b []complex128) (sum complex128) {
	for i := range a {
		sum += cmplx.Conj(a[i]) * b[i]
	}
	return sum
}

// Gates returns the matrices of Qiskit's qelib1.inc by name. Each takes as many
// of the four parameters as it needs.
func Gates(p [4]float64) map[string]Matrix {
	id, x, z, y := Paulis[0], Paulis[1], Paulis[2], Paulis[3]
	phase := func(angle float64) Matrix { return Matrix{1, 0, 0, cmplx.Rect(1, angle)} }
	u := func(theta, phi, lambda float64) Matrix {
		sin, cos := math.Sincos(theta / 2)
		return Matrix{complex(cos, 0), -cmplx.Rect(sin, lambda), cmplx.Rect(sin, phi), cmplx.Rect(cos, phi+lambda)}
	}
	h, sx := Matrix{1, 1, 1, -1}.Scale(1/math.Sqrt2), Matrix{1 + 1i, 1 - 1i, 1 - 1i, 1 + 1i}.Scale(.5)
	swap := Matrix{1, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 1}
	u3 := u(p[0], p[1], p[2])
	return map[string]Matrix{
		"id": id, "u0": id, "x": x, "y": y, "z": z, "h": h, "sx": sx, "sxdg": sx.dagger(),
		"s": phase(math.Pi / 2), "sdg": phase(-math.Pi / 2), "t": phase(math.Pi / 4), "tdg": phase(-math.Pi / 4),
		"rx": Rotation(p[0], x), "ry": Rotation(p[0], y), "rz": Rotation(p[0], z), "p": phase(p[0]), "u1": phase(p[0]),
		"u2": u(math.Pi/2, p[0], p[1]), "U": u3, "u": u3, "u3": u3,
		"CX": controlled(1, x), "cx": controlled(1, x), "cy": controlled(1, y), "cz": controlled(1, z),
		"ch": controlled(1, h), "csx": controlled(1, sx), "swap": swap,
		"rxx": Rotation(p[0], Kron(x, x)), "rzz": Rotation(p[0], Kron(z, z)),
		"crx": controlled(1, Rotation(p[0], x)), "cry": controlled(1, Rotation(p[0], y)), "crz": controlled(1, Rotation(p[0], z)),
		"cp": controlled(1, phase(p[0])), "cu1": controlled(1, phase(p[0])),
		"cu3": controlled(1, u3), "cu": controlled(1, u3.Scale(cmplx.Rect(1, p[3]))),
		"ccx": controlled(2, x), "cswap": controlled(1, swap), "rccx": diagonal(id, id, z, y),
		"c3x": controlled(3, x), "c3sqrtx": controlled(3, sx), "c4x": controlled(4, x),
		"rc3x": diagonal(id, id, id, id, id, id, z.Scale(1i), y.Scale(1i)),
	}
}
