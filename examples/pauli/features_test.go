package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"
)

// These are what the release printed when it wrote the checkpoints in testdata.
const releaseNoisyValue, releaseBudgetValue = 0.4122613927032743, 0.44812353316800535

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func refused(t *testing.T, want string, args ...string) {
	t.Helper()
	if out, err := command(t, 2, args...); out != "" || err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%q: printed %q and returned %v, want %q", args, out, err, want)
	}
}

func with(args []string, more ...string) []string { return slices.Concat(args, more) }

func copyOf(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return write(t, "copy", string(data))
}

func TestReleaseCheckpointsResume(t *testing.T) {
	wide := []string{"--circuit", "testdata/wide.qasm", "--observable", "Z2", "--checkpoint-every", "0", "--checkpoint"}
	got := result(t, 2, with(wide, copyOf(t, "testdata/noisy.checkpoint1"), "--min-abs-coeff", "0.01",
		"--noise", "cx: joint-depolarizing 0.1", "--noise", "rx: dephasing 0.1")...)
	near(t, "the noisy value", got.Value, releaseNoisyValue, 1e-15)
	if got.ResumedAt == 0 {
		t.Error("the run started again")
	}
	budget := with(wide, copyOf(t, "testdata/budget.checkpoint1"))
	near(t, "the value under a budget", result(t, 2, with(budget, "--max-terms", "12")...).Value, releaseBudgetValue, 1e-15)
	refused(t, "smaller budget", with(budget, "--max-terms", "1e6")...)
	refused(t, "smaller budget", budget...)
}

func TestLargerBudgetDoesNotResume(t *testing.T) {
	args := []string{"--kicked-ising", "5", "--kick", "0.7", "--observable", "Z62", "--checkpoint-every", "0", "--checkpoint", t.TempDir() + "/c"}
	first := result(t, 1, with(args, "--max-terms", "500")...)
	near(t, "the resumed value", result(t, 2, with(args, "--max-terms", "500")...).Value, first.Value, 1e-15)
	refused(t, "smaller budget", with(args, "--max-terms", "501")...)
}

func TestWideDefinitionIsTruncatedInside(t *testing.T) {
	args := []string{"--circuit", "testdata/wide.qasm", "--observable", "Z2", "--min-abs-coeff", "0.01"}
	whole, flat := result(t, 1, args...), result(t, 1, with(args, "--flatten")...)
	if whole.Value != flat.Value || whole.PeakTerms != flat.PeakTerms {
		t.Errorf("got %+v, and flattened %+v", whole, flat)
	}
}

func TestLostOperator(t *testing.T) {
	args := []string{"--circuit", write(t, "c.qasm", "qreg q[1000]; rx(0.1) q;"), "--observable", "mean-z"}
	refused(t, "dropped the whole operator", with(args, "--min-abs-coeff", "1e-3")...)
	refused(t, "dropped the whole operator", "--circuit", args[1], "--observable", "2 + 1e-4*Z0", "--min-abs-coeff", "1e-3")
	runs := result(t, 2, with(args, "--sweep", "1e-3,1e-5")...).Runs
	near(t, "the second row", runs[1].Value, math.Cos(.1), 1e-12)
	if !runs[0].Lost || runs[1].Lost {
		t.Errorf("got %+v", runs)
	}
	if table, err := command(t, 1, with(args, "--sweep", "1e-3,1e-5")...); err != nil || strings.Count(table, "operator was dropped") != 1 {
		t.Errorf("got %s, %v", table, err)
	}
	if text, err := command(t, 1, "--kicked-ising", "2", "--kick", "1.4", "--observable", "Z1", "--max-weight", "1", "--no-prune"); err != nil || !strings.Contains(text, "has not converged") {
		t.Errorf("got %s, %v", text, err)
	}
	// A value of 0 that pruning proves is a value.
	near(t, "X0", result(t, 1, "--circuit", args[1], "--observable", "X0", "--min-abs-coeff", "1e-3").Value, 0, 0)
}

// brickwork returns layers of gates on a chain, with angles that differ.
func brickwork(qubits, layers int) (gates []string) {
	for layer := range layers {
		for q := range qubits {
			gates = append(gates, fmt.Sprintf("u3(%v,1,2) q[%d];", math.Sin(float64(len(gates))), q))
		}
		for q := layer % 2; q+1 < qubits; q += 2 {
			gates = append(gates, fmt.Sprintf("rzz(%v) q[%d],q[%d];", math.Sin(float64(len(gates))), q, q+1), fmt.Sprintf("cx q[%d],q[%d];", q, q+1))
		}
	}
	return gates
}

func TestCircuitAndInverseCancel(t *testing.T) {
	gates := brickwork(16, 12)
	text := "qreg q[16];" + strings.Join(gates, "")
	for _, gate := range slices.Backward(gates) {
		text += "inv @ " + gate
	}
	got := result(t, 1, "--circuit", write(t, "echo.qasm", text), "--observable", "Z8")
	if got.Value != 1 || got.PeakTerms != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestWideObservableRunsInParts(t *testing.T) {
	args := []string{"--circuit", write(t, "c.qasm", "qreg q[300];"+strings.Join(brickwork(300, 2), "")), "--observable", "mean-z"}
	parts, whole := result(t, 2, args...), result(t, 1, with(args, "--checkpoint", t.TempDir()+"/c")...)
	near(t, "the sum of the parts", parts.Value, whole.Value, 1e-14)
	if 3*parts.PeakTerms > whole.PeakTerms {
		t.Errorf("%d terms in parts, %d whole", parts.PeakTerms, whole.PeakTerms)
	}
}

func TestBudgetSeesSwellingInsideAStage(t *testing.T) {
	text := "qreg q[61]; ry(0.3) q; h q[0];"
	for q := 1; q <= 30; q++ {
		text += fmt.Sprintf("cswap q[0],q[%d],q[%d];", q, q+30)
	}
	refused(t, "larger --max-terms", "--circuit", write(t, "swap.qasm", text+"h q[0];"), "--observable", "Z0", "--max-terms", "2e4")
}

func TestGradientsAndParameterSweeps(t *testing.T) {
	file := write(t, "c.qasm", `OPENQASM 3; input float a; input float _θ_0_; input int n; qubit[2] q;
		gate g(t) v, w { crx(2*t) v, w; rz(t*t) w; }
		h q[0]; for int i in [1:n] { g(a/i) q[0], q[1]; ry(sin(a*_θ_0_)) q[1]; } pow(0.5) @ ctrl @ rx(_θ_0_) q[1], q[0];`)
	args := []string{"--circuit", file, "--observable", "Z1 + X0 Y1", "--param", "n=2", "--noise", "crx: amplitude-damping 0.1"}
	const h = 1e-5
	grid := result(t, 1, with(args, "--param", fmt.Sprintf("a=0.4-%v:0.4+%[1]v:3", h), "--param", fmt.Sprintf("θ[0]=1-%v,1,1+%[1]v", h))...).Runs
	got := result(t, 3, with(args, "--param-file", write(t, "p.json", `{"a": 0.4, "θ[0]": 1}`), "--gradient")...)
	near(t, "the value", got.Value, grid[4].Value, 1e-14)
	near(t, "the swept a", grid[8].Params["a"], .4+h, 1e-15)
	near(t, "the derivative by a", got.Gradient["a"], (grid[7].Value-grid[1].Value)/(2*h), 1e-9)
	near(t, "the derivative by θ[0]", got.Gradient["θ[0]"], (grid[5].Value-grid[3].Value)/(2*h), 1e-9)
	one := result(t, 1, with(args, "--param-file", write(t, "p.txt", "a = 0.4\r\nθ[0], 1"), "--gradient=a")...).Gradient
	near(t, "the only derivative", one["a"], got.Gradient["a"], 1e-14)
	if len(one) != 1 {
		t.Errorf("got %v", one)
	}
	angles := result(t, 1, "--circuit", write(t, "c.qasm", "qreg q[1];\nry(0) q; ry(0) q;"), "--observable", "X0", "--gradient", "--min-abs-coeff", "1e-3").Gradient
	if angles["line2.0"] != 1 || angles["line2.1"] != 1 {
		t.Errorf("got %v", angles)
	}
	near(t, "the derivative by the kick", result(t, 1, "--kicked-ising", "1", "--kick", ".3", "--observable", "Z5", "--gradient").Gradient["kick"], -math.Sin(.3), 1e-15)
}

func TestEachStepOfSeveralObservables(t *testing.T) {
	layer := []string{"--circuit", write(t, "c.qasm", "qreg q[4]; h q[1]; s q[2];"+strings.Join(brickwork(4, 2), "")), "--min-abs-coeff", "1e-3"}
	observables := []string{"Z1", "X0 Y2 + 0.5"}
	for _, mode := range [][]string{
		{"--initial-state", "+ 1=1 2=0.3:0.4", "--noise", "cx: amplitude-damping 0.02", "--noise", "readout: 0.01 0.03"},
		{"--overlap", "--device", "host"},
	} {
		runs := result(t, 2, with(with(layer, mode...), "--repeat", "3", "--each-step", "--observable", observables[0], "--observable", observables[1])...).Runs
		if len(runs) != 6 {
			t.Fatalf("got %+v", runs)
		}
		for i, r := range runs {
			want := result(t, 1, with(with(layer, mode...), "--repeat", fmt.Sprint(1+i%3), "--observable", observables[i/3])...)
			near(t, fmt.Sprint(mode, " row ", i), r.Value, want.Value, 1e-13)
			if r.Step != 1+i%3 || r.Observable != observables[i/3] {
				t.Errorf("row %d is %+v", i, r)
			}
		}
	}
	saved := []string{"--kicked-ising", "3", "--final-kick", "--kick", "0.5", "--observable", "Z62", "--each-step", "--checkpoint-every", "0", "--checkpoint", t.TempDir() + "/c"}
	first, resumed := result(t, 1, saved...).Runs, result(t, 2, saved...).Runs
	if len(resumed) != 3 || resumed[0].Value != first[0].Value || resumed[2].ResumedAt == 0 {
		t.Errorf("got %+v, then %+v", first, resumed)
	}
	near(t, "the first step", first[0].Value, result(t, 1, "--kicked-ising", "1", "--final-kick", "--kick", "0.5", "--observable", "Z62").Value, 1e-15)
}

// For a diagonal O, the overlap is the mean over basis states z of <z|O|z>·<z|U†OU|z>.
func TestOverlap(t *testing.T) {
	args := []string{"--circuit", write(t, "c.qasm", "qreg q[3];"+strings.Join(brickwork(3, 3), "")), "--observable", "Z0 Z2"}
	var same, other float64
	for z := range 8 {
		value := result(t, 1, with(args, "--qubit0", "right", "--initial-state", fmt.Sprintf("%03b", z))...).Value / 8
		same += value * float64(1-2*((z^z>>2)&1))
		other += value * float64(2-4*(z>>1&1))
	}
	near(t, "the overlap with itself", result(t, 2, with(args, "--overlap")...).Value, same, 1e-14)
	near(t, "the overlap with 2·Z1", result(t, 1, with(args, "--overlap=2*Z1")...).Value, other, 1e-14)
}

func TestNoiseRules(t *testing.T) {
	const (
		wrapped = "gate layer a,b,c { cx a,b; cx b,c; } layer q[0],q[1],q[2];"
		renamed = "gate gate_Evo a { id a; } gate gate_Evo_140277 a { id a; } gate_Evo q[0]; gate_Evo_140277 q[0];"
		native  = "gate rzz(t) a,b { cx a,b; rz(t) b; cx a,b; } rzz(0) q[0],q[1];"
		both    = "cz q[0],q[1]; cz q[1],q[0]; cz q[1],q[2];"
	)
	file := func(gates string) string { return write(t, "c.qasm", "qreg q[3];"+gates) }
	for _, c := range []struct {
		gates, observable, rules string
		want                     float64
	}{
		{wrapped, "Z2", "cx: joint-depolarizing 0.1", .81},
		{wrapped, "Z2", "2q: joint-depolarizing 0.1\nlayer on 2: depolarizing 0.5", .405},
		{renamed, "Z0", "gate_Evo: depolarizing 0.1", .81},
		{renamed, "Z0", "Evo: depolarizing 0.1", .81},
		{native, "Z0", "2q: depolarizing 0.1", .9},
		{native + "cx q[0],q[1];", "Z0", "cx: depolarizing 0.1\nrzz: none", .9},
		{both, "Z0", "cz on (1,0): pauli IX=0.05", .81},
		{both, "Z0", "cz on (1,0): pauli IX=0.05\ncz on (0,1): pauli XI=0.25", .45},
		{both, "Z0 + Z1", "all on 1-2: depolarizing 0.5", 1.125},
		{both, "Z1", "all on 1-2: joint-depolarizing 0.5", .5},
		{"id q; barrier q; delay[1us] q[0]; barrier q; barrier q[1];", "Z0 Z2", "barrier[::2]: pauli-lindblad X0=0.1 X0X2=7 Y1Y2=0.2", math.Exp(-1.2)},
		{"x q[0]; delay[1us] q[0]; barrier q;", "Z0", "delay: amplitude-damping 0.25\nall: depolarizing 0.2", -.35},
		{"x q[0]; h q[1];", "Z0 X1", "readout on 0: 0.1 0.3\nreadout on 1: 0.25", -.2},
		{"h q[0]; s q[0];", "Y0 + X0", "readout: 0.1 0.3", 1},
	} {
		for _, device := range []string{"cpu", "host"} {
			got := result(t, 1, "--circuit", file(c.gates), "--observable", c.observable, "--noise-file", write(t, "n", c.rules), "--device", device)
			near(t, c.rules, got.Value, c.want, 1e-14)
		}
	}
	unused := []string{"--circuit", file(both), "--observable", "Z0", "--noise", "cz: dephasing 0.1", "--noise", "cz on (0,2): depolarizing 0.1"}
	refused(t, `"cz on (0,2)" matches nothing`, unused...)
	near(t, "the value with an unused rule", result(t, 1, with(unused, "--allow-unused-noise")...).Value, 1, 0)
	refused(t, "the definition of rzz holds cx", "--circuit", file(native+"cx q[0],q[1];"), "--observable", "Z0", "--noise", "cx: dephasing 0.1")
}

func TestChannelsOfTheCircuit(t *testing.T) {
	for gates, want := range map[string]float64{
		"reset q; rx(0.5) q[0];":                                   math.Cos(.5),
		"h q[0]; measure q[0]; delay[1us] q;":                      0,
		"ry(0.5) q[0]; bit c = measure q[0]; ry(0.3) q[0];":        -math.Cos(.5) * math.Cos(.3),
		"h q[1]; cx q[1],q[0]; reset q[1]; cx q[1],q[0];":          0,
		"#pragma braket noise depolarizing(0.3) q[0]":              -.6,
		"#pragma braket noise two_qubit_dephasing(0.3) q[0], q[1]": -1,
		"#pragma braket noise amplitude_damping(0.25) q[0]":        -.5,
		"#pragma braket unitary([[0, -1im], [1.0im, 0]]) q[0]":     1,
	} {
		got := result(t, 1, "--circuit", write(t, "c.qasm", "qubit[2] q;\n"+gates), "--observable", "Z0", "--initial-state", "0=1")
		near(t, gates, got.Value, want, 1e-15)
	}
}

func TestPhysicalQubits(t *testing.T) {
	args := []string{"--circuit", write(t, "c.qasm", "OPENQASM 3; x $1; rx(0.5) $3;"), "--observable"}
	near(t, "a label for the whole device", result(t, 1, with(args, "Pauli('ZIIIZI')")...).Value, -1, 0)
	near(t, "mean-z", result(t, 1, with(args, "mean-z")...).Value, (math.Cos(.5)-1)/2, 1e-15)
}

func TestRunningOutOfMemory(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	room := 2*int64(stats.Sys) + 1<<30
	err := withinMemory(t.Context(), room, func(ctx context.Context) error {
		var held [][]byte // never touched, so it takes no real memory
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			runtime.ReadMemStats(&stats)
			if int64(stats.Sys) < room-room/10 {
				held = append(held, make([]byte, 16<<20))
			}
		}
		runtime.KeepAlive(held)
		return errors.New("stopped")
	})
	if !strings.HasPrefix(err.Error(), "out of memory") || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v", err)
	}
}

func TestResetOfFreshQubitActsOnTheOperator(t *testing.T) {
	args := []string{"--circuit", write(t, "c.qasm", "qreg q[1]; reset q[0]; rx(0.3) q[0];"), "--observable", "Z0"}
	near(t, "the value", result(t, 1, args...).Value, math.Cos(.3), 1e-15)
	near(t, "the overlap with Z", result(t, 1, with(args, "--overlap")...).Value, 0, 0)
	near(t, "the overlap with I", result(t, 1, with(args, "--overlap=1")...).Value, math.Cos(.3), 1e-15)
	file := t.TempDir() + "/operator"
	result(t, 1, with(args, "--write-operator", file)...)
	written := result(t, 1, "--circuit", write(t, "x.qasm", "qreg q[1]; x q[0];"), "--observable-file", file)
	near(t, "the written operator in |1⟩", written.Value, math.Cos(.3), 1e-15)
}

func TestEachStepNeedsLayersWithTheSameNoise(t *testing.T) {
	args := []string{"--circuit", write(t, "c.qasm", "qreg q[1]; rx(0.1) q[0]; rx(0.2) q[0];"), "--observable", "Z0", "--repeat", "3", "--each-step", "--noise"}
	refused(t, "same noise in every layer", with(args, "rx[0]: depolarizing 0.1")...)
	runs := result(t, 1, with(args, "rx[1::2]: depolarizing 0.1")...).Runs
	for k := 1.0; k <= 3; k++ {
		near(t, "a step", runs[int(k)-1].Value, math.Pow(.9, k)*math.Cos(.3*k), 1e-14)
	}
	model := []string{"--kicked-ising", "2", "--final-kick", "--observable", "Z62", "--noise", "all: depolarizing 0.1"}
	near(t, "the last step", result(t, 1, with(model, "--each-step")...).Runs[1].Value, result(t, 1, model...).Value, 1e-14)
}

func TestDroppedDerivativesAreReported(t *testing.T) {
	args := []string{"--circuit", write(t, "c.qasm", "OPENQASM 3; input float a; qubit[50] q; h q; ry(a) q;"), "--param", "a=0", "--gradient"}
	refused(t, "try --min-abs-coeff", with(args, "--observable", "mean-z", "--min-abs-coeff", "1e-3")...)
	for threshold, want := range map[string]string{"1e-3": "every derivative is 0", "1e-4": "gradient   a -0.02"} {
		text, err := command(t, 2, with(args, "--observable", "0.02*Z0 + X1", "--min-abs-coeff", threshold)...)
		if err != nil || !strings.Contains(text, want) {
			t.Errorf("at %s: got %s, %v", threshold, text, err)
		}
	}
}

// Qiskit writes a gate's body in terms of the circuit's inputs, and then passes it
// the gate's own parameters: PauliEvolutionGate(H, 2*a) gets its factor twice.
func TestQiskitExportWithWrongArguments(t *testing.T) {
	args := func(gates string, more ...string) []string {
		file := write(t, "c.qasm", "OPENQASM 3; input float a; input float t_0; input float p0; qubit[1] q;"+gates)
		return with(more, "--circuit", file, "--observable", "Z0", "--param", "t_0=0.2", "--param", "p0=0.7")
	}
	const doubled = "gate evo(a) _gate_q_0 { rx(2*a) _gate_q_0; } evo(2*a) q;"
	for _, gates := range []string{
		doubled,
		"gate evo(t_1) _gate_q_0 { rx(2*t_1) _gate_q_0; } evo(2*t_0) q;",
		"gate QAOA(a, t_1) _gate_q_0 { rx(a) _gate_q_0; rx(2*t_1) _gate_q_0; } QAOA(t_0, a) q;",
		"gate evo(a) _gate_q_0 { rx(2*a) _gate_q_0; } gate outer(a) _gate_q_0 { evo(2*a) _gate_q_0; } outer(a) q;",
	} {
		refused(t, "decompose()", args(gates, "--param", "a=0.1")...)
	}
	refused(t, "decompose()", args(doubled, "--param", "a=0", "--gradient")...)
	for _, gates := range []string{
		"gate evo(a, t_1) _gate_q_0 { rx(2*a + t_1) _gate_q_0; } evo(a, t_0) q;",
		"gate turn(p0) _gate_q_0 { rx(p0) _gate_q_0; } turn(4*a) q;",
		strings.ReplaceAll(doubled, "_gate_q_0", "own"),
	} {
		for _, gradient := range []string{"--gradient", "--gradient=a", "--gradient=angles"} {
			near(t, gates, result(t, 1, args(gates, "--param", "a=0.1", gradient)...).Value, math.Cos(.4), 1e-15)
		}
	}
}

func TestCirqQubitsKeepTheirNames(t *testing.T) {
	args := func(names, observable string) []string {
		file := write(t, "c.qasm", "OPENQASM 2.0;\n\n// Qubits: ["+names+"]\nqreg q[3];\nx q[0];\n")
		return []string{"--circuit", file, "--observable", observable}
	}
	near(t, "a line from 1", result(t, 1, args("q(1), q(2), q(5)", "Z(q(1))+0.500*Z(q(5))")...).Value, -.5, 0)
	near(t, "the file's own numbers", result(t, 1, args("q(1), q(2), q(5)", "Z1")...).Value, 1, 0)
	near(t, "a grid", result(t, 1, args("q(0, 1), q(1, 0), ancilla", "2*Z(q(0, 1))*Z(q(1, 0))")...).Value, -2, 0)
	refused(t, "no qubit q(0)", args("q(1), q(2), q(5)", "Z(q(0))")...)
}

func TestNoiseIsNeverLeftOut(t *testing.T) {
	args := func(circuit, rule string) []string {
		return []string{"--circuit", write(t, "c.qasm", circuit), "--observable", "Z1", "--noise", rule}
	}
	for _, c := range []struct {
		circuit, rule string
		want          float64
	}{
		{"qubit[2] q; box { x q[1]; } box { x q[0]; }", "box: depolarizing 0.5", -.5},
		{"qubit[2] q; box { x q[0]; box { x q[1]; } }", "box: depolarizing 0.5", -.25},
		{"qreg q[2]; gate l a,b { barrier a,b; barrier a; barrier; } l q[0],q[1]; barrier q;", "barrier: depolarizing 0.5", .125},
		{"qreg q[2]; gate U_1 a,b { cx a,b; cx a,b; } U_1 q[0],q[1];", "2q: joint-depolarizing 0.5", .25},
		{"barrier; x $0; delay[1us]; cx $0,$1;", "barrier, delay: dephasing 0.5", -1},
		{"x $0; barrier; cx $0,$1;", "barrier: depolarizing 0.5", -.25},
		{"cz $0,$1;", "cz: pauli-lindblad X1X5=0.1 X7=0.2", math.Exp(-.2)},
	} {
		near(t, c.circuit, result(t, 1, args(c.circuit, c.rule)...).Value, c.want, 1e-15)
	}
	const nested = `qreg q[3]; gate rzz_1(t) a,b { cx a,b; } gate inner a,b { rzz_1(0) a,b; } gate unitary a,b,c { inner a,b; }
		unitary q[0],q[1],q[2]; cx q[0],q[1]; rzz(0) q[0],q[1];`
	const copies = "qreg q[2]; gate l_1 a { x a; } gate l a { h a; } gate unitary a { l_1 a; l a; } unitary q[1]; h q[0];"
	refused(t, "the definition of unitary holds h", args(copies, "h: depolarizing 0.5")...)
	for _, gate := range []string{"cx", "rzz", "2q"} {
		refused(t, "the definition of unitary holds "+gate, args(nested, gate+": depolarizing 0.5")...)
	}
}

// Damping and readout error turn a part of each Z into a constant, which outlives the terms.
func TestConstantFromNoiseIsNoValue(t *testing.T) {
	args := []string{"--circuit", write(t, "c.qasm", "qreg q[200]; rx(0.1) q;"), "--observable", "mean-z", "--min-abs-coeff", "1e-2"}
	refused(t, "dropped the whole operator", with(args, "--noise", "readout: 0.01 0.04")...)
	refused(t, "dropped the whole operator", "--circuit", write(t, "c.qasm", "qreg q[8]; rx(0.1) q; barrier q;"), "--observable", "mean-z",
		"--min-abs-coeff", "0.125", "--noise", "barrier: amplitude-damping 0.2")
	decayed := result(t, 1, "--circuit", write(t, "c.qasm", "qreg q[1]; x q;"), "--repeat", "40", "--observable", "Z0",
		"--min-abs-coeff", "1e-4", "--noise", "x: amplitude-damping 0.5")
	near(t, "an operator that decays to a constant", decayed.Value, 1./3, 1e-4)
}

func TestErrorBoundOfAnOverlap(t *testing.T) {
	args := []string{"--circuit", write(t, "c.qasm", "qreg q[1]; rx(0.1) q; rx(0.1) q;"), "--observable", "100*Z0", "--min-abs-coeff", "10"}
	for mode, exact := range map[string]float64{"--no-prune": 100 * math.Cos(.2), "--overlap": 1e4 * math.Cos(.2), "--overlap=30*Y0 + 30*Y0": 6e3 * math.Sin(.2)} {
		got := result(t, 1, with(args, mode, "--no-prune")...)
		near(t, mode, got.Value, exact, got.ErrorBound)
	}
	if text, err := command(t, 1, with(args, "--overlap")...); err != nil || !strings.Contains(text, "19.9 (the error is at most 1.99e+03)") {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestWarningNamesTheLimitThatActed(t *testing.T) {
	oneLargest := "1.5*Z0"
	for q := 1; q < 60; q++ {
		oneLargest += fmt.Sprintf(" + Z%d", q)
	}
	args := []string{"--kicked-ising", "2", "--kick", "1.4", "--observable", "Z1", "--no-prune", "--max-weight", "1"}
	for want, args := range map[string][]string{
		"; raise --max-weight":                         args,
		"; lower the threshold, or raise --max-weight": with(args, "--min-abs-coeff", "1e-6"),
		"; raise --max-terms or --max-memory": {
			"--circuit", write(t, "c.qasm", "qreg q[60]; rx(0.1) q;"), "--observable", oneLargest, "--no-prune", "--max-terms", "1",
		},
	} {
		if text, err := command(t, 1, args...); err != nil || !strings.Contains(text, want+"\n") {
			t.Errorf("got %s, %v, want %q", text, err, want)
		}
	}
}

func TestTableShowsSmallNumbers(t *testing.T) {
	table, err := command(t, 1, "--circuit", write(t, "c.qasm", "input float a; qreg q[1]; ry(a) q;"), "--observable", "X0", "--param", "a=2e-12,0.400001")
	for _, want := range []string{" 2e-12 ", " 2.0000e-12 ", " 0.400001 "} {
		if err != nil || !strings.Contains(table, want) {
			t.Errorf("got %s, %v, want %q", table, err, want)
		}
	}
}
