package qasm_test

import (
	"errors"
	"fmt"
	"log"
	"math"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/rankwire/rankwire/examples/pauli/circuit"
	"github.com/rankwire/rankwire/examples/pauli/qasm"
)

func ExampleParse() {
	c, err := qasm.Parse("bell.qasm", []byte("OPENQASM 2.0;\nqreg q[2];\nh q[0];\ncx q[0], q[1];"), qasm.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(c.Qubits(), "qubits,", c.Len(), "gates")

	_, err = qasm.Parse("bad.qasm", []byte("qreg q[2];\nh q[2];"), qasm.Options{})
	fmt.Println(err)
	// Output:
	// 2 qubits, 2 gates
	// bad.qasm:2: index 2 is outside q[2]
}

func describe(c *circuit.Circuit) string {
	var text strings.Builder
	for g := range c.Len() {
		name, qubits := c.Gate(g)
		fmt.Fprint(&text, name, qubits)
		for angle, axis := range c.Rotations(g) {
			fmt.Fprintf(&text, " %.4g%v", angle, axis)
		}
		text.WriteString("; ")
	}
	return text.String()
}

const tour = `// A comment comes first.
OPENQASM 2.0;
include "qelib1.inc";
qreg b[2]; creg m[2];
gate rzz(t) v, w { rxx(t) v, w; }  // replaces the standard gate
gate nothing() w { }
gate inner(s, t) v, w { rx(s - t) w; barrier v, w; rzz(s * t) v, w; }
gate outer(s) v, w
{
  inner(s, 2 * s) w, v; nothing v;
}
opaque unused(t) v;
qreg a[1];
ry(.5) b;
outer(3) a[0], b;
measure b -> m;
barrier a, b;
rz(1e-1) a [ 0 ] ;
measure a[0] -> m[0];
`

func TestTour(t *testing.T) {
	const whole = "ry[0] 0.5[Y0]; ry[1] 0.5[Y1]; outer[2 0] -3[X2] 18[X0 X2]; outer[2 1] -3[X2] 18[X1 X2]; rz[2] 0.1[Z2]; "
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(tour)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		tour, utf16, "\ufeff" + strings.ReplaceAll(tour, "\n", "\r\n\r\n"), strings.ReplaceAll(tour, "\n", "\r"),
		strings.NewReplacer(" ", "\u00a0\t", "s - t", "s\u2212t").Replace(tour), strings.TrimSpace(tour) + "// end",
	} {
		c, err := qasm.Parse("f", []byte(text), qasm.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := describe(c); got != whole {
			t.Errorf("%q gives %s", text, got)
		}
	}
	c, err := qasm.Parse("f", []byte(tour), qasm.Options{Flatten: true})
	if err != nil || !strings.Contains(describe(c), "; rx[2] -3[X2]; rxx[0 2] 18[X0 X2]; rx[2]") {
		t.Errorf("flattened: %s, %v", describe(c), err)
	}
}

func TestEvaluate(t *testing.T) {
	for text, want := range map[string]float64{
		"1 - 2 - 3": -4, "8/2/2": 2, "2^3^2": 512, "-2^2": -4, "2^-1": .5, "--3": 3, "1+2*3": 7, "(1+2)*3": 9, "1.5E+1": 15,
		"sin(pi/2) + cos(0) + tan(0)": 2, "ln(exp(2)) * sqrt(9)": 6, "asin(1) + acos(1) + atan(0)": math.Pi / 2,
	} {
		if got, err := qasm.Evaluate(text); err != nil || math.Abs(got-want) > 1e-15 {
			t.Errorf("%s = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "1 2", "1/0", "1); x q[0]; rx(1", "theta"} {
		if got, err := qasm.Evaluate(text); err == nil {
			t.Errorf("%q = %v", text, got)
		}
	}
}

// chain defines n gates, each of which uses the one before it a number of times.
func chain(n, uses int) string {
	text := "gate g0 a { }"
	for i := 1; i <= n; i++ {
		text += fmt.Sprintf("gate g%d a { %s}", i, strings.Repeat(fmt.Sprintf("g%d a; ", i-1), uses))
	}
	return text
}

func TestRefusals(t *testing.T) {
	// Each fault is on the text's last line.
	for text, want := range map[string]string{
		"if (c == 1) x q[0];":                    `"if" is classical control`,
		"measure r[0] -> c[0];":                  `"r" is not declared`,
		"measure q[0] -> c;":                     "two whole registers",
		"measure q -> q;":                        "quantum register",
		"h c;":                                   "classical register",
		"H q[0];":                                `write "h"`,
		"foo q[0];":                              "unknown gate",
		"rx q[0];":                               "takes 1 parameters",
		"cx q[0];":                               "acts on 2 qubits",
		"cx q[0], q[0];":                         "twice",
		"cx q, q[1];":                            "twice",
		"gate g a, b { }\ng q[0], q[0];":         "twice",
		"qreg r[3]; cx q, r;":                    "broadcast",
		"qreg q[1];":                             "declared twice",
		"h q[-3];":                               "outside q[2]",
		"h q[99999999999999999999];":             "whole number",
		"h q[0]":                                 `expected ";"`,
		"rx(1/0) q[0];":                          "finite",
		"gate g(t) a { rx(1/t) a; }\ng(0) q;":    "usable angle",
		"rx(0,5) q[0];":                          "takes 1 parameters",
		"rx(theta) q[0];":                        `unknown name "theta"`,
		"rx(√2) q[0];":                           "unexpected character '√'",
		"gate g a { g a; }":                      "uses itself",
		"gate g a { h b; }":                      "not a qubit of gate",
		"gate g a, a { }":                        "already in use",
		"gate g a { }\ngate g a { }":             "already in use",
		"gate g a { measure a; }":                "not allowed",
		"gate g a { h a;":                        `expected "}"`,
		"opaque o a; gate g a { o a; }\ng q[0];": "opaque",
		`include "mine.inc";`:                    "only qelib1.inc",
		`include "qelib1.inc;`:                   "closing quote",
		"OPENQASM 2.0;":                          "first statement",

		"qreg r[2000000];":                        "the limit is",
		chain(100, 2) + "\ng100 q[0];":            "more than the limit",
		chain(qasm.MaxNesting+1, 1):               "nested more than",
		"rx(" + strings.Repeat("(-", 1e5):         "nested more than",
		chain(6, 2) + "qreg r[1000000];\n\ng6 r;": "more than the limit",
	} {
		_, err := qasm.Parse("f.qasm", []byte("qreg q[2]; creg c[2];\r\n"+text+"\n\n"), qasm.Options{})
		where := fmt.Sprintf("f.qasm:%d: ", 2+strings.Count(text, "\n"))
		if err == nil || !strings.HasPrefix(err.Error(), where) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s%s", text, err, where, want)
		}
	}
	for text, want := range map[string]string{"": "f:1: the file declares no qubits", "\nOPENQASM 4.0;": "f:2: this is OpenQASM 4.0; versions 2.0, 3.0 and 3.1 are read"} {
		if _, err := qasm.Parse("f", []byte(text), qasm.Options{}); err == nil || err.Error() != want {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(tour), false)
	f.Add([]byte(strings.Replace(tour3, "input float[64] θ", "float θ = 1", 1)), true)
	f.Add([]byte("gate g(t) a, b { rx(t) a; cx a, b; } negctrl(1) @ inv @ pow(0.3) @ g(1) $0, $1, $2; reset $1;\n#pragma braket noise bit_flip(0.1) $0\n#pragma braket unitary([[0,1],[1,0]]) $1"), false)
	f.Add([]byte("qreg q[3];"+chain(3, 2)+"g3 q; u3(1,-pi/2,2^3) q[1]; ccx q[0],q[1],q[2];"), true)
	f.Fuzz(func(t *testing.T, data []byte, flatten bool) {
		c, err := qasm.Parse("f", data, qasm.Options{Flatten: flatten, Noisy: len(data)%2 == 0, Differentiate: qasm.Parameters(len(data) % 3)})
		var fault *qasm.Error
		if err != nil {
			if !errors.As(err, &fault) || fault.Line < 1 || fault.Line > len(data)+1 {
				t.Fatalf("error %#v", err)
			}
			return
		}
		for g := range c.Len() {
			for angle, axis := range c.Rotations(g) {
				if math.IsNaN(angle-angle) || len(axis) == 0 || int(axis[0].Qubit) >= c.Qubits() {
					t.Fatalf("rotation %v %v", angle, axis)
				}
			}
		}
	})
}

func BenchmarkParseMillionGates(b *testing.B) {
	text := []byte("OPENQASM 2.0;\nqreg q[100];\n")
	for i := range 500_000 {
		text = fmt.Appendf(text, "rz(%v) q[%d];\ncx q[%d],q[%d];\n", math.Sqrt(float64(i)), i%100, i%100, (i+1)%100)
	}
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, err := qasm.Parse("f", text, qasm.Options{}); err != nil {
			b.Fatal(err)
		}
	}
}
