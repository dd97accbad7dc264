package main

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"github.com/rankwire/rankwire/collective"
)

// oversampling is the number of samples for each rank of the result. A rank ends
// with at most about 1 + 2/oversampling times an even share.
const oversampling = 16

// sample is a key and its place before the exchange. Places order equal keys,
// so that a run of them can be divided among ranks.
type sample[K cmp.Ordered] struct {
	Key         K
	Rank, Index int
}

func (s sample[K]) compare(o sample[K]) int {
	return cmp.Or(cmp.Compare(s.Key, o.Key), s.Rank-o.Rank, s.Index-o.Index)
}

// sampleSort is collective. It returns this rank's part of all ranks' keys in
// order, the least on rank 0. It sorts keys in place on the way.
func sampleSort[K collective.Real](ctx context.Context, c *collective.Comm, keys []K) ([]K, error) {
	slices.Sort(keys)
	splitters, err := chooseSplitters(ctx, c, keys)
	if err != nil {
		return nil, err
	}
	parts, start := make([][]K, c.Size()), 0
	for to, splitter := range splitters {
		end := sort.Search(len(keys), func(i int) bool {
			return sample[K]{keys[i], c.Rank(), i}.compare(splitter) >= 0
		})
		parts[to], start = keys[start:end], end
	}
	parts[len(splitters)] = keys[start:]

	runs, err := collective.AlltoallSlices(ctx, c, parts)
	if err != nil {
		return nil, err
	}
	return merge(runs), nil
}

// chooseSplitters returns the least sample that belongs to each rank after the
// first, or none if no rank has keys. All ranks sample their sorted keys at the
// same stride, so a rank with more keys has more say.
func chooseSplitters[K collective.Real](ctx context.Context, c *collective.Comm, keys []K) ([]sample[K], error) {
	total := []int{len(keys)}
	if err := collective.Allreduce(ctx, c, total, total, collective.Sum); err != nil || total[0] == 0 {
		return nil, err
	}
	stride := max(1, total[0]/(oversampling*c.Size()*c.Size()))
	var mine []sample[K]
	for i := 0; i < len(keys); i += stride {
		mine = append(mine, sample[K]{keys[i], c.Rank(), i})
	}
	byRank, err := collective.GatherSlices(ctx, c, mine, 0)
	if err != nil {
		return nil, err
	}
	splitters := make([]sample[K], c.Size()-1)
	if c.Rank() == 0 {
		all := slices.Concat(byRank...)
		slices.SortFunc(all, sample[K].compare)
		for i := range splitters {
			splitters[i] = all[(i+1)*len(all)/c.Size()]
		}
	}
	return splitters, collective.Bcast(ctx, c, splitters, 0)
}

// merge joins one or more sorted runs.
func merge[K cmp.Ordered](runs [][]K) []K {
	if len(runs) == 1 {
		return runs[0]
	}
	a, b := merge(runs[:len(runs)/2]), merge(runs[len(runs)/2:])
	merged := make([]K, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if cmp.Less(b[0], a[0]) {
			merged, b = append(merged, b[0]), b[1:]
		} else {
			merged, a = append(merged, a[0]), a[1:]
		}
	}
	return append(append(merged, a...), b...)
}
