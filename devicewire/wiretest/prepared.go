package wiretest

import (
	"errors"
	"slices"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire"
)

// prepared runs two sequences, with ordinary calls between their Starts and Waits.
func prepared(r *rank) {
	const n = 5000
	ctx, g, s, size := r.ctx, r.Group, r.stream, r.Size()
	input, sum, all, flags, other := r.alloc(4*n), r.alloc(4*n), r.alloc(4*size), r.alloc(2), r.alloc(4)
	first, err := g.Prepare(ctx, func(s device.Stream) error {
		return errors.Join(s.Copy(sum, input), devicewire.Allreduce[int32](ctx, g, s, sum, sum, collective.Sum),
			devicewire.Allgather[int32](ctx, g, s, all, input.Slice(0, 4)))
	})
	r.must(err)
	// NCCL has no Or, so this one takes transfers, scratch memory and a kernel.
	second, err := g.Prepare(ctx, func(s device.Stream) error {
		return errors.Join(s.Fill(flags, 1<<(r.Rank()%8)), devicewire.Allreduce[uint8](ctx, g, s, flags, flags, collective.Or))
	})
	r.must(err)

	for round := range 3 {
		r.must(s.Upload(input, device.Bytes(slices.Repeat([]int32{int32(round + r.Rank())}, n))))
		r.must(s.Fill(other, byte(r.Rank()+round)))
		// The ranks start one after another, which hangs if a Start waits for a peer.
		for turn := range size {
			if turn == r.Rank() {
				r.must(errors.Join(first.Start(ctx, s), second.Start(ctx, s)))
			}
			r.must(r.Comm().Barrier(ctx))
		}
		r.must(devicewire.Bcast[byte](ctx, g, s, other, 0))
		r.must(errors.Join(second.Wait(ctx, s), first.Wait(ctx, s)))
		expect(r, "the prepared sum", sum, slices.Repeat([]int32{int32(size*round + size*(size-1)/2)}, n))
		expect(r, "the prepared Allgather", all, generate(size, func(rank int) int32 { return int32(round + rank) }))
		expect(r, "the prepared Or", flags, slices.Repeat([]byte{byte(1<<min(size, 8) - 1)}, 2))
		expect(r, "the Bcast between", other, slices.Repeat([]byte{byte(round)}, 4))
	}

	graph, err := s.Capture(func() error {
		if err := first.Start(ctx, s); err != nil {
			return err
		}
		return first.Wait(ctx, s)
	})
	if !errors.Is(err, device.ErrUnsupported) {
		r.must(err)
		for round := range 2 {
			r.must(errors.Join(s.Fill(input, byte(round)), s.Replay(graph)))
			expect(r, "the captured sum", sum, slices.Repeat([]int32{int32(size * round * 0x01010101)}, n))
		}
		r.must(graph.Close())
	}
	r.must(first.Close(ctx)) // the group closes the second
}

// abortWhilePrepared has rank 0 give up instead of starting.
func abortWhilePrepared(r *rank) {
	b := r.alloc(poolBytes)
	p, err := r.Prepare(r.ctx, func(s device.Stream) error {
		return devicewire.Allreduce[float32](r.ctx, r.Group, s, b, b, collective.Sum)
	})
	r.must(err)
	if r.Rank() > 0 {
		r.must(p.Start(r.ctx, r.stream))
	}
	r.must(r.Comm().Barrier(r.ctx))
	if r.Rank() == 0 {
		r.Abort(errors.New("changed its mind"))
	} else {
		r.wantText(errors.Join(p.Wait(r.ctx, r.stream), r.Sync(r.ctx, r.stream)), "changed its mind")
	}
	r.want(p.Start(r.ctx, r.stream), devicewire.ErrFailed)
}
