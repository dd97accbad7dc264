package typemap

import (
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/layout"
)

// bound is a lower or an upper bound.
type bound struct {
	at     int
	origin origin
}

// origin is what set a bound. A later one here prevails over an earlier one, wherever they lie.
type origin uint8

const (
	unset origin = iota
	byData
	byMarker
)

func (b *bound) lower(at int, from origin) {
	if from > b.origin || from == b.origin && from != unset && at < b.at {
		*b = bound{at, from}
	}
}

func (b *bound) raise(at int, from origin) {
	if from > b.origin || from == b.origin && from != unset && at > b.at {
		*b = bound{at, from}
	}
}

// builder gathers everything about a new type but its layout.
type builder struct {
	checked
	t *Type
}

func newBuilder() *builder {
	return &builder{t: &Type{align: 1}}
}

// reach returns the highest and the lowest place of two bounds of an element, in a vector at an offset.
func (b *builder) reach(low, high int, v vector, offset int) (highest, lowest int) {
	high, low = b.spread(low, high, v.length, v.old.extent)
	high, low = b.spread(low, high, v.count, v.stride)
	return b.add(offset, high), b.add(offset, low)
}

// append adds a vector at an offset.
func (b *builder) append(v vector, offset int) {
	t, old, count := b.t, v.old, b.mul(v.count, v.length)
	t.noteBasic(old, count)
	if count == 0 {
		return
	}
	ub, lb := b.reach(old.lb.at, old.ub.at, v, offset)
	t.lb.lower(lb, old.lb.origin)
	t.ub.raise(ub, old.ub.origin)
	if old.size == 0 {
		return
	}
	high, low := b.reach(old.trueLB, old.trueUB, v, offset)
	if t.size == 0 {
		t.trueLB, t.trueUB = low, high
	}
	t.trueLB, t.trueUB = min(t.trueLB, low), max(t.trueUB, high)
	t.size = b.add(t.size, b.mul(count, old.size))
	t.align = max(t.align, old.align)
	t.appendPart(old, count)
}

// pad rounds the extent up to the alignment, unless a marker has set the upper bound.
func (b *builder) pad() {
	t := b.t
	if over := b.sub(t.ub.at, t.lb.at) % t.align; over > 0 && t.ub.origin == byData {
		t.ub.at = b.add(t.ub.at, t.align-over)
	}
}

// finish completes the type. It asks for the layout only if nothing has overflowed.
func (b *builder) finish(one func() *layout.Layout) (*Type, error) {
	t := b.t
	t.extent = b.sub(t.ub.at, t.lb.at)
	b.sub(t.trueUB, t.trueLB)
	if b.overflow {
		return nil, ErrOverflow
	}
	t.sumParts()
	t.one = one()
	t.dense = t.size == 0 || t.isRun() && t.extent == t.size
	t.element = datatype.Bytes
	if t.basic != nil {
		t.element = t.basic.element
	}
	return t, nil
}

// block is count consecutive elements of a type at an offset, or without a type count bytes.
type block struct {
	old           *Type
	count, offset int
}

// listed builds the type of n blocks.
func listed(b *builder, n int, at func(i int) block, padded bool) (*Type, error) {
	for i := range n {
		k := at(i)
		if k.count < 0 {
			return nil, negative("block length", k.count)
		}
		b.append(consecutive(k.old, k.count), k.offset)
	}
	if padded {
		b.pad()
	}
	return b.finish(func() *layout.Layout { return layoutOf(joined(n, at)) })
}

// joined drops the empty blocks, turns each that is one run into bytes, and joins those that touch.
func joined(n int, at func(i int) block) []block {
	blocks := make([]block, 0, n)
	for i := range n {
		k := at(i)
		if k.count == 0 || k.old.size == 0 {
			continue
		}
		if k.old.dense || k.count == 1 && k.old.isRun() {
			k = block{count: k.count * k.old.size, offset: k.offset + k.old.trueLB}
		}
		if last := len(blocks) - 1; last >= 0 && k.old == nil && blocks[last].old == nil && blocks[last].offset+blocks[last].count == k.offset {
			blocks[last].count += k.count
		} else {
			blocks = append(blocks, k)
		}
	}
	return blocks
}

// layoutOf makes one part of each stretch of like blocks, which one loop then copies, and a list
// of the runs between those.
func layoutOf(blocks []block) *layout.Layout {
	const worthAPart = 8
	var parts []*layout.Layout
	offsets, lengths := make([]int, len(blocks)), make([]int, len(blocks))
	done, stretch := 0, 0
	listUpTo := func(end int) {
		if end > done {
			parts = append(parts, layout.List(offsets[done:end], lengths[done:end]))
		}
	}
	for i, k := range blocks {
		offsets[i], lengths[i] = k.offset, k.count
		if i+1 < len(blocks) && blocks[i+1].old == k.old && blocks[i+1].count == k.count {
			continue
		}
		if like := offsets[stretch : i+1]; k.old != nil || len(like) >= min(worthAPart, len(blocks)) {
			listUpTo(stretch)
			parts, done = append(parts, place(k.layout(), like)), i+1
		}
		stretch = i + 1
	}
	listUpTo(len(blocks))
	return layout.Concat(parts...)
}

// layout is the block's, at offset zero.
func (k block) layout() *layout.Layout {
	if k.old == nil {
		return layout.Run(0, k.count)
	}
	return repeat(k.old.one, 0, k.count, k.old.extent)
}

// place puts an item at some offsets, and keeps no list of them if they are evenly spaced.
func place(item *layout.Layout, offsets []int) *layout.Layout {
	stride := 0
	for i := 1; i < len(offsets); i++ {
		if i > 1 && offsets[i]-offsets[i-1] != stride {
			return layout.Place(item, offsets)
		}
		stride = offsets[i] - offsets[i-1]
	}
	return repeat(item, offsets[0], len(offsets), stride)
}

// repeat is layout.Repeat, but adds no level that changes nothing.
func repeat(item *layout.Layout, offset, count, stride int) *layout.Layout {
	if offset == 0 && count == 1 {
		return item
	}
	return layout.Repeat(item, offset, count, stride)
}
