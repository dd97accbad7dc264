// Streaming finds the capacitance of two parallel discs by iterating a dense
// integral equation whose matrix is several times the device budget. The first
// pass computes the matrix, block by block, and stores it in a ring; later
// passes stream it. The result is checked against plain Go.
//
//	go run ./examples/streaming
//	go run ./examples/streaming -device cuda -points 65536 -device-mib 4096 -pinned-mib 8192
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/cuda"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/ring"
)

const (
	mib       = 1 << 20
	maxPoints = 1 << 20
)

type options struct {
	problem
	blocks                            int
	deviceMiB, pinnedMiB, residentMiB int
}

func main() {
	var o options
	kind := flag.String("device", "host", "host or cuda")
	flag.IntVar(&o.points, "points", 4096, "unknowns; the matrix takes 4 bytes times their square")
	flag.IntVar(&o.passes, "passes", 24, "iterations")
	flag.Float64Var(&o.gap, "gap", 1, "distance between the discs, in radii")
	flag.IntVar(&o.blocks, "blocks", 32, "blocks of rows; must divide the points")
	flag.IntVar(&o.deviceMiB, "device-mib", 16, "budget of device memory")
	flag.IntVar(&o.pinnedMiB, "pinned-mib", 32, "budget of pinned host memory")
	flag.IntVar(&o.residentMiB, "resident-mib", 5, "how much of the device budget may keep blocks there")
	flag.Parse()

	dev, err := open(*kind)
	if err == nil {
		err = errors.Join(run(context.Background(), os.Stdout, dev, o), dev.Close())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "streaming:", err)
		os.Exit(1)
	}
}

func open(kind string) (device.Device, error) {
	switch device.Kind(kind) {
	case device.Host:
		return host.New(host.Config{}), nil
	case device.CUDA:
		return cuda.Open(0)
	}
	return nil, fmt.Errorf("-device is %q; want host or cuda", kind)
}

func (o options) check() error {
	switch {
	case o.points < 1 || o.points > maxPoints:
		return fmt.Errorf("-points is %d; want 1 to %d", o.points, maxPoints)
	case o.blocks < 1 || o.points%o.blocks != 0:
		return fmt.Errorf("-blocks is %d, which does not divide %d points", o.blocks, o.points)
	case o.passes < 1 || o.deviceMiB < 1:
		return errors.New("-passes and -device-mib must be at least 1")
	case !(o.gap >= 2/float64(o.points)) || math.IsInf(o.gap, 0):
		return fmt.Errorf("-gap is %v; want at least the spacing of the points, %v", o.gap, 2/float64(o.points))
	}
	return nil
}

func run(ctx context.Context, out io.Writer, dev device.Device, o options) (err error) {
	if err := o.check(); err != nil {
		return err
	}
	memory, err := arena.New(dev, arena.Config{Budget: o.deviceMiB * mib})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, memory.Close()) }()
	pool, err := ring.NewPool(memory, ring.Config{PinnedBytes: o.pinnedMiB * mib, ResidentBytes: o.residentMiB * mib})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pool.Close()) }()

	start := time.Now()
	f, err := o.solve(ctx, memory, pool, o.blocks)
	if err != nil {
		return err
	}
	elapsed := time.Since(start)

	r := pool.Report().Rings[0]
	fmt.Fprintf(out, "capacitance %.5f after %d passes in %.2f s\n", capacitance(f), o.passes, elapsed.Seconds())
	fmt.Fprintf(out, "state %.1f MiB, device peak %.1f MiB, uploaded %.1f MiB\n",
		float64(r.Blocks*r.RecordBytes)/mib, float64(memory.Report().PeakReserved)/mib, float64(r.BytesUploaded)/mib)
	fmt.Fprintf(out, "%d blocks through %d slots: %d resident; records %d pinned, %d staged, %d synchronous\n",
		r.Blocks, r.Slots, len(r.Resident), r.PinnedRecords, r.StagedRecords, r.SynchronousRecords)
	for i, want := range o.reference() {
		if !(math.Abs(f[i]-want) <= 1e-7*want) { // the matrix is float32
			return fmt.Errorf("f[%d] is %v, but plain Go gives %v", i, f[i], want)
		}
	}
	_, err = fmt.Fprintln(out, "matches plain Go")
	return err
}
