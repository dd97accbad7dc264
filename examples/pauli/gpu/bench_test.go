package gpu

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/examples/pauli/circuit"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// tiltedGrid returns 21 steps of the tilted-field Ising model on 10 by 10 qubits.
func tiltedGrid(tb testing.TB) *circuit.Circuit {
	const side = 10
	c := circuit.New(side * side)
	for range 21 {
		for q := range side * side {
			if q%side < side-1 {
				devicetest.Check(tb, c.Append("rzz", []int{q, q + 1}, 0.075))
			}
			if q/side < side-1 {
				devicetest.Check(tb, c.Append("rzz", []int{q, q + side}, 0.075))
			}
		}
		for _, name := range []string{"rz", "rx"} {
			for q := range side * side {
				devicetest.Check(tb, c.Append(name, []int{q}, 0.05))
			}
		}
	}
	return c
}

// BenchmarkWorkloads times one rank without pruning, and checks the values that
// NVIDIA's cuPauliProp gives.
func BenchmarkWorkloads(b *testing.B) {
	benchmarkWorkloads(b, 5, func(b *testing.B) device.Device { return devicetest.CUDA(b) })
}

// BenchmarkHostMemory gives the same memory figures without a GPU.
func BenchmarkHostMemory(b *testing.B) {
	benchmarkWorkloads(b, 3, func(b *testing.B) device.Device { return devicetest.Host(b, host.Config{}) })
}

func benchmarkWorkloads(b *testing.B, n int, open func(*testing.B) device.Device) {
	pi4, pi732, grid := kicked(b, 20, math.Pi/4), kicked(b, 20, 7*math.Pi/32), tiltedGrid(b)
	for _, w := range []struct {
		name             string
		circuit          *circuit.Circuit
		observable       string
		threshold, value float64
	}{
		{"ising-pi4", pi4, "Z62", 1e-4, 0.158791633132},
		{"ising-14", pi732, "Z62", 0x1p-14, 0.253480590101},
		{"grid", grid, "Z54 Z55", 1e-6, 0.982679635107},
		{"ising-16", pi732, "Z62", 0x1p-16, 0.397165406356},
		{"grid-7", grid, "Z54 Z55", 1e-7, 0.982189192854},
	}[:n] {
		b.Run(w.name, func(b *testing.B) {
			d, p := &countingDevice{Device: open(b)}, compile(b, w.circuit, w.observable, program.Options{NoPrune: true})
			b.StopTimer()
			for range b.N {
				collectivetest.Run(b, 1, func(ctx context.Context, c *collective.Comm) error {
					r, err := openRig(ctx, c, d, "staged", Config{Words: p.Words}, defaultTuning)
					if err != nil {
						return err
					}
					b.StartTimer()
					result, err := propagate.Run(ctx, c, r, p, propagate.Options{MinAbsCoeff: w.threshold})
					b.StopTimer()
					if err == nil && math.Abs(result.Value-w.value) > 1e-10 {
						b.Errorf("the value is %.12f, want %.12f", result.Value, w.value)
					}
					b.ReportMetric(float64(result.PeakTerms), "peak-terms")
					b.ReportMetric(float64(r.memory.Report().PeakReserved)/float64(result.PeakTerms), "B/peak-term")
					return errors.Join(err, r.Close())
				})
			}
			b.ReportMetric(float64(d.launches.Load())/float64(b.N), "launches")
			b.ReportMetric(float64(d.syncs.Load())/float64(b.N), "syncs")
			b.ReportMetric(float64(d.downloaded.Load())/float64(b.N), "B-downloaded")
		})
	}
}
