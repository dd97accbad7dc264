package exchange

import (
	"context"
	"slices"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/partition"
)

// steadyRepeats is how many steps in a row must repeat the plan before ranks skip
// the plan check. A change after that costs a second swap of skeletons and a second
// vote, which programs whose routes change often should seldom pay.
const steadyRepeats = 8

// A plan is this rank's routes in the last step that passed the plan check.
type plan struct {
	sends, recvs         []Route
	sendOrder, recvOrder []int
	buckets              int
	// Repeats counts the steps since any rank changed its routes. It is the same
	// on all ranks.
	repeats int
}

func (p *plan) steady() bool { return p.repeats >= steadyRepeats }

func (p *plan) equal(sends, recvs []Route, buckets int) bool {
	return buckets == p.buckets && slices.Equal(sends, p.sends) && slices.Equal(recvs, p.recvs)
}

func (p *plan) set(sends, recvs []Route, buckets int) {
	p.sends, p.recvs, p.buckets = append(p.sends[:0], sends...), append(p.recvs[:0], recvs...), buckets
	p.sendOrder, p.recvOrder = partition.Order(p.sendOrder, sends), partition.Order(p.recvOrder, recvs)
}

// emptySkeleton is the message of a block without rows.
var emptySkeleton = []int64{0}

// swapSkeletons sends and receives a skeleton on each route of the plan. A rank
// whose step has left the plan sends empty ones, so that no partner waits for ever.
func (x *Exchange[B]) swapSkeletons(ctx context.Context, followsPlan bool) error {
	p := &x.plan
	x.in = resize(x.in, len(p.recvs))
	x.requests = x.requests[:0]
	for _, i := range p.sendOrder {
		words := emptySkeleton
		if followsPlan {
			words = x.out[i].skeleton.message()
		}
		x.requests = append(x.requests, collective.Isend(x.comm, words, p.sends[i].Peer, 0))
	}
	for _, i := range p.recvOrder {
		x.in[i].reset(p.buckets, x.measures())
		x.requests = append(x.requests, collective.Irecv(x.comm, x.in[i].words, p.recvs[i].Peer, 0))
	}
	return collective.WaitAll(ctx, x.requests)
}
