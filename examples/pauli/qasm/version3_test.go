package qasm_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/examples/pauli/circuit"
	"github.com/rankwire/rankwire/examples/pauli/internal/oracle"
	"github.com/rankwire/rankwire/examples/pauli/qasm"
)

const tour3 = `/* Two
lines. */ OPENQASM 3.0;
include "stdgates.inc";
const int[32] n = 2 ** 2;
input float[64] θ;
qubit[n] q; qubit extra;
bit[2] c = "01"; output bit flag;
duration pause = 2 * 10ns; stretch gap;
let ends = q[{0, -1}] ++ extra;
float t = τ / 4;
t /= 2;
gate twice(a) v { for int k in [1:2] { rx(k * a) v; } gphase(a); }
@tool.note anything at all
pragma another tool's
for uint i in [0:2:n - 1] { rz(i / 4) q[(i + 1) / 2]; }
for float x in {0.5, θ} ry(x) ends[1];
for int i in [1:0] for int j in {1} { nonsense; }
#pragma braket verbatim
box[1us] { twice(t) ends[2]; delay[gap] q; }
rzz(1) q[:1], q[3:-1:2];
barrier;
c[0:1] = measure q[2:];
#pragma braket result expectation z(q[0]) @ x(q[1])
`

func TestVersion3Tour(t *testing.T) {
	const want = "rz[0] 0[Z0]; rz[1] 0.5[Z1]; ry[3] 0.5[Y3]; ry[3] 3[Y3]; twice[4] 0.7854[X4] 1.571[X4]; rzz[0 3] 1[Z0 Z3]; rzz[1 2] 1[Z1 Z2]; "
	f, err := qasm.Read("f", []byte(tour3), qasm.Options{Inputs: map[string]float64{"θ": 3}})
	if err != nil {
		t.Fatal(err)
	}
	if got := describe(f.Circuit); got != want || f.MeasuredAt != 22 {
		t.Errorf("got %s, measured on line %d", got, f.MeasuredAt)
	}
}

// state returns what gates make of a fixed, entangled state of six qubits.
func state(t *testing.T, gates string, last ...func(oracle.Vector)) oracle.Vector {
	t.Helper()
	text := "OPENQASM 3; qubit[6] q; let a = q[0]; let b = q[1]; let c = q[2]; let d = q[3];" +
		"for int i in [0:5] { U(1 + i, 2 * i, 0.3) q[i]; cx q[i], q[(i + 1) % 6]; ry(0.7) q[i]; }" + gates
	c, err := qasm.Parse("f", []byte(text), qasm.Options{})
	if err != nil {
		t.Fatalf("%s: %v", gates, err)
	}
	v := oracle.NewVector(6)
	for g := range c.Len() {
		for angle, axis := range c.Rotations(g) {
			m, qubits := oracle.Matrix{1}, []int{}
			for _, f := range axis {
				m, qubits = oracle.Kron(m, oracle.Paulis[f.Pauli]), append(qubits, int(f.Qubit))
			}
			v.Apply(oracle.Rotation(angle, m), qubits...)
		}
	}
	for _, change := range last {
		change(v)
	}
	return v
}

func sameState(a, b oracle.Vector) bool {
	var inner complex128
	for i := range a {
		inner += cmplx.Conj(a[i]) * b[i]
	}
	return math.Abs(cmplx.Abs(inner)-1) < 1e-12
}

// A control shows a gate's global phase too. Braket's matrices are from its documentation.
func TestControlledGatesKeepTheirPhase(t *testing.T) {
	p := [4]float64{.3, 1.1, -.8, 2}
	gates := oracle.Gates(p)
	e := func(angle float64) complex128 { return cmplx.Rect(1, angle) }
	cos, sin := complex(math.Cos(p[0]/2), 0), complex(0, math.Sin(p[0]/2))
	mc, ms := complex(math.Cos(p[2]/2), 0), complex(0, -math.Sin(p[2]/2))
	for name, m := range map[string]oracle.Matrix{
		"iswap": {1, 0, 0, 0, 0, 0, 1i, 0, 0, 1i, 0, 0, 0, 0, 0, 1},
		"pswap": {1, 0, 0, 0, 0, 0, e(p[0]), 0, 0, e(p[0]), 0, 0, 0, 0, 0, 1},
		"xy":    {1, 0, 0, 0, 0, cos, sin, 0, 0, sin, cos, 0, 0, 0, 0, 1},
		"ecr":   oracle.Matrix{0, 0, 1, 1i, 0, 0, 1i, 1, 1, -1i, 0, 0, -1i, 1, 0, 0}.Scale(1 / math.Sqrt2),
		"gpi":   {0, e(-p[0]), e(p[0]), 0},
		"gpi2":  oracle.Matrix{1, -1i * e(-p[0]), -1i * e(p[0]), 1}.Scale(1 / math.Sqrt2),
		"prx":   {cos, -sin * e(-p[1]), -sin * e(p[1]), cos},
		"ms": {mc, 0, 0, ms * e(-p[0]-p[1]), 0, mc, ms * e(p[1]-p[0]), 0,
			0, ms * e(p[0]-p[1]), mc, 0, ms * e(p[0]+p[1]), 0, 0, mc},
		"cphaseshift00": {e(p[0]), 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1},
		"cphaseshift01": {1, 0, 0, 0, 0, e(p[0]), 0, 0, 0, 0, 1, 0, 0, 0, 0, 1},
		"cphaseshift10": {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, e(p[0]), 0, 0, 0, 0, 1},
		"ryy":           oracle.Rotation(p[0], oracle.Kron(gates["y"], gates["y"])),
		"rzx":           oracle.Rotation(p[0], oracle.Kron(gates["z"], gates["x"])),
	} {
		gates[name] = m
	}
	for name, m := range gates {
		s, _ := circuit.Standard(name)
		size := 1 << s.Qubits
		controlled := make(oracle.Matrix, 4*size*size)
		for i := range size {
			controlled[i*(2*size+1)] = 1
			copy(controlled[(size+i)*2*size+size:], m[i*size:][:size])
		}
		args := strings.ReplaceAll(strings.Trim(fmt.Sprint(p[:s.Params]), "[]"), " ", ",")
		text := fmt.Sprintf("ctrl @ %s(%s) %s;", name, args, strings.Join([]string{"a", "b", "c", "d", "q[4]", "q[5]"}[:s.Qubits+1], ","))
		want := state(t, "", func(v oracle.Vector) { v.Apply(controlled, []int{0, 1, 2, 3, 4, 5}[:s.Qubits+1]...) })
		if !sameState(state(t, text), want) {
			t.Errorf("%s has another matrix", text)
		}
	}
}

func TestModifiers(t *testing.T) {
	const defs = "gate g(t) v, w { h v; cx v, w; rz(t) w; gphase(t); } gate wide u, v, w, x { g(1) u, v; t w; cx w, x; }"
	for text, same := range map[string]string{
		"ctrl(2) @ x a, b, c;":                                 "ccx a, b, c;",
		"negctrl @ ctrl @ x a, b, c;":                          "x a; ccx a, b, c; x a;",
		"ctrl @ gphase(0.4) a;":                                "p(0.4) a;",
		"inv @ s a; pow(-3) @ t b; pow(0) @ h c;":              "sdg a; p(-3*pi/4) b;",
		"ctrl @ pow(1/2) @ x a, b;":                            "csx a, b;",
		"pow(0.5) @ ctrl @ z a, b;":                            "cp(pi/2) a, b;",
		"ctrl @ inv @ pow(0.5) @ z a, b;":                      "cp(-pi/2) a, b;",
		"pow(0.5) @ p(3*pi/2) a;":                              "p(-pi/4) a;",
		"pow(2) @ pow(0.5) @ h a;":                             "h a;",
		"pow(0.3) @ swap a, b;":                                "cx a, b; ctrl @ pow(0.3) @ x b, a; cx a, b;",
		"ctrl @ pow(4) @ pow(0.25) @ g(2) c, a, b;":            "ch c, a; ccx c, a, b; crz(2) c, b; p(2) c;",
		"g(1) a, b; inv @ g(1) a, b;":                          "",
		"ctrl @ inv @ wide q[4], a, b, c, d;":                  "ccx q[4], c, d; cp(-pi/4) q[4], c; ctrl @ pow(-1) @ g(1) q[4], a, b;",
		"gate many v, w { pow(1500) @ g(1) v, w; } many b, a;": "pow(1500) @ g(1) b, a;",
	} {
		if !sameState(state(t, defs+text), state(t, defs+same)) {
			t.Errorf("%s is not %s", text, same)
		}
	}
}

func TestLongNarrowGateTakesLittleMemory(t *testing.T) {
	text := strings.Replace(chain(15, 2), "{ }", "{ rx(0.1) a; rz(0.2) a; }", 1) + "qreg q[1]; g15 q;"
	if c, err := qasm.Parse("f", []byte(text), qasm.Options{}); err != nil || c.Size() > 5000 {
		t.Errorf("got %d rotations, %v", c.Size(), err)
	}
}

// Qiskit passes such gates whatever its own objects held.
func TestUnusedParametersTakeAnything(t *testing.T) {
	c, err := qasm.Parse("f", []byte("qreg q[1]; gate g(a, b) v { reset v; x v; } g(0.5+1j, XYZ) q; g(+, [0 1]) q; g q;"), qasm.Options{Differentiate: qasm.AngleParameters})
	if err != nil || c.Len() != 6 || !c.Type(0).IsReset() || c.Params != nil {
		t.Errorf("got %v", err)
	}
}

func TestVersion3Refusals(t *testing.T) {
	for text, want := range map[string]string{
		"c[0] = measure q[0]; if (c[0]) { x q[1]; }": `"if" is classical control`,
		"while (!c[0]) { x q; }":                     `"while" is classical control`,
		"switch (1) { }":                             `"switch" is classical control`,
		"for int i in [0:1] { break; }":              `"break" is classical control`,
		"def f(qubit a) { }":                         `"def" is not supported`,
		"defcal x $0 { }":                            "pulses",
		"input float t;":                             "--param t=VALUE",
		"float t; rx(t) q;":                          "before it has a value",
		"rx(c[0]) q;":                                `unknown name "c"`,
		"const int n = 1; n = 2;":                    "is a constant",
		"uint[2] n = 4;":                             "does not fit",
		"rx(2^3) q;":                                 "exclusive or",
		"x $0;":                                      "both physical",
		"x q[0:0:1];":                                "step of a range",
		"x q[0.5];":                                  "whole number",
		"ctrl @ x q[0];":                             "acts on 2 qubits",
		"ctrl @ x q[0], q[0];":                       "twice",
		"qubit r; pow(0.5) @ ccx q[0], q[1], r;":     "fractional power",
		"pow(1e9) @ x q;":                            "more than the limit",
		"for int i in [0:1e12] { }":                  "more than the limit",
		"for int i in [0:1] { qubit r; }":            "inside a block",
		"#pragma braket noise kraus([[1]]) q[0]":     "not supported",
		"#pragma braket noise bit_flip(2) q[0]":      "between 0 and 1",
		"/* open":                                    "no closing",
		strings.Repeat("{", 1e5):                     "nested more than",
	} {
		_, err := qasm.Parse("f", []byte("OPENQASM 3; qubit[2] q; bit[2] c;\n"+text), qasm.Options{})
		if err == nil || !strings.HasPrefix(err.Error(), "f:2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", text, err, want)
		}
	}
	if _, err := qasm.Parse("f", []byte("qubit q;"), qasm.Options{Inputs: map[string]float64{"t": 1}}); err == nil {
		t.Error("a value for an input that the file lacks is accepted")
	}
	if f, err := qasm.Read("f", []byte("cz $7, $2;"), qasm.Options{}); err != nil || !slices.Equal(f.Physical, []int{2, 7}) || f.Qubits() != 8 {
		t.Errorf("got %v, %v", f.Physical, err)
	}
}
