package exchange

import (
	"cmp"
	"context"

	"github.com/rankwire/rankwire/partition"
)

// chunkAlign is the alignment of a chunk in the receive slab.
const chunkAlign = 16

// move posts every chunk and consumes those that it can. It returns this
// rank's first failure. Only a failed wire stops the posting.
func (x *Exchange[B]) move(ctx context.Context, step *Step[B], count int, watch *stopwatch) error {
	var failure error
	x.layOut(&x.chunks[0], step, 0, count)
	broken := x.post(ctx, &x.chunks[0], step, 0)
	if broken == nil && step.Local != nil {
		watch.charge(&x.stats.Transfer)
		failure = step.Local()
		watch.charge(&x.stats.Consume)
	}
	for k := 0; k < count && broken == nil; k++ {
		span := x.comm.Span("chunk")
		c, next := &x.chunks[k%2], &x.chunks[1-k%2]
		pending := k+1 < count
		broken = x.wire.Await(ctx, k%2)
		if pending && broken == nil {
			x.layOut(next, step, k+1, count)
			if start, ok := x.beside(c, next); ok {
				pending = false
				broken = x.post(ctx, next, step, start)
			}
		}
		span.End()
		if broken == nil && failure == nil && c.Rows > 0 {
			watch.charge(&x.stats.Transfer)
			span = x.comm.Span("consume")
			failure = step.Consume(c)
			span.End()
			watch.charge(&x.stats.Consume)
		}
		if pending && broken == nil {
			broken = x.post(ctx, next, step, 0)
		}
	}
	if broken != nil {
		x.wire.Abort(broken)
	}
	broken = cmp.Or(broken, x.wire.Drain(ctx))
	watch.charge(&x.stats.Transfer)
	if broken == nil {
		x.count(step, count)
	}
	return cmp.Or(failure, broken)
}

// rangeOf returns chunk k of a step. If a position is split, each rank has its own
// number of chunks, and those beyond it are empty.
func (x *Exchange[B]) rangeOf(step *Step[B], k, count int) chunkRange {
	switch {
	case k < len(x.ranges):
		return x.ranges[k]
	case len(x.ranges) > 0:
		return chunkRange{index: k, lo: step.buckets(), hi: step.buckets()}
	}
	positions := partition.Chunk(step.buckets(), count, k)
	return chunkRange{index: k, lo: positions.Lo, hi: positions.Hi}
}

// layOut describes chunk k, apart from its memory.
func (x *Exchange[B]) layOut(c *Chunk[B], step *Step[B], k, count int) {
	r, measures := x.rangeOf(step, k, count), x.measures()
	c.chunkRange, c.Index, c.Count, c.Lo, c.Hi, c.Split, c.More = r, k, count, r.lo, r.hi, r.split, r.more
	c.Parts, c.sizes = resize(c.Parts, len(step.Recvs)), resize(c.sizes, measures)
	clear(c.sizes)
	for i, route := range step.Recvs {
		p, s := &c.Parts[i], &x.in[i]
		first, rows := s.span(&r, 0, measures)
		p.Route, p.lo, p.Start, p.Rows, p.Offsets = route, r.lo, c.sizes[0], rows, s.offsets(0)[r.lo:r.hi+1]
		if r.split {
			p.piece = [2]int64{int64(first), int64(first + rows)}
			p.Offsets = p.piece[:]
		}
		p.shares = resize(p.shares, measures)
		for m, size := 0, rows; m < measures; m++ {
			if m > 0 {
				_, size = s.span(&r, m, measures)
			}
			p.shares[m] = partition.Range{Lo: c.sizes[m], Hi: c.sizes[m] + size}
			c.sizes[m] += size
		}
	}
	c.Rows, c.bytes = c.sizes[0], 0
	for m, size := range c.sizes {
		c.bytes += size * int(x.weight(m))
	}
}

// beside finds room for next at the end of the receive slab that c leaves free.
func (x *Exchange[B]) beside(c, next *Chunk[B]) (start int, ok bool) {
	if next.bytes <= c.start {
		return 0, true
	}
	start = (x.received.size - next.bytes) &^ (chunkAlign - 1)
	return start, start >= c.start+c.bytes
}

// post gives c its memory at start, and starts its messages in both directions.
// Arrays are packed without padding, so the cap holds to the byte.
func (x *Exchange[B]) post(ctx context.Context, c *Chunk[B], step *Step[B], start int) error {
	measures := x.measures()
	c.start, c.arrays = start, resize(c.arrays, len(x.arrays))
	for _, j := range x.packing {
		size := c.sizes[x.arrays[j].measure] * x.arrays[j].width
		c.arrays[j] = x.wire.Slice(x.received.memory, start, size)
		start += size
	}
	c.Columns, c.Lengths = expose(&x.layout, c.arrays, c.Lengths)

	x.sends, x.recvs = x.sends[:0], x.recvs[:0]
	for _, i := range x.plan.recvOrder {
		p := &c.Parts[i]
		p.arrays = resize(p.arrays, len(x.arrays))
		for j, a := range x.arrays {
			share := p.shares[a.measure]
			p.arrays[j] = x.wire.Slice(c.arrays[j], share.Lo*a.width, share.Len()*a.width)
			if share.Len() > 0 {
				x.recvs = append(x.recvs, message[B]{p.Peer, p.arrays[j]})
			}
		}
		p.Columns, p.Lengths = expose(&x.layout, p.arrays, p.Lengths)
	}
	for _, i := range x.plan.sendOrder {
		b := &x.out[i]
		for j, a := range x.arrays {
			if first, size := b.skeleton.span(&c.chunkRange, a.measure, measures); size > 0 {
				x.sends = append(x.sends, message[B]{step.Sends[i].Peer, b.slice(j, first, size)})
			}
		}
	}
	return x.wire.Post(ctx, c.Index%2, x.sends, x.recvs)
}
