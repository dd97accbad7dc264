package kv

import (
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/partition/kvplan"
)

// A network is who works with whom, over all paths.
type network struct {
	sends, receives []bool
	partners        [][]int // by rank: the other ends of its routes, ascending
}

func newNetwork(paths []Path, cards []card) (*network, error) {
	size := len(cards)
	n := &network{make([]bool, size), make([]bool, size), make([][]int, size)}
	for rank, c := range cards {
		if !slices.Equal(c.Paths, cards[0].Paths) {
			return nil, fmt.Errorf("%w: ranks 0 and %d have different paths", collective.ErrMismatch, rank)
		}
	}
	for i, path := range paths {
		if len(path) == 0 {
			return nil, argumentf("path %d has no routes", i)
		}
		joined := map[[2]int]bool{}
		for _, r := range path {
			switch {
			case r.From < 0 || r.From >= size || r.To < 0 || r.To >= size:
				return nil, argumentf("path %d has a route from rank %d to rank %d, and there are %d ranks", i, r.From, r.To, size)
			case joined[[2]int{r.From, r.To}]:
				return nil, argumentf("path %d has two routes from rank %d to rank %d", i, r.From, r.To)
			case cards[r.From].OnDevice != cards[r.To].OnDevice:
				return nil, argumentf("of ranks %d and %d, one has its cache on a device and one in host memory", r.From, r.To)
			}
			joined[[2]int{r.From, r.To}], n.sends[r.From], n.receives[r.To] = true, true, true
			n.partners[r.From], n.partners[r.To] = append(n.partners[r.From], r.To), append(n.partners[r.To], r.From)
		}
	}
	for rank := range size {
		if n.sends[rank] && n.receives[rank] {
			return nil, argumentf("rank %d both sends and receives; give the prefill and decode shapes different ranks with FirstRank", rank)
		}
		n.partners[rank] = slices.Compact(slices.Sorted(slices.Values(n.partners[rank])))
	}
	return n, nil
}

// A path is one rank's part in a Path.
type path struct {
	index    int
	partners []int // the other end of each edge
	edges    []*kvplan.Edge
	decoders []int // ascending; nil unless this rank is one
}

func newPath(index int, routes Path, cards []card, rank int) (*path, error) {
	p := &path{index: index}
	for _, r := range routes {
		p.decoders = append(p.decoders, r.To)
		if r.From != rank && r.To != rank {
			continue
		}
		edge, err := kvplan.NewEdge(cards[r.From].Contract, cards[r.To].Contract, r)
		if err != nil {
			return nil, fmt.Errorf("the route from rank %d to rank %d: %w", r.From, r.To, err)
		}
		p.partners, p.edges = append(p.partners, r.From+r.To-rank), append(p.edges, edge)
	}
	if p.decoders = slices.Compact(slices.Sorted(slices.Values(p.decoders))); !slices.Contains(p.decoders, rank) {
		p.decoders = nil
	}
	return p, kvplan.Disjoint(p.edges...)
}
