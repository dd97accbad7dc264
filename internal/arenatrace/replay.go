package arenatrace

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device"
)

// A Result is what a replay cost.
type Result struct {
	Events         int     `json:"events"`
	PeakLive       int     `json:"peak_live"`
	PeakReserved   int     `json:"peak_reserved"`
	BytesRelocated int     `json:"bytes_relocated"`
	Copies         int     `json:"copies"`
	BytesBacked    int     `json:"bytes_backed"`
	DriverCalls    int     `json:"driver_calls"`
	Seconds        float64 `json:"seconds"`
}

// Ratio returns peak reserved bytes over peak live bytes.
func (r Result) Ratio() float64 { return float64(r.PeakReserved) / float64(max(r.PeakLive, 1)) }

// Replay runs t through a new arena on dev. With held, every block is held for
// its whole life, so that nothing can move.
func Replay(ctx context.Context, t *Trace, dev device.Device, cfg arena.Config, held bool) (res Result, err error) {
	s, err := dev.NewStream()
	if err != nil {
		return res, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	a, err := arena.New(dev, cfg)
	if err != nil {
		return res, err
	}
	defer func() { err = errors.Join(err, a.Close()) }()

	blocks := make([]arena.Block, t.Slots)
	start := time.Now()
	for _, e := range t.Events {
		switch b := &blocks[e.Slot]; {
		case ctx.Err() != nil:
			err = context.Cause(ctx)
		case e.Bytes < 0:
			err = b.Free()
		case held:
			*b, _, err = a.AllocHeld(s, e.Bytes)
		default:
			*b, err = a.Alloc(s, e.Bytes)
		}
		if err != nil {
			return res, fmt.Errorf("line %d: %w", e.Line, err)
		}
	}
	r := a.Report()
	return Result{len(t.Events), r.PeakLive, r.PeakReserved, r.BytesRelocated, r.Copies, r.BytesBacked, r.DriverCalls, time.Since(start).Seconds()}, nil
}
