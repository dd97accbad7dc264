package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/ranktest"
)

const (
	fiveSteps   = "circuits/kicked_ising_5.qasm"
	twentySteps = "circuits/kicked_ising_20.qasm"
)

// command runs the command, and checks that all ranks end alike.
func command(t *testing.T, ranks int, args ...string) (stdout string, err error) {
	t.Helper()
	var out bytes.Buffer
	errs := make([]error, ranks)
	t.Run("job", func(t *testing.T) {
		ranktest.Run(t, ranks, func(ctx context.Context, r *rankwire.Rank) error {
			errs[r.World.Rank()] = simulate(ctx, r, args, 0, &out)
			return nil
		})
	})
	for _, err := range errs {
		if fmt.Sprint(err) != fmt.Sprint(errs[0]) {
			t.Fatalf("the ranks end differently: %q", errs)
		}
	}
	return out.String(), errs[0]
}

type object struct {
	Value      float64
	FinalTerms int64   `json:"final_terms"`
	PeakTerms  int64   `json:"peak_terms"`
	ErrorBound float64 `json:"error_bound"`
	Seconds    float64
	Kick       float64
	Lost       bool
	Step       int
	Observable string
	Params     map[string]float64
	Gradient   map[string]float64
	ResumedAt  int `json:"resumed_at"`
	Runs       []object
	Exchange   []rankStats
}

func result(t *testing.T, ranks int, args ...string) (o object) {
	t.Helper()
	out, err := command(t, ranks, append(args, "--json")...)
	if err == nil {
		err = json.Unmarshal([]byte(out), &o)
	}
	if err != nil {
		t.Fatalf("%q: %v", out, err)
	}
	return o
}

func write(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPublishedRun(t *testing.T) {
	got := result(t, 3, "--circuit", twentySteps, "--observable", "Z62", "--min-abs-coeff", "2^-10", "--no-prune", "--stats", "--exchange-bytes", "16KiB")
	if math.Abs(got.Value-0.395887579771) > 1e-12 || got.FinalTerms != 8046 || got.PeakTerms != 17659 || got.Seconds <= 0 {
		t.Errorf("got %+v", got)
	}
	if sent := got.Exchange[0].Partners[2].RowsSent; sent == 0 || sent != got.Exchange[2].Partners[0].RowsReceived || got.Exchange[0].Chunks <= got.Exchange[0].Steps {
		t.Errorf("statistics %+v", got.Exchange)
	}
}

func TestNoiseAndInitialState(t *testing.T) {
	circuit := write(t, "c.qasm", "qreg q[2]; gate g a { rx(0.3) a; rx(0.4) a; } g q[0];")
	common := []string{"--circuit", circuit, "--observable-file", write(t, "o.txt", "2 IZ\nXI"), "--qubit0", "right", "--initial-state", "+1",
		"--noise-file", write(t, "n.txt", "g: amplitude-damping 0.25"), "--noise", "rx: depolarizing 0.1"}
	if got, want := result(t, 2, common...).Value, 1+2*(.25-.75*.81*math.Cos(.7)); math.Abs(got-want) > 1e-14 {
		t.Errorf("got %v, want %v", got, want)
	}
	flat := []string{"--circuit", circuit, "--observable", "Z0", "--noise", "rx: depolarizing 0.1", "--flatten"}
	if got, want := result(t, 1, flat...).Value, .81*math.Cos(.7); math.Abs(got-want) > 1e-14 {
		t.Errorf("flattened: got %v, want %v", got, want)
	}
}

func TestWrittenOperatorReadsBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "evolved.txt")
	first := result(t, 3, "--kicked-ising", "3", "--kick", "7*pi/32", "--observable", "Z62", "--write-operator", path)
	text, err := os.ReadFile(path)
	if err != nil || int64(bytes.Count(text, []byte("\n"))) != first.FinalTerms {
		t.Fatalf("%d terms, but the file is %q (%v)", first.FinalTerms, text, err)
	}
	// Two more steps on the evolved operator make the five-step value.
	if got := result(t, 2, "--kicked-ising", "2", "--kick", "7*pi/32", "--observable-file", path); math.Abs(got.Value-0.655563050749) > 1e-12 {
		t.Errorf("got %+v", got)
	}
	if left, _ := os.ReadDir(filepath.Dir(path)); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
}

func TestSweeps(t *testing.T) {
	picture := filepath.Join(t.TempDir(), "curve.svg")
	contains := func(want string) {
		t.Helper()
		if svg, err := os.ReadFile(picture); err != nil || !bytes.Contains(svg, []byte(want)) {
			t.Errorf("the plot lacks %q (%v)", want, err)
		}
	}
	curve := result(t, 2, "--kicked-ising", "5", "--kick", "0:pi/2:3", "--observable", "mean-z", "--plot", picture).Runs
	if len(curve) != 3 || curve[1].Kick != math.Pi/4 {
		t.Fatalf("got %+v", curve)
	}
	// The middle one is the exact value of Begušić, Gray and Chan, arXiv:2308.05077.
	for i, want := range []float64{1, 0.45280386917341503, 0} {
		if math.Abs(curve[i].Value-want) > 1e-9 {
			t.Errorf("point %d is %v, want %v", i, curve[i].Value, want)
		}
	}
	contains("kick angle")
	contains("mean-z after 5 steps of the kicked Ising circuit")
	contains("expectation value of mean-z")

	table, err := command(t, 1, "--circuit", fiveSteps, "--observable", "Z62", "--sweep", "1e-2,1e-3,0", "--plot", picture)
	if rows := strings.Split(table, "\n"); err != nil || len(rows) != 5 || !strings.Contains(rows[3], "0.6555630507") {
		t.Errorf("got %s, %v", table, err)
	}
	contains("0.001")
}

func TestRefusals(t *testing.T) {
	bad := write(t, "bad.qasm", "qreg q[1];\nif (c==1) x q;")
	for want, args := range map[string]string{
		"bad.qasm:2: ":              "--circuit " + bad + " --observable Z0",
		"no such file":              "--circuit missing.qasm --observable Z0",
		`"Z127" is outside`:         "--kicked-ising 1 --observable Z127",
		"either --circuit":          "--observable Z0",
		"either --observable":       "--kicked-ising 1",
		"put quotes":                "--kicked-ising 1 --observable Z0 Z1",
		"not a threshold":           "--kicked-ising 1 --observable Z0 --min-abs-coeff=-1",
		"takes one number":          "--kicked-ising 1 --observable Z0 --min-abs-coeff 0,001",
		"need a single run":         "--kicked-ising 1 --observable Z0 --sweep 1,2 --checkpoint c",
		"belong to":                 "--circuit " + bad + " --observable Z0 --kick 1",
		"two different files":       "--circuit " + bad + " --observable Z0 --write-operator " + bad,
		"cannot write":              "--kicked-ising 1 --observable Z0 --write-operator " + bad + "/x",
		"must end in":               "--kicked-ising 1 --observable Z0 --plot curve.gif",
		"has no noise rules":        "--kicked-ising 1 --observable Z0 --noise-file " + write(t, "empty", "# none"),
		"--device is":               "--kicked-ising 1 --observable Z0 --device tpu",
		"--initial-state: ":         "--kicked-ising 1 --observable Z0 --initial-state 01",
		"0 to 10000 steps":          "--kicked-ising 99999999999 --observable Z0",
		"give a size":               "--kicked-ising 1 --observable Z0 --max-memory lots",
		"already given":             "--kicked-ising 1 --observable Z0 --initial-state 0=1 --initial-state 1=1",
		"given twice":               "--kicked-ising 1 --observable Z0 --kick 1 --param kick=2",
		"CPUs only":                 "--kicked-ising 1 --observable Z0 --gradient --device host",
		"not a real input":          "--kicked-ising 1 --observable Z0 --gradient=tilt",
		"needs --repeat":            "--circuit " + bad + " --observable Z0 --each-step",
		"end in a measurement":      "--observable Z0 --repeat 2 --circuit " + write(t, "m.qasm", "qubit q; measure q;"),
		"try --min-abs-coeff 1e-05": "--kicked-ising 1 --observable mean-z --min-abs-coeff 0.01",
		"unknown flag: --speed":     "--speed 11",
	} {
		if out, err := command(t, 2, strings.Fields(args)...); out != "" || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: printed %q and returned %v, want %q", args, out, err, want)
		}
	}
}
