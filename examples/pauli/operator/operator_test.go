package operator_test

import (
	"fmt"
	"log"
	"math"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/examples/pauli/operator"
)

func ExampleParse() {
	sum, err := operator.Parse("0.5*X0 Y2 - IZZ", 3, operator.Right)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(sum)
	// Output: [0.5*X0 Y2 -1*Z0 Z1]
}

func TestParseSpellings(t *testing.T) {
	const want = "[0.05*X0 Y2 -2*Z1]"
	for _, text := range []string{
		"0.05*X0 Y2 + -2*Z1", "5e-2 X0Y2-2Z1", " +.05 * x0 * y2\t- 2. * z1 ", "0.05*XIY \u2212 2*IZI",
		"\ufeff# title\r\n\r\n0.05\u00a0X0 Y2 +\r\n-2 Z1 # last\r\n", "0.05 xiy\r-2 izi",
	} {
		sum, err := operator.ParseFile("f", []byte(text), 3, operator.Left)
		if got := fmt.Sprint(sum); err != nil || got != want {
			t.Errorf("%q gives %s, %v", text, got, err)
		}
	}
}

func TestParseNamesTheFault(t *testing.T) {
	for text, want := range map[string]string{
		"":               "no terms",
		"Z0 Q1":          `"Q1"`,
		"Z0 X":           `"X"`,
		"X1 Z3":          `"Z3" is outside`,
		"X1 Z1":          `"Z1" repeats`,
		"Z99999999999":   `"Z99999999999"`,
		"Z0 +":           "ends with a sign",
		"0,5*Z0":         "decimal mark",
		"ZZZ -0.5":       "may be its coefficient",
		"0.5 Z0 0.3 Z1":  "joined by",
		"1e999*Z0":       "out of range",
		"1e200*Z0":       "out of range",
		"2j*Z0":          "not Hermitian",
		"XZ":             "length 2",
		"XZI":            "qubit order",
		"Z0\n\nX0 Y7 Z1": `"Y7"`,
	} {
		if _, err := operator.Parse(text, 3, operator.Unstated); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
	if _, err := operator.ParseFile("h.txt", []byte("Z0\n\nW1\n"), 3, operator.Left); err == nil || !strings.HasPrefix(err.Error(), "h.txt:3: ") {
		t.Errorf("got %v", err)
	}
}

func TestParseState(t *testing.T) {
	for text, want := range map[string]string{
		"":                "[{0 0 1} {0 0 1} {0 0 1}]",
		"1":               "[{0 0 -1} {0 0 -1} {0 0 -1}]",
		"R-1":             "[{0 0 -1} {-1 0 0} {0 1 0}]",
		"+, 1-2=l 2=0:0 ": "[{1 0 0} {0 -1 0} {0 0 1}]",
	} {
		if state, err := operator.ParseState(text, 3, operator.Right); err != nil || fmt.Sprint(state) != want {
			t.Errorf("%q gives %v, %v", text, state, err)
		}
	}
	state, err := operator.ParseState("1=1:2", 3, operator.Unstated)
	if err != nil || math.Abs(state[1].Y-math.Sin(1)*math.Sin(2)) > 1e-15 {
		t.Errorf("got %v, %v", state, err)
	}
	for _, text := range []string{"011", "01", "2", "3=1", "2-1=1", "-1=1", "0=x", "0=inf:0", "0=1:", "0 1 1"} {
		if _, err := operator.ParseState(text, 3, operator.Unstated); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("0.5*X0 Y2 - 1e-3 IZZI + I")
	f.Add("+ 1-2=0.3:1")
	for _, text := range pasted {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if state, err := operator.ParseState(text, 4, operator.Left); err == nil && len(state) != 4 {
			t.Fatalf("a state of %d qubits", len(state))
		}
		sum, err := operator.Parse(text, 3, operator.Right)
		if err != nil {
			return
		}
		for _, term := range sum {
			again, err := operator.Parse(term.String(), 4, operator.Left)
			if err != nil || len(again) != 1 || again[0].String() != term.String() {
				t.Fatalf("%v reads back as %v, %v", term, again, err)
			}
		}
	})
}

// These are 0.25 + 0.5·X0·Z1 − 0.3·Y1·Y2 as programs print it and people paste it.
var pasted = []string{
	"0.25 + 0.5*X0 Z1 - 0.3*Y1 Y2",
	"H = 1/4 + X0*Z1/2 + Y1 * -0.3*Y2",
	"0.5*(0.5 + X0 Z1 - 0.6 Y1 Y2)",
	"QubitOperator:\n(0.25+0j) [] +\n(0.5+0j) [X0 Z1] +\n(-0.3+0j) [Y1 Y2]",
	"0.25 [] + 0.5 [X0 Z1] + -0.3 [Y1 Y2]",
	"{(): 0.25, ((0, 'X'), (1, 'Z')): 0.5, ((1, 'Y'), (2, 'Y')): (-0.3+0j)}",
	"0.250*I+0.500*X(q(0))*Z(q(1))-0.300*Y(q(1))*Y(q(2))",
	"0.25 * I(0) + 0.5 * (X(0) @ Z(1)) + -0.3 * (Y(1) @ Y(2))",
	"SparsePauliOp(['III', 'IZX', 'YYI'],\n    coeffs=[ 0.25+0.j,  0.5 +0.j, -0.3 +0.j])",
	"SparsePauliOp.from_list([('III', 0.25), ('IZX', 0.5), ('-YYI', 0.3)])",
	"[('III', np.complex128(0.25+0j)), ('IZX', (0.5+0j)), ('YYI', (-0.3+0j))]",
	"[('', [], 0.25), ('XZ', [0, 1], 0.5), ('YY', [1, 2], -0.3)]",
	`{"III": 0.25, "X0 Z1": "0.5", "YYI": [-0.3, 0]}`,
	"[\n [\"III\", 0.25],\n [\"IZX\", 0.5],\n [\"YYI\", -3e-1]\n]",
	`{"num_qubits": 3, "terms": [{"label": "I", "coeff": 0.25}, {"pauli": "IZX", "coefficient": {"real": 0.5, "imag": 0}}, {"label": "YY", "qubits": [1, 2], "coeff": -0.3}]}`,
	`{"paulis": ["III", "IZX", "YYI"], "coeffs": [0.25, 0.5, -0.3]}`,
	`{"paulis": ["", "XZ", "YY"], "qubits": [[], [0, 1], [1, 2]], "coeffs": [0.25, 0.5, -0.3]}`,
	`{"paulis": ["III", "IZX", "YYI"], "qubits": 3, "coeffs": [0.25, 0.5, -0.3]}`,
	"(\n    0.25 * I([0, 1, 2])\n  + 0.5 * (X(0) @ Z(1))\n  + -0.3 * (Y(1) @ Y(2))\n)\n",
	"0.25 * I() + 0.5 * (X(0) @ Z(1)) + -0.3 * (Y(1) @ Y(2))",
	"III 0.25\nIZX +0.5\nYYI -0.3",
	"I 0.25\nX0 Z1\t(0.5+0j)\nY1 Y2: -0.3",
	"label,coeff\r\n\"III\",0.25\r\nIZX,\"0.5\"\r\nYYI,-0.3\r\n",
	"0.25;III\n0.5;IZX\n-0.3;YYI",
}

func TestPastedForms(t *testing.T) {
	for _, text := range pasted {
		sum, err := operator.Parse(text, 3, operator.Right)
		if got := strings.ReplaceAll(fmt.Sprint(sum), "I0", "I"); err != nil || got != "[0.25*I 0.5*X0 Z1 -0.3*Y1 Y2]" {
			t.Errorf("%q gives %s, %v", text, got, err)
		}
	}
}

func TestNothingIsGuessed(t *testing.T) {
	for text, want := range map[string]string{
		"-iXY":          "phase i",
		"-i XYX":        "imaginary unit",
		"(0.5+0.3i)*Z0": "imaginary unit",
		"i*X0 Y1":       "imaginary unit",
		`{"paulis": ["ZZ"], "coeffs": [1], "qubits": [[0, 1], [1, 2]]}`: "list of qubits",
		"[('-iXYZ', 1)]":                "phase i",
		"[('IZX', 0.5)]":                "qubit order",
		`{"IZX": 0.5}`:                  "qubit order",
		"(0.5+0.1j) [Z0]":               "not Hermitian",
		"0.5 [0^ 1]":                    "fermion",
		"Z0 -0.5":                       "may be its coefficient",
		"0.3 Z1\nZ0 -0.5":               "may be its coefficient",
		"ZZZ\n0.5\nXXX\n0.3":            "lines of their own",
		"ZZZ;0,5":                       "unexpected",
		"Z0 0.5 Z1 0.3":                 "joined by",
		"Z0, Z1":                        "unexpected",
		"ZZZ,0.5\nXXX,(0.3)":            "plain number",
		"ZZZ,0.5-\nXXX,0.3":             "plain number",
		`{"ZZZ": 1, "": 2}`:             "is empty",
		"Z0 *":                          "middle of a term",
		"(Z0+Z1)*(X2+Y2)":               "two sums",
		"SparsePauliOp(['ZZZ', ...])":   "leaves out terms",
		"SparsePauliOp(['ZZZ'], [1,2])": "1 labels and 2",
		`{"terms": [], "offset": 1}`:    `"offset"`,
		strings.Repeat("(", 1e5):        "nested more than",
		strings.Repeat("{", 1e5):        "nested more than",
	} {
		if _, err := operator.Parse(text, 3, operator.Unstated); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
	if sum, err := operator.Parse("Pauli('IZX')", 3, operator.Unstated); err != nil || fmt.Sprint(sum) != "[1*X0 Z1]" {
		t.Errorf("Qiskit's own type gives %v, %v", sum, err)
	}
	if _, err := operator.Parse("Pauli('IZX')", 3, operator.Left); err == nil {
		t.Error("Qiskit's own type is read from the left")
	}
}
