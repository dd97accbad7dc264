package devicewire

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/internal/reduce"
	"github.com/rankwire/rankwire/partition"
)

const (
	// Up to directBytes over all ranks, saving a round beats sharing the work.
	directBytes = 256 << 10
	slotAlign   = 16
)

//go:embed combine.ptx
var combinePTX string

// combine sets dst = a op b. Its arguments are dst, a, b, the length in bytes,
// the reduce.Type and the reduce.Op.
var combine = &device.Kernel{Name: "combine", PTX: combinePTX, Twin: func(c *device.Call) {
	reduce.Lookup(reduce.Type(c.Int(4)), reduce.Op(c.Int(5)))(c.Memory[0], c.Memory[1], c.Memory[2])
}}

// A reducer holds what reductions need on a wire without its own.
type reducer struct {
	limit   int
	scratch device.Buffer // one slot for each rank
	used    device.Event  // the latest work on scratch
	args    [6]device.Arg
}

// direct reports whether each rank that wants the result computes all of it.
func (g *Group) direct(op Operation) bool {
	return op.Kind != KindReduceScatter && (g.Size() == 2 || op.Src.Len*g.Size() <= directBytes)
}

// share returns the bytes of src that a rank combines.
func (g *Group) share(op Operation, itemBytes, rank int) partition.Range {
	switch {
	case !g.direct(op):
		r := partition.Block(op.Src.Len/itemBytes, g.Size(), rank)
		return partition.Range{Lo: r.Lo * itemBytes, Hi: r.Hi * itemBytes}
	case op.Kind == KindAllreduce || rank == op.Root:
		return partition.Range{Hi: op.Src.Len}
	}
	return partition.Range{}
}

// pieces returns the longest share, and how much of a share one round takes.
func (g *Group) pieces(op Operation, itemBytes int) (longest, slot int) {
	longest = max(g.share(op, itemBytes, g.Size()-1).Len(), g.share(op, itemBytes, op.Root).Len())
	return longest, max(slotAlign, min(longest+slotAlign-1, g.reducer.limit/g.Size())&^(slotAlign-1))
}

// prepareReduction does all that could wait for the device or run out of
// memory, while a failure can still be told to the other ranks.
func (g *Group) prepareReduction(ctx context.Context, op Operation, itemBytes int) (err error) {
	if g.Size() == 1 || op.Src.Len == 0 {
		return nil
	}
	r, d := &g.reducer, g.site.Device
	if r.used == nil {
		if err = d.Load(combine); err != nil {
			return err
		}
		if r.used, err = d.NewEvent(device.Plain); err != nil {
			return err
		}
	}
	_, slot := g.pieces(op, itemBytes)
	if slot*g.Size() <= r.scratch.Len {
		return nil
	}
	if err = g.Wait(ctx, r.used); err != nil {
		return err
	}
	if err = r.free(d); err != nil {
		return err
	}
	if r.scratch, err = d.Alloc(slot * g.Size()); err != nil {
		return fmt.Errorf("scratch memory: %w", err)
	}
	return nil
}

func (r *reducer) free(d device.Device) error {
	old := r.scratch
	if r.scratch = (device.Buffer{}); old.Len == 0 {
		return nil
	}
	return d.Free(old)
}

func (r *reducer) release(d device.Device) error {
	if r.used == nil {
		return nil
	}
	return errors.Join(r.used.Sync(context.Background()), r.used.Close(), r.free(d))
}

// reduce sends each rank its share of every src, a slot's worth at a time. That
// rank combines them in rank order, and passes on the result.
func (g *Group) reduce(ctx context.Context, s device.Stream, op Operation, itemBytes int) error {
	err := s.Wait(g.reducer.used)
	longest, slot := g.pieces(op, itemBytes)
	for done := 0; done < longest && err == nil; done += slot {
		err = g.reducePiece(ctx, s, op, func(b device.Buffer, rank int) device.Buffer {
			share := g.share(op, itemBytes, rank)
			lo := min(share.Lo+done, share.Hi)
			return b.Slice(lo, min(slot, share.Hi-lo))
		}, slot)
	}
	return cmp.Or(err, s.Record(g.reducer.used))
}

func (g *Group) reducePiece(ctx context.Context, s device.Stream, op Operation, piece func(b device.Buffer, rank int) device.Buffer, slotBytes int) error {
	own := piece(op.Src, g.Rank())
	slot := func(rank int) device.Buffer { return g.reducer.scratch.Slice(rank*slotBytes, own.Len) }
	g.sends, g.recvs = g.sends[:0], g.recvs[:0]
	for peer := range g.Size() {
		if peer != g.Rank() {
			g.sends, g.recvs = append(g.sends, Message{peer, piece(op.Src, peer)}), append(g.recvs, Message{peer, slot(peer)})
		}
	}
	if err := g.move(ctx, s); err != nil {
		return err
	}

	partial := slot(g.Rank())
	result := partial
	if op.Kind == KindReduceScatter {
		result = op.Dst.Slice(int(own.Ptr-g.block(op.Src, g.Rank()).Ptr), own.Len)
	} else if op.Dst.Len > 0 {
		result = piece(op.Dst, g.Rank())
	}
	var sum device.Buffer
	for rank := 0; rank < g.Size() && own.Len > 0; rank++ {
		next := slot(rank)
		if rank == g.Rank() {
			next = own
		}
		if rank == g.Size()-1 {
			partial = result
		}
		if rank > 0 {
			if err := g.combine(s, op, partial, sum, next); err != nil {
				return err
			}
			next = partial
		}
		sum = next
	}
	if op.Kind == KindReduceScatter || g.direct(op) {
		return nil
	}

	g.sends, g.recvs = g.sends[:0], g.recvs[:0]
	for peer := range g.Size() {
		if peer != g.Rank() && (op.Kind == KindAllreduce || peer == op.Root) {
			g.sends = append(g.sends, Message{peer, result})
		}
		if peer != g.Rank() && op.Dst.Len > 0 {
			g.recvs = append(g.recvs, Message{peer, piece(op.Dst, peer)})
		}
	}
	return g.move(ctx, s)
}

func (g *Group) combine(s device.Stream, op Operation, dst, a, b device.Buffer) error {
	const threads, blocksPerProcessor = 256, 8
	grid := device.Cover((dst.Len+slotAlign-1)/slotAlign, threads)
	grid.Blocks = min(grid.Blocks, blocksPerProcessor*max(1, g.site.Device.Info().Multiprocessors))
	args := &g.reducer.args
	*args = [...]device.Arg{device.Out(dst), device.In(a), device.In(b), device.Int(dst.Len), device.Int(int(op.Type)), device.Int(int(op.Op))}
	return s.Launch(combine, grid, args[:]...)
}
