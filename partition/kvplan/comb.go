package kvplan

import (
	"cmp"
	"iter"
	"slices"
)

// A comb is count runs of width bytes, stride apart: the pages of a field, or
// the rows of a fragment. Combs in different spaces never meet.
type comb struct {
	space                       int
	start, width, stride, count int
}

// within reports whether the comb lies in [0, size). It cannot overflow, so it
// vouches for the other methods. Width and count must be positive, and so must
// the stride of several runs.
func (c comb) within(size int) bool {
	if c.start < 0 || c.start > size || c.width > size-c.start {
		return false
	}
	return c.count == 1 || c.count-1 <= (size-c.start-c.width)/c.stride
}

func (c comb) end() int { return c.start + (c.count-1)*c.stride + c.width }

// firstAfter returns the first run that ends after address at, or count.
func (c comb) firstAfter(at int) int {
	gap := at - c.start - c.width
	if gap < 0 {
		return 0
	}
	if c.count == 1 {
		return 1
	}
	return min(gap/c.stride+1, c.count)
}

// meets reports whether two combs of one space share a byte.
func (c comb) meets(d comb) bool {
	if c.count > d.count {
		c, d = d, c
	}
	// Within d, the runs of c repeat their phase after one period. The first may
	// stick out of d, so it does not count towards that.
	period := 1
	if c.count > 1 {
		period = d.stride / gcd(c.stride, d.stride)
	}
	first := c.firstAfter(d.start)
	for i := first; i < c.count && i-first <= period; i++ {
		lo := c.start + i*c.stride
		j := d.firstAfter(lo)
		if j == d.count {
			break
		}
		if d.start+j*d.stride < lo+c.width {
			return true
		}
	}
	return false
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// clashes yields the positions of every two combs that share a byte.
func clashes(combs []comb) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		if len(combs) < 2 {
			return
		}
		order := make([]int, len(combs))
		for i := range order {
			order[i] = i
		}
		slices.SortFunc(order, func(i, j int) int {
			return cmp.Or(cmp.Compare(combs[i].space, combs[j].space), cmp.Compare(combs[i].start, combs[j].start))
		})
		for len(order) > 0 {
			cluster := order[:clusterLen(combs, order)]
			order = order[len(cluster):]
			if sideBySide(combs, cluster) {
				continue
			}
			for k, i := range cluster {
				for _, j := range cluster[k+1:] {
					if combs[j].start >= combs[i].end() {
						break
					}
					if combs[i].meets(combs[j]) && !yield(i, j) {
						return
					}
				}
			}
		}
	}
}

// clusterLen counts the leading combs whose extents hang together.
func clusterLen(combs []comb, order []int) int {
	first := combs[order[0]]
	n, end := 1, first.end()
	for ; n < len(order) && combs[order[n]].space == first.space && combs[order[n]].start < end; n++ {
		end = max(end, combs[order[n]].end())
	}
	return n
}

// sideBySide reports whether the combs are separate columns of one table, as
// interleaved fields and heads are. That spares comparing every pair.
func sideBySide(combs []comb, order []int) bool {
	first := combs[order[0]]
	edge := first.start
	for _, i := range order {
		if combs[i].stride != first.stride || combs[i].start < edge {
			return false
		}
		edge = combs[i].start + combs[i].width
	}
	return edge-first.start <= first.stride
}
