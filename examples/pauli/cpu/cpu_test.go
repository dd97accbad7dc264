package cpu

import (
	"context"
	"fmt"
	"math"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/examples/pauli/ising"
	"github.com/rankwire/rankwire/examples/pauli/noise"
	"github.com/rankwire/rankwire/examples/pauli/operator"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
	"github.com/rankwire/rankwire/examples/pauli/propagate/backendtest"
)

func openDefault(ctx context.Context, c *collective.Comm, words int) (propagate.Backend, error) {
	return New(ctx, c, Config{Words: words})
}

// openTiny makes small sums take the paths of large ones: many stages, shards,
// rounds and chunks. Its hash has few bits, so most suspects are not partners.
func openTiny(ctx context.Context, c *collective.Comm, words int) (propagate.Backend, error) {
	b, err := New(ctx, c, Config{Words: words, ExchangeBytes: 8 << 10})
	if err != nil {
		return nil, err
	}
	b.tuning, b.courier.roundPages = tuning{soloTerms: 6, shardTerms: 16, stageOps: 50, keptBytes: 1}, 3
	b.script.fewProbes = 0
	for i := range b.columns {
		b.columns[i] &= 0x92249000
	}
	return b, nil
}

func TestConformance(t *testing.T) {
	if !testing.Short() {
		t.Run("default", func(t *testing.T) { backendtest.Run(t, openDefault) })
	}
	t.Run("tiny", func(t *testing.T) { backendtest.Run(t, openTiny) })
}

func kickedIsing(tb testing.TB, steps int, opts program.Options) *program.Program {
	c, err := ising.Model{Steps: steps, Kick: 7 * math.Pi / 32, Bond: -math.Pi / 2}.Circuit()
	if err != nil {
		tb.Fatal(err)
	}
	p, err := program.Compile(c, operator.Sum{{Coeff: 1, Factors: []operator.Factor{operator.Z.On(62)}}}, opts)
	if err != nil {
		tb.Fatal(err)
	}
	return p
}

func simulate(tb testing.TB, ranks int, p *program.Program, opts propagate.Options) (result propagate.Result) {
	collectivetest.Run(tb, ranks, func(ctx context.Context, c *collective.Comm) error {
		b, err := New(ctx, c, Config{Words: p.Words})
		if err != nil {
			return err
		}
		defer b.Close()
		mine, err := propagate.Run(ctx, c, b, p, opts)
		if c.Rank() == 0 {
			result = mine
		}
		return err
	})
	return result
}

// The figures are those of benchmark C in the documentation of paulistrings-rs.
func TestPublishedTermCounts(t *testing.T) {
	p := kickedIsing(t, 20, program.Options{NoPrune: true})
	for _, ranks := range []int{1, 2, 6} {
		got := simulate(t, ranks, p, propagate.Options{MinAbsCoeff: 0x1p-10})
		if got.FinalTerms != 8046 || got.PeakTerms != 17659 || math.Abs(got.Value-0.395887579771) > 1e-12 {
			t.Errorf("%d ranks: %+v", ranks, got)
		}
	}
}

func TestMemoryBudget(t *testing.T) {
	const bytes = 8 << 20
	got := simulate(t, 2, kickedIsing(t, 7, program.Options{NoPrune: true}), propagate.Options{RankBytes: bytes})
	if got.Threshold == 0 || got.PeakTerms < 10_000 || got.PeakTerms*48 > bytes {
		t.Errorf("got %+v", got)
	}
}

func TestEpochWrapsAround(t *testing.T) {
	p := kickedIsing(t, 5, program.Options{})
	collectivetest.Run(t, 1, func(ctx context.Context, c *collective.Comm) error {
		b, err := New(ctx, c, Config{Words: p.Words})
		if err != nil {
			return err
		}
		defer b.Close()
		b.shard.table, b.shard.epoch = make([]uint32, 1<<20), maxEpoch-500
		got, err := propagate.Run(ctx, c, b, p, propagate.Options{})
		if err == nil && (math.Abs(got.Value-0.655563050749) > 1e-12 || b.shard.epoch > maxEpoch/2) {
			err = fmt.Errorf("epoch %d, result %+v", b.shard.epoch, got)
		}
		return err
	})
}

// A gate that is split between batches has to make all its decayed terms.
func TestDampedGatesShareABatch(t *testing.T) {
	p := kickedIsing(t, 5, program.Options{NoPrune: true, Noise: noise.Model{{Gates: []string{"all"}, Channel: noise.AmplitudeDamping(.01)}}})
	s := script{layout: new(newLayout(p.Words))}
	s.reset(p.Ops)
	for i := 1; s.batch(i-1) != nil && s.batch(i) != nil; i++ {
		if first := s.batch(i).first; !p.Ops[first-1].EndsGate() {
			t.Fatalf("batch %d starts inside a gate, at operation %d", i, first)
		}
	}
}

// BenchmarkKickedIsing reports the time for each term and operation, which
// should not depend on the size of the sum.
func BenchmarkKickedIsing(b *testing.B) {
	p := kickedIsing(b, 20, program.Options{NoPrune: true})
	for _, exponent := range []float64{-12, -13, -14, -15.5} {
		b.Run(fmt.Sprint("threshold=2^", exponent), func(b *testing.B) {
			var work float64
			var last propagate.Progress
			opts := propagate.Options{MinAbsCoeff: math.Exp2(exponent), Progress: func(now propagate.Progress) {
				work += float64(max(0, now.Done-last.Done)) * float64(now.Terms+last.Terms) / 2
				last = now
			}}
			var result propagate.Result
			for b.Loop() {
				result = simulate(b, 1, p, opts)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/work, "ns/term/op")
			b.ReportMetric(float64(result.PeakTerms), "peak-terms")
		})
	}
}
