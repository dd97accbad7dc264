package gpu

import (
	"context"
	"math/bits"
	"unsafe"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/examples/pauli/program"
)

// compensated is a sum, and what rounding has taken from it. It mirrors kernels.cu.
type compensated struct{ sum, lost float64 }

func (c *compensated) add(x float64) {
	next := c.sum + x
	part := next - c.sum
	c.lost += (c.sum - (next - part)) + (x - part)
	c.sum = next
}

const (
	partialBytes = int(unsafe.Sizeof(compensated{}))
	// maxPartials blocks are enough to read memory at full speed.
	maxPartials = 1024
)

// expectBytes returns the size of staging that Expect needs.
func expectBytes(words int) int { return maxPartials*partialBytes + 64*words*4*8 }

// Expect implements propagate.Expecter.
func (b *Backend) Expect(ctx context.Context, p *program.Program, add func(float64)) error {
	s := &b.store
	if err := b.checkWords(p.Words); err != nil || s.live == 0 {
		return err
	}
	grid := s.grid(s.rows(), threads)
	grid.Blocks = min(grid.Blocks, maxPartials)
	stateAt := grid.Blocks * partialBytes
	table := device.View[[4]float64](s.staging.host[stateAt:][:64*s.words*4*8])
	for q, bloch := range p.State() {
		table[q] = [4]float64{1, bloch.X, bloch.Z, bloch.Y}
	}
	partials, state := s.staging.Slice(0, stateAt), s.staging.Slice(stateAt, len(device.Bytes(table)))
	err := s.round(ctx, 0, 0, func() error {
		if err := s.stream.Upload(state, device.Bytes(table)); err != nil {
			return err
		}
		if err := s.launch(expectKernel, grid, device.Out(partials), device.In(state), device.Int(s.rows())); err != nil {
			return err
		}
		return s.stream.Download(s.staging.host[:stateAt], partials)
	})
	if err != nil {
		return err
	}
	for _, x := range device.View[float64](s.staging.host[:stateAt]) {
		add(x)
	}
	return nil
}

func expectTwin(c *device.Call) {
	v, partials, state := newView(c), device.Slice[compensated](c, argOwn), device.Slice[[4]float64](c, argOwn+1)
	clear(partials)
	for r := range uint32(c.Int(argOwn + 2)) {
		p := v.row(r)
		if v.coeff(p) == 0 {
			continue
		}
		value := 1.0
		for w := 0; w < v.words && value != 0; w++ {
			x, z := *v.word(p, w), *v.word(p, v.words+w)
			for rest := x | z; rest != 0 && value != 0; rest &= rest - 1 {
				b := bits.TrailingZeros64(rest)
				value *= state[64*w+b][x>>b&1|z>>b&1<<1]
			}
		}
		partials[0].add(float64(v.coeff(p) * value))
	}
}
