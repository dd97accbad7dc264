package propagate_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/examples/pauli/cpu"
	"github.com/rankwire/rankwire/examples/pauli/ising"
	"github.com/rankwire/rankwire/examples/pauli/operator"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

func kickedIsing(steps int, kick float64) *program.Program {
	c, err := ising.Model{Steps: steps, Kick: kick, Bond: -math.Pi / 2}.Circuit()
	if err != nil {
		panic(err)
	}
	p, err := program.Compile(c, operator.Sum{{Coeff: 1, Factors: []operator.Factor{operator.Z.On(62)}}}, program.Options{})
	if err != nil {
		panic(err)
	}
	return p
}

func ExampleRun() {
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		p := kickedIsing(5, 7*math.Pi/32) // see program.Compile
		backend, err := cpu.New(ctx, r.World, cpu.Config{Words: p.Words})
		if err != nil {
			return err
		}
		defer backend.Close()
		for _, budget := range []int64{0, 500} {
			result, err := propagate.Run(ctx, r.World, backend, p, propagate.Options{MaxTerms: budget})
			if err != nil {
				return err
			}
			fmt.Printf("%.4f with threshold %.4f\n", result.Value, result.Threshold)
		}
		return nil
	})
	// Output:
	// 0.6556 with threshold 0.0000
	// 0.6351 with threshold 0.0072
}

// run returns rank 0's outcome, after checking that the other ranks agree.
func run(t *testing.T, ranks int, p *program.Program, opts propagate.Options) (propagate.Result, error) {
	t.Helper()
	results, errs := make([]propagate.Result, ranks), make([]error, ranks)
	collectivetest.Run(t, ranks, func(ctx context.Context, c *collective.Comm) error {
		backend, err := cpu.New(ctx, c, cpu.Config{Words: p.Words})
		if err != nil {
			return err
		}
		results[c.Rank()], errs[c.Rank()] = propagate.Run(ctx, c, backend, p, opts)
		return backend.Close()
	})
	for rank := range ranks {
		if results[rank] != results[0] || fmt.Sprint(errs[rank]) != fmt.Sprint(errs[0]) {
			t.Fatalf("the ranks disagree: %v, %v", results, errs)
		}
	}
	return results[0], errs[0]
}

// The golden file is from 128 operations into this run, with a budget that it never reached.
const golden = "testdata/version1.checkpoint"

var (
	goldenProgram = kickedIsing(9, 0.5)
	goldenOptions = propagate.Options{MinAbsCoeff: 0.01}
)

func resumeFrom(t *testing.T, data []byte, p *program.Program, opts propagate.Options) (propagate.Result, error) {
	t.Helper()
	opts.Checkpoint = filepath.Join(t.TempDir(), "checkpoint")
	if err := os.WriteFile(opts.Checkpoint, data, 0o600); err != nil {
		t.Fatal(err)
	}
	result, err := run(t, 2, p, opts)
	if after, _ := os.ReadFile(opts.Checkpoint); err != nil && !slices.Equal(after, data) {
		t.Errorf("a refused file was changed (%v)", err)
	}
	return result, err
}

func readGolden(t *testing.T) []byte {
	data, err := os.ReadFile(golden)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// If this fails, users' checkpoints no longer resume. A change of format needs a
// new version; a change in what Compile emits needs a note in the manual.
func TestVersion1Resumes(t *testing.T) {
	want, err := run(t, 1, goldenProgram, goldenOptions)
	if err != nil {
		t.Fatal(err)
	}
	got, err := resumeFrom(t, readGolden(t), goldenProgram, goldenOptions)
	if err != nil || got.ResumedAt != 128 || got.PeakTerms != want.PeakTerms ||
		math.Abs(got.Value-want.Value) > 1e-13 || math.Abs(got.Discarded.Squared-want.Discarded.Squared) > 1e-13 {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestBadCheckpointsAreRefused(t *testing.T) {
	good := readGolden(t)
	refuse := func(data []byte, p *program.Program, opts propagate.Options, want string) {
		t.Helper()
		if _, err := resumeFrom(t, data, p, opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%d bytes: got %v, want %q", len(data), err, want)
		}
	}
	flipped := func(at int) []byte {
		data := slices.Clone(good)
		data[at] ^= 2
		return data
	}
	refuse(good, kickedIsing(9, 0.5+1e-12), goldenOptions, "another circuit")
	refuse(good, goldenProgram, propagate.Options{MinAbsCoeff: 0.02}, "threshold 0.01, not 0.02")
	refuse(nil, goldenProgram, goldenOptions, "not a checkpoint")
	refuse(flipped(0), goldenProgram, goldenOptions, "not a checkpoint")
	refuse(flipped(26), goldenProgram, goldenOptions, "format version 3")
	refuse(append(slices.Clone(good), 0), goldenProgram, goldenOptions, "damaged")
	for at := 30; at < len(good); at += 1 + at/4 {
		refuse(flipped(at), goldenProgram, goldenOptions, "damaged")
		refuse(good[:at], goldenProgram, goldenOptions, "damaged")
	}
	refuse(good[:len(good)-1], goldenProgram, goldenOptions, "damaged")
}

func TestRefusals(t *testing.T) {
	for want, opts := range map[string]propagate.Options{
		"not negative":       {MinAbsCoeff: math.NaN()},
		"too small":          {RankBytes: 1000},
		"writing checkpoint": {Checkpoint: filepath.Join(t.TempDir(), "missing", "checkpoint")},
	} {
		if _, err := run(t, 2, goldenProgram, opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// At π/4 a term splits into equal halves, so a threshold keeps both or neither.
func TestHopelessBudgetReportsThatAllIsLost(t *testing.T) {
	got, err := run(t, 2, kickedIsing(3, math.Pi/4), propagate.Options{MaxTerms: 1})
	if err != nil || got.PeakTerms != 1 || !got.Lost || math.Abs(got.Discarded.Squared-1) > 1e-12 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestGatherSharesAnError(t *testing.T) {
	p := kickedIsing(6, 0.5)
	collectivetest.Run(t, 3, func(ctx context.Context, c *collective.Comm) error {
		backend, err := cpu.New(ctx, c, cpu.Config{Words: p.Words})
		if err != nil {
			return err
		}
		defer backend.Close()
		if err := backend.Add(ctx, p.Start); err != nil {
			return err
		}
		calls := 0
		err = propagate.Gather(ctx, c, backend, p.Words, func(program.Terms) error { calls++; return errors.New("disk full") })
		if err == nil || err.Error() != "disk full" || calls > 1 {
			return fmt.Errorf("%d calls, error %q", calls, fmt.Sprint(err))
		}
		return c.Barrier(ctx)
	})
}
