// Package pairs splits a communicator into communicators of two ranks.
package pairs

import (
	"context"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/collective"
)

// Split returns a communicator with each of peers, by peer, in which the lower
// rank of c is rank 0. It is collective over c. Unless each of the peers names
// this rank too, it fails on all ranks.
func Split(ctx context.Context, c *collective.Comm, peers []int) (map[int]*collective.Comm, error) {
	wanted, err := collective.AllgatherSlices(ctx, c, slices.Compact(slices.Sorted(slices.Values(peers))))
	if err != nil {
		return nil, err
	}
	rounds, err := schedule(wanted)
	if err != nil {
		return nil, err
	}
	comms := map[int]*collective.Comm{}
	for _, partners := range rounds {
		peer := partners[c.Rank()]
		pair, err := c.Split(ctx, min(peer, c.Rank()), c.Rank())
		if err != nil {
			for _, made := range comms {
				made.Free()
			}
			return nil, err
		}
		if peer >= 0 {
			comms[peer] = pair
		}
	}
	return comms, nil
}

// schedule puts the pairs in rounds, in each of which a rank has one
// partner or -1. Each rank's peers are sorted.
func schedule(wanted [][]int) ([][]int, error) {
	var rounds [][]int
	for a, peers := range wanted {
		for _, b := range peers {
			if b < 0 || b >= len(wanted) || b == a {
				return nil, fmt.Errorf("%w: rank %d of %d cannot pair with rank %d", collective.ErrArgument, a, len(wanted), b)
			}
			if _, mutual := slices.BinarySearch(wanted[b], a); !mutual {
				return nil, fmt.Errorf("%w: rank %d names rank %d as a peer, which does not name it", collective.ErrMismatch, a, b)
			}
			if b < a {
				continue
			}
			i := slices.IndexFunc(rounds, func(partners []int) bool { return partners[a] < 0 && partners[b] < 0 })
			if i < 0 {
				i, rounds = len(rounds), append(rounds, slices.Repeat([]int{-1}, len(wanted)))
			}
			rounds[i][a], rounds[i][b] = b, a
		}
	}
	return rounds, nil
}
