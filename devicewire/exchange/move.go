package exchange

import (
	"cmp"
	"context"

	"github.com/rankwire/rankwire/partition"
)

// chunkAlign is the alignment of a chunk in the landing slab.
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
				pending, broken = false, x.post(ctx, next, step, start)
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

// layOut describes chunk k, apart from its memory.
func (x *Exchange[B]) layOut(c *Chunk[B], step *Step[B], k, count int) {
	positions := partition.Chunk(step.buckets(), count, k)
	c.Index, c.Count, c.Lo, c.Hi, c.Rows = k, count, positions.Lo, positions.Hi, 0
	c.Parts = resize(c.Parts, len(step.Recvs))
	for i, route := range step.Recvs {
		p := &c.Parts[i]
		p.Route, p.lo, p.Offsets = route, c.Lo, x.in[i].offsets()[c.Lo:c.Hi+1]
		p.Start, p.Rows = c.Rows, int(p.Offsets[c.Hi-c.Lo]-p.Offsets[0])
		c.Rows += p.Rows
	}
}

// beside finds room for next at the end of the landing slab that c leaves free.
func (x *Exchange[B]) beside(c, next *Chunk[B]) (start int, ok bool) {
	size := next.Rows * x.rowBytes
	if size <= c.start {
		return 0, true
	}
	start = (x.landing.size - size) &^ (chunkAlign - 1)
	return start, start >= c.start+c.Rows*x.rowBytes
}

// post gives c its memory at start, and starts its messages in both directions.
// Columns are packed without padding, so the cap holds to the byte.
func (x *Exchange[B]) post(ctx context.Context, c *Chunk[B], step *Step[B], start int) error {
	widths := x.config.Columns
	c.start, c.Columns = start, resize(c.Columns, len(widths))
	for _, j := range x.packing {
		c.Columns[j] = x.wire.Slice(x.landing.memory, start, c.Rows*widths[j])
		start += c.Rows * widths[j]
	}
	x.sends, x.recvs = x.sends[:0], x.recvs[:0]
	for _, i := range x.recvOrder {
		p := &c.Parts[i]
		p.Columns = resize(p.Columns, len(widths))
		for j, width := range widths {
			p.Columns[j] = x.wire.Slice(c.Columns[j], p.Start*width, p.Rows*width)
			if p.Rows > 0 {
				x.recvs = append(x.recvs, message[B]{p.Peer, p.Columns[j]})
			}
		}
	}
	for _, i := range x.sendOrder {
		b := &x.out[i]
		offsets := b.skeleton.offsets()
		first, rows := int(offsets[c.Lo]), int(offsets[c.Hi]-offsets[c.Lo])
		for j := 0; j < len(widths) && rows > 0; j++ {
			x.sends = append(x.sends, message[B]{step.Sends[i].Peer, b.column(j, first, rows)})
		}
	}
	return x.wire.Post(ctx, c.Index%2, x.sends, x.recvs)
}
