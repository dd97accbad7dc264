package schedule

import "iter"

// cuts divides total elements into n blocks.
type cuts struct {
	n, total   int
	each, more int   // even cuts: the first `more` blocks have one above `each`
	offsets    []int // counted cuts: n+1 of them
}

func evenCuts(n, total int) cuts { return cuts{n: n, total: total, each: total / n, more: total % n} }

func countedCuts(store *[]int, counts []int) cuts {
	offsets, total := append((*store)[:0], 0), 0
	for _, n := range counts {
		total += n
		offsets = append(offsets, total)
	}
	*store = offsets
	return cuts{n: len(counts), total: total, offsets: offsets}
}

func (c *cuts) offset(i int) int {
	if c.offsets != nil {
		return c.offsets[i]
	}
	return c.each*i + min(i, c.more)
}

// runs splits count blocks from first on, cyclically, into at most two runs that
// do not wrap. Both ends of a transfer split alike, whatever their layout.
func (c *cuts) runs(first, count int) iter.Seq2[int, int] {
	return func(yield func(first, count int) bool) {
		head := min(count, c.n-first)
		if yield(first, head) && head < count {
			yield(0, count-head)
		}
	}
}

// length counts the elements of count blocks from first on, cyclically.
func (c *cuts) length(first, count int) int {
	if end := first + count; end <= c.n {
		return c.offset(end) - c.offset(first)
	}
	return c.total - c.offset(first) + c.offset(first+count-c.n)
}

// blocks is a span that holds blocks first, first+1 and so on, cyclically.
type blocks struct {
	*cuts
	base  Span
	first int
}

func (c *cuts) over(base Span) blocks { return blocks{c, base, 0} }

// run is the span of count blocks from i on, which must not wrap.
func (b blocks) run(i, count int) Span {
	at := b.offset(i) - b.offset(b.first)
	if i < b.first {
		at += b.total
	}
	return b.base.part(at, b.offset(i+count)-b.offset(i))
}

func (b blocks) block(i int) Span { return b.run(i, 1) }

func (j *job) scratchBlocks(first, count int) blocks {
	return blocks{&j.cut, j.s.scratch(j.cut.length(first, count)), first}
}

func (j *job) sendBlocks(to int, b blocks, first, count int) {
	for i, n := range b.runs(first, count) {
		j.send(to, b.run(i, n))
	}
}

func (j *job) recvBlocks(from int, b blocks, first, count int) {
	for i, n := range b.runs(first, count) {
		j.recv(from, b.run(i, n))
	}
}
