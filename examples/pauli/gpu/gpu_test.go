package gpu

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"
	"sync"
	"testing"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire/exchange"
	"github.com/rankwire/rankwire/devicewire/wires"
	"github.com/rankwire/rankwire/examples/pauli/circuit"
	"github.com/rankwire/rankwire/examples/pauli/cpu"
	"github.com/rankwire/rankwire/examples/pauli/ising"
	"github.com/rankwire/rankwire/examples/pauli/operator"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
	"github.com/rankwire/rankwire/examples/pauli/propagate/backendtest"
)

// cramped makes small sums halt, grow, compact and exchange as large ones do.
var cramped = tuning{shift: 11, listRows: 16, soloTerms: 64, spareRows: 64, stepRows: 512}

// A rig is a backend with the group and the arena under it.
type rig struct {
	*Backend
	memory *arena.Arena
}

func openRig(ctx context.Context, c *collective.Comm, d device.Device, wire string, cfg Config, t tuning) (*rig, error) {
	g, err := wires.Open(ctx, c, d, wire)
	if err != nil {
		return nil, err
	}
	memory, err := arena.New(d, arena.Config{})
	if err != nil {
		return nil, err
	}
	b, err := newBackend(ctx, g, memory, cfg, t)
	if err != nil {
		return nil, errors.Join(err, g.Close(ctx), memory.Close())
	}
	return &rig{b, memory}, nil
}

func (r *rig) Close() error {
	err := errors.Join(r.Backend.Close(), r.group.Close(context.Background()))
	if live := r.memory.Report().Live; live != 0 {
		err = errors.Join(err, fmt.Errorf("%d bytes leaked", live))
	}
	return errors.Join(err, r.memory.Close())
}

func compile(tb testing.TB, c *circuit.Circuit, observable string, opts program.Options) *program.Program {
	sum, err := operator.Parse(observable, c.Qubits(), operator.Unstated)
	devicetest.Check(tb, err)
	p, err := program.Compile(c, sum, opts)
	devicetest.Check(tb, err)
	return p
}

func kicked(tb testing.TB, steps int, kick float64) *circuit.Circuit {
	c, err := ising.Model{Steps: steps, Kick: kick, Bond: -math.Pi / 2}.Circuit()
	devicetest.Check(tb, err)
	return c
}

func TestConformance(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, open func() device.Device) {
		devices := []device.Device{open(), open(), open()}
		backendtest.Run(t, func(ctx context.Context, c *collective.Comm, words int) (propagate.Backend, error) {
			return openRig(ctx, c, devices[c.Rank()], "auto", Config{Words: words}, cramped)
		})
	})
}

// An outcome is a run's result, and its final coefficients by string.
type outcome struct {
	sync.Mutex
	propagate.Result
	terms map[string]float64
}

func (o *outcome) run(ctx context.Context, c *collective.Comm, b propagate.Backend, p *program.Program, threshold float64) error {
	result, err := propagate.Run(ctx, c, b, p, propagate.Options{MinAbsCoeff: threshold})
	if err != nil {
		return err
	}
	o.Lock()
	defer o.Unlock()
	o.Result = result
	if o.terms == nil {
		o.terms = map[string]float64{}
	}
	return b.Export(ctx, func(terms program.Terms) error {
		for i, c := range terms.Coeffs {
			o.terms[string(device.Bytes(terms.Key(i)))] += c
		}
		return nil
	})
}

func TestEveryTermEqualsTheCPUEngines(t *testing.T) {
	threshold, receiveBytes := 1.0/512, int64(2048)
	if testing.Short() {
		threshold, receiveBytes = 1.0/200, 512
	}
	p := compile(t, kicked(t, 12, 7*math.Pi/32), "Z62", program.Options{NoPrune: true})
	var want outcome
	collectivetest.Run(t, 1, func(ctx context.Context, c *collective.Comm) error {
		b, err := cpu.New(ctx, c, cpu.Config{Words: p.Words})
		if err != nil {
			return err
		}
		return errors.Join(want.run(ctx, c, b, p, threshold), b.Close())
	})
	devicetest.Each(t, func(t *testing.T, open func() device.Device) {
		for _, c := range []struct {
			ranks  int
			wire   string
			tuning tuning
		}{{1, "auto", defaultTuning}, {1, "auto", cramped}, {2, "ipc", cramped}, {3, "staged", cramped}} {
			var got outcome
			collectivetest.Run(t, c.ranks, func(ctx context.Context, comm *collective.Comm) error {
				b, err := openRig(ctx, comm, open(), c.wire, Config{Words: p.Words, ExchangeBytes: receiveBytes}, c.tuning)
				if err != nil {
					return err
				}
				err = got.run(ctx, comm, b, p, threshold)
				if stats := b.Stats(); c.ranks > 1 && (stats.Chunks <= stats.Steps || b.store.live < len(want.terms)/(4*c.ranks)) {
					t.Errorf("%+v: rank %d holds %d of %d terms after %+v", c, comm.Rank(), b.store.live, len(want.terms), stats)
				}
				return errors.Join(err, b.Close())
			})
			if !maps.Equal(got.terms, want.terms) || got.PeakTerms != want.PeakTerms || math.Abs(got.Discarded.Abs/want.Discarded.Abs-1) > 1e-10 {
				t.Errorf("%+v: got %+v, want %+v", c, got.Result, want.Result)
			}
		}
	})
}

// Each rotation is undone, so what is left besides the observable is rounding.
func TestCancellationLeavesNothing(t *testing.T) {
	c := circuit.New(6)
	for _, sign := range []float64{1, -1} {
		for i := range 60 {
			if sign < 0 {
				i = 59 - i
			}
			gate := []string{"rxx", "cry", "rzz"}[i%3]
			devicetest.Check(t, c.Append(gate, []int{i % 6, (i + 1 + i%5) % 6}, sign*(0.3+0.01*float64(i))))
		}
	}
	p := compile(t, c, "Z2", program.Options{NoPrune: true})
	devicetest.Each(t, func(t *testing.T, open func() device.Device) {
		var got outcome
		collectivetest.Run(t, 1, func(ctx context.Context, c *collective.Comm) error {
			b, err := openRig(ctx, c, open(), "auto", Config{Words: p.Words}, cramped)
			if err != nil {
				return err
			}
			return errors.Join(got.run(ctx, c, b, p, 0), b.Close())
		})
		if got.FinalTerms != 1 || got.PeakTerms < 500 || math.Abs(got.Value-1) > 1e-13 {
			t.Errorf("got %+v", got.Result)
		}
	})
}

func TestARankOutOfMemoryIsNamedOnAllRanks(t *testing.T) {
	p := compile(t, kicked(t, 20, math.Pi/4), "Z62", program.Options{})
	collectivetest.Run(t, 3, func(ctx context.Context, c *collective.Comm) error {
		b, err := openRig(ctx, c, devicetest.Host(t, host.Config{}), "staged", Config{Words: p.Words}, cramped)
		if err != nil {
			return err
		}
		if c.Rank() == 1 {
			devicetest.Check(t, b.memory.SetBudget(b.memory.Report().Reserved+2*device.Granule+1<<18))
		}
		_, err = propagate.Run(ctx, c, b, p, propagate.Options{MinAbsCoeff: 1e-4})
		if !errors.Is(err, device.ErrOutOfMemory) || !strings.Contains(err.Error(), "rank 1") || !strings.Contains(err.Error(), "budget") {
			t.Errorf("rank %d: %v", c.Rank(), err)
		}
		return b.Close()
	})
}

func TestAFailureAnywhereInApplyReachesAllRanks(t *testing.T) {
	p := compile(t, kicked(t, 5, math.Pi/4), "Z62", program.Options{NoPrune: true})
	stride := 13
	if testing.Short() {
		stride = 41
	}
	for n, fired := 1, true; fired; n += stride {
		faulty := devicetest.NewFaulty(host.New(host.Config{}))
		devices := []device.Device{host.New(host.Config{}), faulty}
		var errs [2]error
		collectivetest.Run(t, 2, func(ctx context.Context, c *collective.Comm) error {
			b, err := openRig(ctx, c, devices[c.Rank()], "staged", Config{Words: p.Words}, cramped)
			if err != nil {
				return err
			}
			if c.Rank() == 0 {
				err = b.Add(ctx, p.Start)
			} else {
				faulty.FailAt(n)
			}
			for ops := p.Ops; len(ops) > 0 && err == nil; {
				var done int
				done, err = b.Apply(ctx, ops, propagate.Limits{Threshold: 1e-2}, &propagate.Tally{Growth: make([]int64, len(ops))})
				ops = ops[done:]
			}
			errs[c.Rank()] = err
			if c.Rank() == 1 {
				fired = faulty.Fired()
				faulty.FailAt(0)
			}
			_ = b.Close() // it may repeat the failure
			if live := b.memory.Report().Live; live != 0 {
				return fmt.Errorf("operation %d: %d bytes leaked", n, live)
			}
			return nil
		})
		devicetest.Check(t, errors.Join(devices[0].Close(), devices[1].Close()))
		voted := errors.Is(errs[0], exchange.ErrVeto) || errors.As(errs[0], new(*exchange.ConsumeError))
		// The arena gets over some refusals.
		if recovered := errs[0] == nil && errs[1] == nil; !recovered && (!voted || !errors.Is(errs[1], devicetest.ErrInjected)) {
			t.Fatalf("operation %d: rank 0: %v; rank 1: %v", n, errs[0], errs[1])
		}
		if !fired && n < 100 {
			t.Fatalf("rank 1 made under %d calls", n)
		}
	}
}
