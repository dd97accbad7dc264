package cpu

import (
	"cmp"
	"context"
	"slices"

	"github.com/rankwire/rankwire/collective"
)

// An even deal does not make even work: some cosets grow more than others, and
// cores differ. So the first rank to run out of buckets calls a meeting, at which
// ranks that are behind hand whole buckets to ranks that are ahead. The sum does
// not depend on who ran which bucket.

// worthMoving is the smallest part of a rank's share that is worth a meeting.
const worthMoving = 1.0 / 64

// applyTogether is applyBuckets for the outermost level. It is collective.
func (b *Backend) applyTogether(ctx context.Context, share int64, growth []int64) error {
	called := func() (bool, error) {
		_, found, err := b.comm.Iprobe(collective.AnySource, 0)
		return found, err
	}
	for {
		if err := b.applyBuckets(ctx, &b.level, growth, called); err != nil {
			return err
		}
		if err := b.meet(ctx); err != nil {
			return err
		}
		order := make([]int, b.comm.Size())
		for rank := range order {
			order[rank] = rank
		}
		slices.SortStableFunc(order, func(p, q int) int { return cmp.Compare(b.counts[q], b.counts[p]) })
		// The rank with the most terms waiting pairs with the one with the fewest, and so on.
		gift := func(place int) int64 { return (b.counts[order[place]] - b.counts[order[len(order)-1-place]]) / 2 }
		if float64(gift(0)) <= worthMoving*float64(share) {
			return b.applyBuckets(ctx, &b.level, growth, nil)
		}
		place, owner := slices.Index(order, b.comm.Rank()), b.comm.Rank()
		if gift(place) > 0 {
			owner = order[len(order)-1-place]
		}
		if err := b.handOver(ctx, owner, gift(place), gift(0)); err != nil {
			return err
		}
	}
}

// meet fills counts with the terms that wait in each rank's buckets. It is an
// allgather made of messages, so that a busy rank can see that it has begun.
func (b *Backend) meet(ctx context.Context) error {
	rank := b.comm.Rank()
	b.counts[rank] = b.dealer.terms()
	b.requests = b.requests[:0]
	for peer := range b.counts {
		if peer != rank {
			b.requests = append(b.requests,
				collective.Irecv(b.comm, b.counts[peer:peer+1], peer, 0), collective.Isend(b.comm, b.counts[rank:rank+1], peer, 0))
		}
	}
	return collective.WaitAll(ctx, b.requests)
}

// handOver sends buckets with at most gift terms to owner, and takes in what
// another rank sends, for which it must be its own owner. It is collective; most
// is the largest gift of any rank.
func (b *Backend) handOver(ctx context.Context, owner int, gift, most int64) error {
	d := b.dealer
	for i := len(d.buckets()) - 1; i >= 0 && int64(d.buckets()[i].words()/b.stride) <= gift; i-- {
		gift -= int64(d.buckets()[i].words() / b.stride)
		b.pool.move(&b.parcel, &d.buckets()[i])
	}
	d.source, d.firstOwner, d.owners = &b.parcel, owner, 1
	return b.courier.deal(ctx, most)
}
