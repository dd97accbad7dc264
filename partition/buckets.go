package partition

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
)

// Buckets maps a power of two of buckets onto ranks, a contiguous range each.
// With a power of two of ranks, a delta gives each rank at most one partner.
type Buckets struct{ count, ranks int }

// NewBuckets spreads 2^bucketBits buckets, at most 2^62, over ranks.
func NewBuckets(bucketBits, ranks int) Buckets {
	if bucketBits < 0 || bucketBits > 62 || ranks < 1 {
		panic(fmt.Sprintf("partition: cannot spread 2^%d buckets over %d ranks", bucketBits, ranks))
	}
	return Buckets{1 << bucketBits, ranks}
}

// Owner returns the rank that holds a bucket.
func (m Buckets) Owner(bucket uint64) int { return BlockOwner(m.count, m.ranks, int(bucket)) }

// Range returns the buckets that a rank holds. A bucket's position on its rank
// is its distance from Lo.
func (m Buckets) Range(rank int) Range { return Block(m.count, m.ranks, rank) }

// Positions returns the largest number of buckets on one rank.
func (m Buckets) Positions() int { return (m.count-1)/m.ranks + 1 }

// A Route is one block of rows that goes to, or comes from, a peer.
type Route struct {
	Peer  int
	Label uint64 // tells the blocks of one pair apart; both ends give the same
}

// A Plan is one rank's share of a step in which the rows of each bucket b go
// to b XOR d, for each of some deltas d.
type Plan struct {
	// Local lists the deltas that keep some of the rank's buckets on it, and
	// Remote those that take some away, in ascending order. A delta can be in
	// both only if the number of ranks is not a power of two.
	Local, Remote []uint64
	// Sends and Recvs have one route for each remote delta and partner, with
	// the delta as its label.
	Sends, Recvs []Route
}

// Plan fills p for one rank, reusing p's memory. Repeated deltas count once.
// Its cost depends on the number of deltas and partners, not of buckets.
func (m Buckets) Plan(p *Plan, rank int, deltas []uint64) {
	p.Local, p.Remote, p.Sends = p.Local[:0], p.Remote[:0], p.Sends[:0]
	own := m.Range(rank)
	for _, d := range deltas {
		// XOR maps an aligned power of two of buckets onto another such run.
		for lo := own.Lo; lo < own.Hi; {
			run := 1 << min(bits.TrailingZeros(uint(lo)), bits.Len(uint(own.Hi-lo))-1)
			first := (uint64(lo) ^ d) &^ uint64(run-1)
			for b := first; b-first < uint64(run); {
				peer := m.Owner(b)
				if peer == rank {
					p.Local = append(p.Local, d)
				} else {
					p.Remote = append(p.Remote, d)
					p.Sends = append(p.Sends, Route{peer, d})
				}
				b = uint64(m.Range(peer).Hi)
			}
			lo += run
		}
	}
	slices.Sort(p.Local)
	slices.Sort(p.Remote)
	slices.SortFunc(p.Sends, compareRoutes)
	p.Local, p.Remote, p.Sends = slices.Compact(p.Local), slices.Compact(p.Remote), slices.Compact(p.Sends)
	p.Recvs = append(p.Recvs[:0], p.Sends...) // XOR is its own inverse
}

func compareRoutes(a, b Route) int {
	return cmp.Or(cmp.Compare(a.Peer, b.Peer), cmp.Compare(a.Label, b.Label))
}

// Order returns the indices of routes in the order in which to post them,
// reusing dst. However two ranks list their routes, one's sends to the other
// then match the other's receives. Equal routes keep their order.
func Order(dst []int, routes []Route) []int {
	dst = dst[:0]
	for i := range routes {
		dst = append(dst, i)
	}
	slices.SortFunc(dst, func(a, b int) int { return cmp.Or(compareRoutes(routes[a], routes[b]), a-b) })
	return dst
}
