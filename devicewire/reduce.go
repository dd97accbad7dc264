package devicewire

import (
	"context"
	"errors"
	"fmt"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/partition"
)

const (
	// Up to directBytes over all ranks, saving a round beats sharing the work.
	directBytes = 256 << 10
	slotAlign   = 16
)

// direct reports whether each rank that wants the result computes all of it.
func (g *Group) direct(c *call) bool {
	return c.Kind != KindReduceScatter && (g.Size() == 2 || c.Src.Len*g.Size() <= directBytes)
}

// share returns the bytes of src that a rank combines.
func (g *Group) share(c *call, rank int) partition.Range {
	switch {
	case !g.direct(c):
		r := partition.Block(c.count(), g.Size(), rank)
		return partition.Range{Lo: c.bytes(r.Lo), Hi: c.bytes(r.Hi)}
	case c.Kind == KindAllreduce || rank == c.Root:
		return partition.Range{Hi: c.Src.Len}
	}
	return partition.Range{}
}

// pieces returns the longest share, and how much of a share one round takes.
// The scratch has a slot of that size for each rank.
func (g *Group) pieces(c *call) (longest, slot int) {
	longest = max(g.share(c, g.Size()-1).Len(), g.share(c, c.Root).Len())
	return longest, max(slotAlign, min(longest+slotAlign-1, g.scratchLimit/g.Size())&^(slotAlign-1))
}

// scratchBytes returns the scratch memory that c needs.
func (g *Group) scratchBytes(c *call) int {
	if !c.Kind.Reduces() || g.Size() == 1 || c.Src.Len == 0 || g.isNative(c) {
		return 0
	}
	_, slot := g.pieces(c)
	return slot * g.Size()
}

// growScratch does all that could wait for the device or run out of memory,
// while a failure can still be told to the other ranks.
func (g *Group) growScratch(ctx context.Context, need int) (err error) {
	if need <= g.scratch.Len {
		return nil
	}
	if g.scratchUsed == nil {
		g.scratchUsed, err = g.site.Device.NewEvent(device.Plain)
		if err != nil {
			return err
		}
	}
	if err := g.Wait(ctx, g.scratchUsed); err != nil {
		return err
	}
	if err := g.free(&g.scratch); err != nil {
		return err
	}
	g.scratch, err = g.newScratch(need)
	return err
}

func (g *Group) newScratch(bytes int) (device.Buffer, error) {
	if err := g.site.Device.Load(combine); err != nil {
		return device.Buffer{}, err
	}
	b, err := g.site.Device.Alloc(bytes)
	if err != nil {
		return device.Buffer{}, fmt.Errorf("scratch memory: %w", err)
	}
	return b, nil
}

func (g *Group) free(b *device.Buffer) error {
	old := *b
	*b = device.Buffer{}
	if old.Len == 0 {
		return nil
	}
	return g.site.Device.Free(old)
}

func (g *Group) releaseScratch() error {
	if g.scratchUsed == nil {
		return nil
	}
	return errors.Join(g.scratchUsed.Sync(context.Background()), g.scratchUsed.Close(), g.free(&g.scratch))
}

// reduce sends each rank its share of every src, a slot's worth at a time. That
// rank combines them in rank order, and passes on the result.
func (g *Group) reduce(ctx context.Context, s device.Stream, c *call, scratch device.Buffer) error {
	longest, slot := g.pieces(c)
	for done := 0; done < longest; done += slot {
		piece := func(b device.Buffer, rank int) device.Buffer {
			share := g.share(c, rank)
			lo := min(share.Lo+done, share.Hi)
			return b.Slice(lo, min(slot, share.Hi-lo))
		}
		if err := g.reducePiece(ctx, s, c, piece, scratch.Slice(0, slot*g.Size())); err != nil {
			return err
		}
	}
	return nil
}

func (g *Group) reducePiece(ctx context.Context, s device.Stream, c *call, piece func(b device.Buffer, rank int) device.Buffer, slots device.Buffer) error {
	own := piece(c.Src, g.Rank())
	slot := func(rank int) device.Buffer { return g.block(slots, rank).Slice(0, own.Len) }
	g.sends, g.recvs = g.sends[:0], g.recvs[:0]
	for peer := range g.Size() {
		if peer != g.Rank() {
			g.sends = append(g.sends, Message{peer, piece(c.Src, peer)})
			g.recvs = append(g.recvs, Message{peer, slot(peer)})
		}
	}
	if err := g.move(ctx, s); err != nil {
		return err
	}

	result := slot(g.Rank())
	if c.Kind == KindReduceScatter {
		result = c.Dst.Slice(int(own.Ptr-g.block(c.Src, g.Rank()).Ptr), own.Len)
	} else if c.Dst.Len > 0 {
		result = piece(c.Dst, g.Rank())
	}
	if err := g.combine(s, &c.Operation, result, own, slots, g.Rank(), g.Size()); err != nil {
		return err
	}
	if c.Kind == KindReduceScatter || g.direct(c) {
		return nil
	}

	g.sends, g.recvs = g.sends[:0], g.recvs[:0]
	for peer := range g.Size() {
		if peer != g.Rank() && (c.Kind == KindAllreduce || peer == c.Root) {
			g.sends = append(g.sends, Message{peer, result})
		}
		if peer != g.Rank() && c.Dst.Len > 0 {
			g.recvs = append(g.recvs, Message{peer, piece(c.Dst, peer)})
		}
	}
	return g.move(ctx, s)
}
