package gpu

import (
	"context"
	"math/bits"
	"slices"

	"github.com/rankwire/rankwire/device"
)

// dropIdle returns the passes of a window that can change a term, in the
// window's memory. In deep circuits about half cannot, because truncation keeps
// the terms from reaching them.
//
// A pass is idle if its trigger commutes with every term there is now, and with
// the axis of every earlier pass that runs: any later term is a product of those.
func (s *store) dropIdle(ctx context.Context, window []pass) ([]pass, error) {
	triggered, err := s.survey(ctx, window)
	if err != nil {
		return nil, err
	}
	burst := window[:0]
	for i, p := range window {
		reaches := func(earlier pass) bool { return earlier.axis != nil && earlier.axis.Anticommutes(p.trigger) }
		if p.trigger == nil || triggered>>i&1 != 0 || slices.ContainsFunc(burst, reaches) {
			burst = append(burst, p)
		}
	}
	return burst, nil
}

// survey sets bit i of its result if some term anticommutes with the trigger of pass i.
func (s *store) survey(ctx context.Context, window []pass) (uint64, error) {
	if !slices.ContainsFunc(window, func(p pass) bool { return p.trigger != nil }) {
		return 0, nil
	}
	const columnsAt = controlBytes + 8
	stringBits := 128 * s.words
	end := columnsAt + 8*stringBits
	clear(s.page.host[controlBytes:end])
	columns := device.View[uint64](s.page.host[columnsAt:end])
	for i, p := range window {
		for bit := range p.trigger.Bits {
			columns[(bit+stringBits/2)%stringBits] |= 1 << i // X crosses Z, and Z crosses X
		}
	}
	err := s.round(ctx, end, columnsAt, func() error {
		return s.launch(surveyKernel, s.grid(s.rows(), threads),
			device.InOut(s.page.Slice(controlBytes, 8)), device.In(s.page.Slice(columnsAt, end-columnsAt)), device.Int(s.rows()))
	})
	return device.View[uint64](s.page.host[controlBytes:columnsAt])[0], err
}

func surveyTwin(c *device.Call) {
	v, columns := newView(c), device.Slice[uint64](c, argOwn+1)
	var found uint64
	for r := range uint32(c.Int(argOwn + 2)) {
		p := v.row(r)
		if v.coeff(p) == 0 {
			continue
		}
		var odd uint64
		for w := range 2 * v.words {
			for word := *v.word(p, w); word != 0; word &= word - 1 {
				odd ^= columns[64*w+bits.TrailingZeros64(word)]
			}
		}
		found |= odd
	}
	device.Slice[uint64](c, argOwn)[0] |= found
}
