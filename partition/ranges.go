// Package partition decides who owns what. Everything in it is pure, so ranks
// that give the same arguments reach the same answer without a message.
//
// [Block] and [Weighted] cut a sequence into one range per rank.
//
// Keyed rows are spread by a [Hash] that is linear over GF(2): XOR of every key
// with one fixed key moves bucket b to b XOR d, where d is the fixed key's own
// bucket. [Buckets] maps the buckets onto any number of ranks, and its [Plan]
// lists the few partners that such a step has. [Order] puts a plan's routes in
// the order that both ends derive alike, and [Chunk] and [CountChunks] cut a
// transfer into pieces that fit in memory.
//
// As with slicing, an argument outside its stated range is a programming error
// and panics.
package partition

import (
	"fmt"
	"math/bits"
)

// A Range is the items from Lo up to, but not including, Hi.
type Range struct{ Lo, Hi int }

// Len returns the number of items in r.
func (r Range) Len() int { return r.Hi - r.Lo }

// Contains reports whether item is in r.
func (r Range) Contains(item int) bool { return r.Lo <= item && item < r.Hi }

// Block returns part i of n items cut into the given number of parts. The
// parts are in order and their lengths differ by at most one.
func Block(n, parts, i int) Range {
	if n < 0 || i < 0 || i >= parts {
		panic(fmt.Sprintf("partition: there is no part %d of %d items in %d parts", i, n, parts))
	}
	return Range{scale(n, i, parts), scale(n, i+1, parts)}
}

// BlockOwner returns the part that [Block] gives item to.
func BlockOwner(n, parts, item int) int {
	if parts < 1 || item < 0 || item >= n {
		panic(fmt.Sprintf("partition: there is no item %d of %d items in %d parts", item, n, parts))
	}
	hi, lo := bits.Mul64(uint64(item)+1, uint64(parts))
	lo, borrow := bits.Sub64(lo, 1, 0)
	owner, _ := bits.Div64(hi-borrow, lo, uint64(n))
	return int(owner)
}

// scale returns n*num/den, rounded down, for num <= den and without overflow.
func scale(n, num, den int) int {
	hi, lo := bits.Mul64(uint64(n), uint64(num))
	if hi == 0 {
		return int(lo / uint64(den))
	}
	q, _ := bits.Div64(hi, lo, uint64(den))
	return int(q)
}

// Weighted cuts items with the given weights into ranges, in order, so that the
// heaviest range is as light as possible. Within that bound each range comes
// close to an equal share. Weights are not negative, and their sum fits in an
// int64. If all are zero, the result is that of [Block].
func Weighted(weights []int64, parts int) []Range {
	if parts < 1 {
		panic(fmt.Sprintf("partition: cannot cut into %d parts", parts))
	}
	var total int64
	for i, w := range weights {
		total += w
		if w < 0 || total < 0 {
			panic(fmt.Sprintf("partition: weight %d of item %d is negative or overflows the total", w, i))
		}
	}
	ranges := make([]Range, parts)
	if total == 0 {
		for i := range ranges {
			ranges[i] = Block(len(weights), parts, i)
		}
		return ranges
	}
	starts := make([]int, parts)
	low, limit := int64(0), total
	for low < limit {
		if mid := low + (limit-low)/2; packFromEnd(starts, weights, mid) {
			limit = mid
		} else {
			low = mid + 1
		}
	}
	packFromEnd(starts, weights, limit)

	next := 0
	for i := range parts - 1 {
		ranges[i].Lo = next
		share, load := total/int64(parts-i), int64(0)
		for next < len(weights) && weights[next] <= limit-load && (next < starts[i+1] || load == 0 || load+weights[next]/2 < share) {
			load += weights[next]
			next++
		}
		ranges[i].Hi = next
		total -= load
	}
	ranges[parts-1] = Range{next, len(weights)}
	return ranges
}

// packFromEnd sets starts[i] to the first item from which parts i and later can
// hold the rest within limit, and reports whether they can hold everything.
func packFromEnd(starts []int, weights []int64, limit int64) bool {
	next := len(weights)
	for i := len(starts) - 1; i >= 0; i-- {
		for room := limit; next > 0 && weights[next-1] <= room; next-- {
			room -= weights[next-1]
		}
		starts[i] = next
	}
	return next == 0
}
