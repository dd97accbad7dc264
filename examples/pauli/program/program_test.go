package program_test

import (
	"fmt"
	"log"
	"math"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/examples/pauli/circuit"
	"github.com/rankwire/rankwire/examples/pauli/noise"
	"github.com/rankwire/rankwire/examples/pauli/operator"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/qasm"
)

// Whether programs give the right values is tested in propagate/backendtest.

func compile(source, observable string, opts program.Options) (*program.Program, error) {
	c, err := qasm.Parse("f", []byte(source), qasm.Options{})
	if err != nil {
		return nil, err
	}
	sum, err := operator.Parse(observable, c.Qubits(), operator.Left)
	if err != nil {
		return nil, err
	}
	return program.Compile(c, sum, opts)
}

func ExampleCompile() {
	p, err := compile("qreg q[9]; cx q[2],q[7]; ry(0.5) q[7]; h q[7]; t q[4];", "X7", program.Options{NoPrune: true})
	if err != nil {
		log.Fatal(err)
	}
	// The Clifford gates are gone, and so is the gate outside the light cone.
	fmt.Println("start:", p.AppendFactors(nil, p.Start.Key(0)))
	for _, op := range p.Ops {
		if op.Kind == program.Rotate {
			fmt.Println("rotate about", p.AppendFactors(nil, op.Axis))
		}
	}
	// Output:
	// start: [Z2 Z7]
	// rotate about [Z2 Y7]
}

func shape(p *program.Program) (s string) {
	for _, op := range p.Ops {
		s += string("rsdtp"[op.Kind])
		if op.Cut {
			s += "!"
		}
	}
	return s
}

func TestShape(t *testing.T) {
	plus := operator.State{{X: 1}}
	for _, c := range []struct {
		gates string
		opts  program.Options
		want  string
	}{
		{"rx(1) q[0]; ry(1) q[0];", program.Options{NoPrune: true}, "rtr!"},
		{"rx(1) q[0]; ry(1) q[0]; x q[1];", program.Options{}, "tr!r!p"},
		{"u3(1,2,3) q[0]; id q[0];", program.Options{NoPrune: true}, "trrt"}, // Z commutes with the last rz
		{"ry(1) q[0]; rx(1) q[0]; id q[0];", program.Options{State: plus}, "tr!r!p"},
		{"rx(1) q[0]; id q[0];", program.Options{State: plus}, "tr!"},
		{"cx q[0],q[1]; h q[0];", program.Options{MaxWeight: 1, NoPrune: true}, "trt"},
		{"h q[0]; id q[0];", program.Options{Noise: noise.Model{{Gates: []string{"H"}, Channel: noise.Dephasing(.1)}}}, "tst"},
	} {
		p, err := compile("qreg q[2];"+c.gates, "Z0", c.opts)
		if err != nil || shape(p) != c.want {
			t.Errorf("%s: got %s, %v; want %s", c.gates, shape(p), err, c.want)
		}
	}
}

func TestAlmostCliffordIsNotFolded(t *testing.T) {
	for angle, want := range map[string]string{"1.570796326794897": "t", "1.5707963": "rt", "1e20*pi": "rt"} {
		p, err := compile("qreg q[1]; rx("+angle+") q;", "Z0", program.Options{NoPrune: true})
		if err != nil || shape(p) != want {
			t.Errorf("%s: got %s, %v; want %s", angle, shape(p), err, want)
		}
	}
}

func TestOnlyTheLightConeCounts(t *testing.T) {
	p, err := compile("qreg q[1000000]; rx(1) q; cx q[5],q[999999];", "Z5 + 2*Z5 - 3*X5 + 3*X5", program.Options{NoPrune: true})
	if err != nil || p.Words != 1 || p.Start.Len() != 1 || p.Start.Coeffs[0] != 3 {
		t.Fatalf("got %+v, %v", p, err)
	}
	_, err = compile("qreg a[20000]; qreg b[1]; cx a,b[0];", "Z20000", program.Options{})
	if err == nil || !strings.Contains(err.Error(), "light cone has 20001 qubits") {
		t.Errorf("got %v", err)
	}
}

func TestRefusals(t *testing.T) {
	rule := func(gate string, c noise.Channel) program.Options {
		return program.Options{Noise: noise.Model{{Gates: []string{gate}, Channel: c}}}
	}
	for want, opts := range map[string]program.Options{
		`"cnot"`:              rule("cnot", noise.Dephasing(.1)),
		"between 0 and 1":     rule("cx", noise.Dephasing(2)),
		"matches nothing":     rule("cz", noise.Dephasing(.1)),
		"empty":               rule("cx", noise.Channel{}),
		"cannot follow":       rule("all", noise.Pauli(map[string]float64{"XX": .1})),
		"negative":            {MaxWeight: -1},
		"Bloch sphere":        {State: operator.State{{X: 1, Z: 1}}},
		"state has 3 qubits,": {State: make(operator.State, 3)},
	} {
		if _, err := compile("qreg q[2]; h q[0]; cx q[0],q[1];", "Z0", opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func BenchmarkCompileMillionGates(b *testing.B) {
	c := circuit.New(100)
	for i := range 500_000 {
		if c.Append("rz", []int{i % 100}, math.Sqrt(float64(i))) != nil || c.Append("cx", []int{i % 100, (i + 1) % 100}) != nil {
			b.Fatal("a gate was refused")
		}
	}
	for b.Loop() {
		if _, err := program.Compile(c, operator.Sum{{Coeff: 1, Factors: []operator.Factor{operator.X.On(0)}}}, program.Options{}); err != nil {
			b.Fatal(err)
		}
	}
}
