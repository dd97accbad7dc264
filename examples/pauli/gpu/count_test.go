package gpu

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/examples/pauli/operator"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/propagate"
)

// A countingDevice counts the calls that cost a GPU time whatever their size.
type countingDevice struct {
	device.Device
	launches, syncs, downloaded atomic.Int64
}

func (d *countingDevice) NewStream() (device.Stream, error) {
	s, err := d.Device.NewStream()
	return countingStream{s, d}, err
}

type countingStream struct {
	device.Stream
	counts *countingDevice
}

func (s countingStream) Launch(k *device.Kernel, grid device.Grid, args ...device.Arg) error {
	s.counts.launches.Add(1)
	return s.Stream.Launch(k, grid, args...)
}

func (s countingStream) Sync(ctx context.Context) error {
	s.counts.syncs.Add(1)
	return s.Stream.Sync(ctx)
}

func (s countingStream) Download(dst []byte, src device.Buffer) error {
	s.counts.downloaded.Add(int64(src.Len))
	return s.Stream.Download(dst, src)
}

// In the tilted state every term adds to the value, with factors of all three kinds.
func TestTermsStayOnTheDeviceAndIdleGatesAreNotLaunched(t *testing.T) {
	c := kicked(t, 12, 7*math.Pi/32)
	state, err := operator.ParseState("0.4:0.9", c.Qubits(), operator.Unstated)
	devicetest.Check(t, err)
	p := compile(t, c, "Z62", program.Options{NoPrune: true, State: state})
	devicetest.Each(t, func(t *testing.T, open func() device.Device) {
		d := &countingDevice{Device: open()}
		collectivetest.Run(t, 1, func(ctx context.Context, c *collective.Comm) error {
			b, err := openRig(ctx, c, d, "auto", Config{Words: p.Words}, defaultTuning)
			if err != nil {
				return err
			}
			result, err := propagate.Run(ctx, c, b, p, propagate.Options{MinAbsCoeff: 1.0 / 512})
			if err != nil {
				return err
			}
			if launches := d.launches.Load(); launches > 2*int64(len(p.Ops)) {
				t.Errorf("%d launches for %d rotations, most of which touch no term", launches, len(p.Ops))
			}
			if termBytes := result.FinalTerms * int64(b.store.recordBytes()); d.downloaded.Load() > termBytes/4 {
				t.Errorf("%d bytes were downloaded, and the terms take %d", d.downloaded.Load(), termBytes)
			}
			want := 0.0
			err = b.Export(ctx, func(terms program.Terms) error {
				for i, c := range terms.Coeffs {
					want += c * p.Expect(terms.Key(i))
				}
				return nil
			})
			if want == 0 || math.Abs(result.Value-want) > 1e-13 {
				t.Errorf("the value is %v, and that of the exported terms %v", result.Value, want)
			}
			return errors.Join(err, b.Close())
		})
	})
}
