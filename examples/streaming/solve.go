package main

import (
	"context"
	"errors"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/ring"
)

// solve runs the passes on the arena's device, with the matrix in blocks of
// rows that the first pass computes and the others stream.
func (p problem) solve(ctx context.Context, memory *arena.Arena, pool *ring.Pool, blocks int) (f []float64, err error) {
	s, err := memory.Device().NewStream()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	schedule, err := pool.NewSchedule(blocks, 1)
	if err != nil {
		return nil, err
	}
	matrix, err := schedule.Attach(ring.Options{Name: "matrix"})
	if err != nil {
		return nil, err
	}
	n, rows := p.points, p.points/blocks
	vectors, both, err := memory.AllocHeld(s, 2*8*n)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, vectors.Free()) }()
	last, next := both.Slice(0, 8*n), both.Slice(8*n, 8*n)
	f = ones(n)
	if err := s.Upload(last, device.Bytes(f)); err != nil {
		return nil, err
	}

	for pass := range p.passes {
		for block := range blocks {
			var state []device.Buffer
			if pass == 0 {
				state, err = p.computeBlock(ctx, memory, s, matrix, block, rows)
			} else {
				state, err = matrix.Fetch(ctx, s, block)
			}
			if err != nil {
				return nil, err
			}
			err = s.Launch(sweep, device.Grid{Blocks: rows, Threads: 32}, device.Out(next.Slice(8*block*rows, 8*rows)),
				device.In(state[0]), device.In(state[1]), device.In(last), device.Int(n))
			if err != nil {
				return nil, err
			}
		}
		last, next = next, last
	}
	return f, s.Download(device.Bytes(f), last)
}

// computeBlock stores a block's part of the right-hand side, from the host, and
// its rows of the matrix, from the device.
func (p problem) computeBlock(ctx context.Context, memory *arena.Arena, s device.Stream, matrix *ring.Ring, block, rows int) (state []device.Buffer, err error) {
	scratch, buf, err := memory.AllocHeld(s, 4*rows*p.points)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, scratch.Free()) }()
	err = s.Launch(assemble, device.Cover(rows*p.points, 256), device.Out(buf),
		device.Int(rows), device.Int(block*rows), device.Int(p.points), device.Float64(p.gap))
	if err != nil {
		return nil, err
	}
	return matrix.StoreAndFetch(ctx, s, block, ring.FromHost(1, ones(rows)), ring.FromDevice[float32](p.points, buf))
}
