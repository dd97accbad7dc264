package circuit_test

import (
	"errors"
	"fmt"
	"log"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/examples/pauli/circuit"
	"github.com/rankwire/rankwire/examples/pauli/internal/oracle"
	"github.com/rankwire/rankwire/examples/pauli/operator"
)

func Example() {
	c := circuit.New(3)
	if err := errors.Join(
		c.Append("crz", []int{0, 1}, 0.5),
		c.Rotate(0.3, operator.X.On(0), operator.Y.On(2)),
	); err != nil {
		log.Fatal(err)
	}
	for g := range c.Len() {
		name, qubits := c.Gate(g)
		fmt.Println(name, qubits)
		for angle, axis := range c.Rotations(g) {
			fmt.Println(" ", angle, axis)
		}
	}
	// Output:
	// crz [0 1]
	//   0.25 [Z1]
	//   -0.25 [Z0 Z1]
	// rotation [0 2]
	//   0.3 [X0 Y2]
}

// checkGate compares a circuit of one gate with a matrix, up to a phase, on a random state.
func checkGate(t *testing.T, r *rand.Rand, c *circuit.Circuit, m oracle.Matrix, qubits []int) {
	t.Helper()
	want := oracle.Vector(oracle.RandomUnitary(r, c.Qubits())[:1<<c.Qubits()])
	got := append(oracle.Vector{}, want...)
	want.Apply(m, qubits...)
	for angle, axis := range c.Rotations(0) {
		p, on := oracle.Matrix{1}, []int{}
		for _, f := range axis {
			p, on = oracle.Kron(p, oracle.Paulis[f.Pauli]), append(on, int(f.Qubit))
		}
		got.Apply(oracle.Rotation(angle, p), on...)
	}
	phase := got[0] / want[0]
	for i := range want {
		if !(cmplx.Abs(got[i]-phase*want[i]) < 1e-11) {
			name, _ := c.Gate(0)
			t.Fatalf("%s %v: amplitude %d is %v, want %v", name, m, i, got[i]/phase, want[i])
		}
	}
}

func TestStandardGatesMatchTheirMatrices(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	params := [4]float64{0.7, -1.9, 2.3, 0.4}
	for name, m := range oracle.Gates(params) {
		s, _ := circuit.Standard(name)
		c, qubits := circuit.New(5), r.Perm(5)[:s.Qubits]
		if err := c.Append(name, qubits, params[:s.Params]...); err != nil {
			t.Fatal(err)
		}
		checkGate(t, r, c, m, qubits)
	}
}

func TestUnitary(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	var matrices []oracle.Matrix
	for _, m := range oracle.Gates([4]float64{math.Pi, 1e-9, -math.Pi / 2}) { // degenerate cases
		if len(m) == 4 {
			matrices = append(matrices, oracle.Kron(m, oracle.Paulis[r.IntN(4)]))
		}
		if len(m) <= 16 {
			matrices = append(matrices, m, m.Scale(1i), m.Scale(cmplx.Rect(1, math.Pi/4)))
		}
	}
	for i := range 200 {
		matrices = append(matrices, oracle.RandomUnitary(r, 1+i%2))
	}
	for _, m := range matrices {
		c, qubits := circuit.New(3), r.Perm(3)[:1+len(m)/16]
		if err := c.Unitary(m, qubits...); err != nil {
			t.Fatal(err)
		}
		checkGate(t, r, c, m, qubits)
	}
}

func TestRefusalsChangeNothing(t *testing.T) {
	c := circuit.New(2)
	for want, err := range map[string]error{
		"unknown gate":        c.Append("hadamard", []int{0}),
		"takes 1 parameters":  c.Append("rx", []int{0}),
		"qubit 2 is outside":  c.Append("h", []int{2}),
		"qubit -1 is outside": c.Rotate(1, operator.X.On(-5)),
		"twice":               c.Append("cx", []int{1, 1}),
		"usable angle":        c.Append("rx", []int{0}, math.NaN()),
		"not X, Y or Z":       c.Rotate(1, operator.I.On(0)),
		"not unitary":         c.Unitary([]complex128{1, 1, 0, 1}, 0),
		"4 entries":           c.Unitary([]complex128{1, 0, 0, 1}, 0, 1),
		"outside its group": c.Group("g", []int{0}, func() error {
			return errors.Join(c.Append("t", []int{0}), c.Append("h", []int{1}))
		}),
		"do not nest": c.Group("g", []int{0}, func() error { return c.Group("h", nil, nil) }),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := c.Append("id", []int{0}); err != nil || c.Len() != 1 {
		t.Fatalf("%d gates, error %v", c.Len(), err)
	}
	for angle := range c.Rotations(0) {
		t.Errorf("a refused rotation by %v is left", angle)
	}
}
