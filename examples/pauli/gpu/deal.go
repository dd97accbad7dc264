package gpu

import (
	"context"
	"math/bits"
	"slices"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire/exchange"
	"github.com/rankwire/rankwire/examples/pauli/program"
	"github.com/rankwire/rankwire/examples/pauli/stage"
)

const (
	sampleTerms = 1024
	// A typical term's coset is at most this part of a rank's share.
	cosetsPerRank = 32
	// A rank sends its rows in this many steps, so that blocks take little memory.
	dealSteps = 16
	// A small sum is measured again after this many operations.
	soloOps = 32
)

// distribute moves the terms so that no two ranks' terms meet within the first
// n of ops, and returns n. It is collective.
func (b *Backend) distribute(ctx context.Context, ops []program.Op, limit int, overflow *bool) (n int, err error) {
	c := b.group.Comm()
	type share struct{ live, rows int }
	shares := make([]share, c.Size())
	if err := collective.Allgather(ctx, c, shares, []share{{b.store.live, b.store.rows()}}); err != nil {
		return 0, err
	}
	var total, most int
	for _, s := range shares {
		total, most = total+s.live, max(most, s.rows)
	}

	route := routing{ranks: c.Size(), self: c.Rank()} // with no hash, rank 0 owns all
	var failure error
	if total <= b.tuning.soloTerms {
		n = min(len(ops), soloOps)
		if shares[0].live == total {
			return n, nil
		}
	} else {
		var keys []uint64
		failure = b.store.read(ctx, max(1, total/sampleTerms), func(t program.Terms) error {
			keys = append(keys, t.Keys...)
			return nil
		})
		parts, err := collective.AllgatherSlices(ctx, c, keys)
		if err != nil {
			return 0, err
		}
		sample := program.Terms{Words: b.store.words, Keys: slices.Concat(parts...)}
		sample.Coeffs = make([]float64, len(sample.Keys)/(2*sample.Words))
		plan := stage.Plan(ops, sample, 1/float64(cosetsPerRank*c.Size()))
		n = plan.Ops
		route.hashBy(plan.Columns)
	}
	return n, b.deal(ctx, route, most, limit, overflow, failure)
}

// hashBy transposes the low bits of a stage's hash: just enough of them to share
// the terms out evenly.
func (r *routing) hashBy(columns []uint32) {
	r.bits = bits.Len(uint(r.ranks - 1))
	if r.ranks&(r.ranks-1) != 0 {
		r.bits += 4
	}
	r.masks = make([]uint64, len(columns)/64*r.bits)
	for i, column := range columns {
		for b := range r.bits {
			r.masks[i/64*r.bits+b] |= uint64(column>>b&1) << (i % 64)
		}
	}
}

// deal sends every term to its owner. Most is the most rows on any rank. Arrivals
// fill the holes that departures leave; if a later step meets them, they stay.
func (b *Backend) deal(ctx context.Context, route routing, most, limit int, overflow *bool, failure error) error {
	s := &b.store
	rows, span := s.rows(), min(most, max(b.tuning.stepRows, (most+dealSteps-1)/dealSteps))
	if failure == nil {
		failure = s.growScratch(4 * min(span, rows))
	}
	step := exchange.Step[device.Buffer]{Err: failure}
	for peer := range route.ranks {
		if peer != route.self {
			step.Sends = append(step.Sends, exchange.Route{Peer: peer})
		}
	}
	step.Recvs = step.Sends
	// Records have no order, so buckets only say where the exchange may cut a block.
	// There are enough that one from every peer together stays under the cap.
	each := max(1, int(b.receiveBytes)/(s.recordBytes()*len(step.Recvs)))
	step.Buckets = 1 << bits.Len(uint((span-1)/each))

	from := 0
	step.Export = func(out []exchange.Block[device.Buffer]) error {
		return s.fillBlocks(ctx, route, window{from, 1, min(span, rows-from)}, out)
	}
	step.Consume = func(c *exchange.Chunk[device.Buffer]) error {
		// Rows that have yet to leave do not count against the limit.
		*overflow = *overflow || limit > 0 && s.live+c.Rows-max(0, rows-from-span) > limit
		if *overflow {
			return nil
		}
		return s.take(ctx, c.Columns[0].Slice(0, c.Rows*s.recordBytes()))
	}
	for ; from < most; from += span {
		if err := b.exchange.Run(ctx, &step); err != nil {
			return err
		}
	}
	return nil
}

// fillBlocks counts the terms that leave a window, sizes the blocks, and fills them.
func (s *store) fillBlocks(ctx context.Context, route routing, w window, out []exchange.Block[device.Buffer]) error {
	counts, err := s.export(ctx, route, w, nil)
	if err != nil {
		return err
	}
	blocks := make([]device.Buffer, route.ranks)
	for i := range out {
		block := &out[i]
		n := int(counts[block.Peer])
		if n == 0 {
			continue
		}
		if err := block.Reserve(n); err != nil {
			return err
		}
		for p := range block.Offsets {
			block.Offsets[p] = int64(n * p / (len(block.Offsets) - 1))
		}
		blocks[block.Peer] = block.Columns[0]
	}
	_, err = s.export(ctx, route, w, blocks)
	return err
}
