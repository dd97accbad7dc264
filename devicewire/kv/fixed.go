package kv

import "slices"

// This file holds what is particular to an engine with Config.Paths.

// A fixedPath is one rank's part in a Path.
type fixedPath struct {
	ways     [directions]*path
	siblings siblings // empty unless this rank receives
}

func (o *opening) checkPaths() error {
	size := o.comm.Size()
	for i, routes := range o.config.Paths {
		if err := checkRoutes(routes, size, size); err != nil {
			return argumentf("path %d has %v", i, err)
		}
		for _, r := range routes {
			if r.From == r.To {
				return argumentf("path %d has a route from rank %d to itself; give the two shapes different ranks with FirstRank", i, r.From)
			}
		}
	}
	return nil
}

func (o *opening) planPaths() {
	self := o.self.Rank
	for _, routes := range o.config.Paths {
		f := &fixedPath{}
		for d := range directions {
			f.ways[d] = newPath(d, ownRoutes(routes, d, self), func(rank int) *link {
				return o.link(rank, place{Rank: rank}, linkKind{direction: d})
			})
		}
		if len(f.ways[receiving].links) > 0 {
			var receivers []int
			for _, r := range routes {
				receivers = append(receivers, r.To)
			}
			receivers = slices.Compact(slices.Sorted(slices.Values(receivers)))
			f.siblings = o.siblings(receivers, func(i int) place { return place{Rank: receivers[i]} })
		}
		o.paths = append(o.paths, f)
	}
}

func (o *opening) resolvePaths() error {
	for _, f := range o.paths {
		for _, p := range f.ways {
			if err := p.resolve(o.config.Contract); err != nil {
				return err
			}
			p.ready = true
		}
	}
	return nil
}
