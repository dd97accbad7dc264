package exchange

import (
	"context"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/collective"
)

// This file plans a step in which some position receives more than its rank's cap.
//
// No cut of the positions is then fine enough, so the ranks cannot derive the chunks
// from a count. Each sender says where its large positions may be cut, since only it
// knows the lengths of their rows. Each receiver then packs its own chunks, and tells
// its senders where they start.

// planSplit is collective. It leaves cuts in every skeleton, and returns the agreed
// number of chunks.
func (x *Exchange[B]) planSplit(ctx context.Context, step *Step[B]) (int, error) {
	offered := make([][]int64, len(step.Sends))
	for i, route := range step.Sends {
		offered[i] = x.out[i].possibleCuts(x.caps[route.Peer])
	}
	possible, err := x.swapLists(ctx, offered, step.Sends, x.plan.sendOrder, step.Recvs, x.plan.recvOrder)
	if err != nil {
		return 0, x.fail(ctx, err)
	}

	p := packer{layout: &x.layout, blocks: x.in, possible: possible, limit: x.config.ChunkBytes}
	failure := p.pack(step.buckets())
	x.ranges = p.ranges
	chosen := make([][]int64, len(x.in))
	for i := range x.in {
		chosen[i] = x.in[i].cuts
	}
	cuts, err := x.swapLists(ctx, chosen, step.Recvs, x.plan.recvOrder, step.Sends, x.plan.sendOrder)
	if err != nil {
		return 0, x.fail(ctx, err)
	}
	for i := range x.out {
		x.out[i].skeleton.cuts = cuts[i]
	}
	return x.vote(ctx, failure, len(x.ranges))
}

// swapLists sends a list along each of some routes, and returns the one that comes
// along each of the others.
func (x *Exchange[B]) swapLists(ctx context.Context, lists [][]int64, to []Route, toOrder []int, from []Route, fromOrder []int) ([][]int64, error) {
	byPeer := make([][]int64, x.comm.Size())
	for _, i := range toOrder {
		peer := to[i].Peer
		byPeer[peer] = append(append(byPeer[peer], int64(len(lists[i]))), lists[i]...)
	}
	byPeer, err := collective.AlltoallSlices(ctx, x.comm, byPeer)
	if err != nil {
		return nil, err
	}
	received := make([][]int64, len(from))
	for _, i := range fromOrder {
		rest := byPeer[from[i].Peer]
		end := 1 + rest[0]
		received[i], byPeer[from[i].Peer] = rest[1:end:end], rest[end:]
	}
	return received, nil
}

// possibleCuts returns marks that cut each position of more than limit bytes into
// pieces that have at most that many, or one row.
func (b *Block[B]) possibleCuts(limit int64) (marks []int64) {
	x, s := b.exchange, &b.skeleton
	rows := s.offsets(0)
	for p := range s.positions {
		if x.bytesIn(s, p, p+1) <= limit {
			continue
		}
		if len(x.variable) == 0 {
			step := max(limit/int64(x.rowBytes), 1)
			for row := rows[p] + step; row < rows[p+1]; row += step {
				marks = append(marks, row)
			}
			continue
		}
		at, used := s.mark(nil, p), int64(0)
		for ; at[0] < rows[p+1]; at[0]++ {
			size := int64(x.rowBytes)
			for _, lengths := range b.lengths {
				size += int64(lengths[at[0]])
			}
			if used > 0 && used+size > limit {
				marks, used = append(marks, at...), 0
			}
			used += size
			for i, lengths := range b.lengths {
				at[1+i] += int64(lengths[at[0]])
			}
		}
	}
	return marks
}

// A packer divides what one rank receives into chunks of at most limit bytes.
type packer struct {
	*layout
	blocks   []skeleton
	possible [][]int64 // by block: the marks within positions, less those passed
	limit    int64

	ranges  []chunkRange
	reached [][]int64 // by block: the mark up to which it is in a chunk
}

// pack fills in the ranges, and the blocks' cuts.
func (p *packer) pack(positions int) error {
	p.reached = make([][]int64, len(p.blocks))
	for i := range p.blocks {
		p.reached[i] = make([]int64, p.measures())
		p.blocks[i].cuts = slices.Clone(p.reached[i])
	}
	lo, used := 0, int64(0)
	for position := range positions {
		var size int64
		for i := range p.blocks {
			size += p.bytesIn(&p.blocks[i], position, position+1)
		}
		if used > 0 && used+size > p.limit {
			p.addWhole(lo, position)
			lo, used = position, 0
		}
		if size <= p.limit {
			used += size
			continue
		}
		if err := p.addSplit(position); err != nil {
			return err
		}
		lo = position + 1
	}
	if used > 0 || len(p.ranges) == 0 {
		p.addWhole(lo, positions)
	}
	return nil
}

func (p *packer) addWhole(lo, hi int) {
	for i := range p.blocks {
		p.reached[i] = p.blocks[i].mark(p.reached[i][:0], hi)
	}
	p.add(chunkRange{lo: lo, hi: hi})
}

// addSplit adds the chunks of one position, taking the blocks in order.
func (p *packer) addSplit(position int) error {
	r := chunkRange{lo: position, hi: position + 1, split: true, more: true}
	var used int64
	for i := range p.blocks {
		end := p.blocks[i].mark(nil, position+1)
		for p.reached[i][0] < end[0] {
			next := end
			if marks := p.possible[i]; len(marks) > 0 && marks[0] < end[0] {
				next, p.possible[i] = marks[:len(end)], marks[len(end):]
			}
			size := p.between(p.reached[i], next)
			if size > p.limit {
				return fmt.Errorf("%w: one row at position %d has %d bytes, and the cap is %d", ErrBucketTooLarge, position, size, p.limit)
			}
			if used+size > p.limit {
				p.add(r)
				used = 0
			}
			copy(p.reached[i], next)
			used += size
		}
	}
	r.more = false
	p.add(r)
	return nil
}

// add ends a chunk at the marks that have been reached.
func (p *packer) add(r chunkRange) {
	r.index = len(p.ranges)
	p.ranges = append(p.ranges, r)
	for i := range p.blocks {
		p.blocks[i].cuts = append(p.blocks[i].cuts, p.reached[i]...)
	}
}
