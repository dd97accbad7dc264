package cpu

import (
	"context"
	"math/bits"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/devicewire/exchange"
)

// A courier carries a dealer's rows between ranks. It works in rounds that fit a
// cache: rows for this rank go straight to their buckets, and the others through
// one step of the exchange.
type courier struct {
	*dealer
	exchange   *exchange.Exchange[[]byte]
	step       exchange.Step[[]byte]
	counts     []int // this round's rows by owner
	from, to   int   // the source's pages in this round
	roundPages int
}

const (
	roundBytes = 512 << 10
	peerBytes  = 64 << 10 // with many ranks, rounds grow to send this much to each
	fewRanks   = 4
)

func newCourier(ctx context.Context, comm *collective.Comm, d *dealer, receiveBytes int64) (*courier, error) {
	c := &courier{
		dealer: d, counts: make([]int, d.ranks),
		roundPages: max(1, max(roundBytes, peerBytes*d.ranks)/(8*d.pool.pageWords)),
	}
	var err error
	c.exchange, err = exchange.NewHost(ctx, comm, exchange.Config{Columns: []int{8 * d.stride}, ChunkBytes: receiveBytes, DeferOutcome: true})
	if err != nil {
		return nil, err
	}
	// Blocks have no order, so positions only say where the exchange may cut them.
	// There are enough that one from every rank together stays under the cap.
	positions := 1
	if receiveBytes > 0 {
		rows := c.roundPages * len(d.labels)
		each := max(1, receiveBytes/int64(8*d.stride*d.ranks))
		positions = 1 << bits.Len64(uint64(int64(rows-1)/each))
	}
	c.step = exchange.Step[[]byte]{Buckets: positions, Export: c.export, Consume: c.consume}
	for peer := range d.ranks {
		if peer != d.rank {
			c.step.Sends = append(c.step.Sends, exchange.Route{Peer: peer})
		}
	}
	c.step.Recvs = c.step.Sends
	return c, nil
}

// deal empties the dealer's source. It is collective; most is the most rows on any rank.
func (c *courier) deal(ctx context.Context, most int64) error {
	defer c.source.forget()
	for page := 0; int64(page*len(c.labels)) < most; page += c.roundPages {
		c.from, c.to = page, min(page+c.roundPages, c.source.pages())
		if err := c.exchange.Run(ctx, &c.step); err != nil {
			return err
		}
	}
	return nil
}

func (c *courier) export(blocks []exchange.Block[[]byte]) error {
	defer clear(c.piles[:c.ranks])
	// With few ranks it is cheaper to give each block room for the whole round than to count.
	counted := c.ranks > fewRanks
	clear(c.counts)
	for page := c.from; page < c.to && counted; page++ {
		c.label(page)
		for rows, at := c.source.at(page), tagWord; at < len(rows); at += c.stride {
			c.counts[c.owner(uint32(rows[at]>>32))]++
		}
	}
	for i := range blocks {
		b, room := &blocks[i], c.roundPages*len(c.labels)
		if counted {
			room = c.counts[b.Peer]
		}
		if err := b.Reserve(room); err != nil {
			return err
		}
		c.piles[b.Peer] = pile{page: exchange.View[uint64](b.Columns[0])}
	}
	for page := c.from; page < c.to; page++ {
		if !counted {
			c.label(page)
		}
		c.dealPage(page)
	}
	for i := range blocks {
		b := &blocks[i]
		for p := range b.Offsets {
			b.Offsets[p] = int64(c.piles[b.Peer].used/c.stride) * int64(p) / int64(c.step.Buckets)
		}
	}
	return nil
}

// consume cannot fail, so no step leaves an outcome to settle.
func (c *courier) consume(chunk *exchange.Chunk[[]byte]) error {
	c.dealRows(exchange.View[uint64](chunk.Columns[0])[:chunk.Rows*c.stride])
	return nil
}
