package devicewire

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/internal/reduce"
)

// check returns what is wrong with this rank's arguments of a collective.
func (g *Group) check(c *call) error {
	if c.element.Size == 0 {
		return errors.New("the element type is empty or holds pointers")
	}
	if c.Root < 0 || c.Root >= g.Size() {
		return fmt.Errorf("there is no root %d among %d ranks", c.Root, g.Size())
	}
	switch c.Kind {
	case kindAlltoallv:
		return g.checkAlltoallv(c)
	case kindAllgatherv:
		return g.checkAllgatherv(c)
	}
	return cmp.Or(c.element.checkBuffer(c.Src), c.element.checkBuffer(c.Dst), g.checkShape(c), checkOperator(c))
}

// packedPart returns the part of b that blocks of the given counts fill.
func (g *Group) packedPart(c *call, b device.Buffer, counts []int) (device.Buffer, error) {
	if len(counts) != g.Size() {
		return b, fmt.Errorf("there are %d counts for %d ranks", len(counts), g.Size())
	}
	used := 0
	for rank, count := range counts {
		if count < 0 || b.Len < 0 || count > (b.Len-used)/int(c.element.Size) {
			return b, fmt.Errorf("the count %d for rank %d is negative or goes past the end of %v", count, rank, b)
		}
		used += c.bytes(count)
	}
	part := device.Buffer{Ptr: b.Ptr, Len: used}
	return part, c.element.checkBuffer(part)
}

func (g *Group) checkAlltoallv(c *call) error {
	src, srcErr := g.packedPart(c, c.Src, c.srcCounts)
	dst, dstErr := g.packedPart(c, c.Dst, c.dstCounts)
	return cmp.Or(srcErr, dstErr, checkOverlap(dst, src, false))
}

func (g *Group) checkAllgatherv(c *call) error {
	dst, err := g.packedPart(c, c.Dst, c.dstCounts)
	if err != nil {
		return err
	}
	before := 0
	for _, count := range c.dstCounts[:g.Rank()] {
		before += count
	}
	own := dst.Slice(c.bytes(before), c.bytes(c.dstCounts[g.Rank()]))
	if c.Src.Len != own.Len {
		return fmt.Errorf("src has %d bytes, but this rank's count needs %d", c.Src.Len, own.Len)
	}
	return checkOverlap(dst, c.Src, c.Src == own)
}

func (g *Group) checkShape(c *call) error {
	want, inPlace, split := c.Src.Len, c.Dst == c.Src, false
	switch c.Kind {
	case KindAllgather, kindGather:
		want, inPlace = c.Src.Len*g.Size(), c.Src == g.block(c.Dst, g.Rank())
	case KindReduceScatter, kindScatter:
		want, inPlace, split = c.Src.Len/g.Size(), c.Dst == g.block(c.Src, g.Rank()), true
	case KindAlltoall:
		inPlace, split = false, true
	}
	if hasOneBuffer := c.Kind == KindReduce || c.Kind == kindGather || c.Kind == kindScatter; hasOneBuffer && g.Rank() != c.Root {
		return nil
	}
	if count := c.Src.Len / int(c.element.Size); split && count%g.Size() != 0 {
		return fmt.Errorf("src has %d elements, which do not divide among %d ranks", count, g.Size())
	}
	if c.Dst.Len != want {
		return fmt.Errorf("dst has %d bytes, but needs %d", c.Dst.Len, want)
	}
	return checkOverlap(c.Dst, c.Src, inPlace)
}

func checkOverlap(dst, src device.Buffer, inPlace bool) error {
	if dst.Overlaps(src) && !inPlace {
		return fmt.Errorf("dst %v overlaps src %v, and they are not in place", dst, src)
	}
	return nil
}

func checkOperator(c *call) error {
	e := c.element
	switch {
	case !c.Kind.Reduces():
		return nil
	case c.Average:
		if c.Type < reduce.Float16Type || e.located() {
			return fmt.Errorf("%v is not defined on %v; it takes floats and complex numbers", Avg, e)
		}
	case c.Op == 0:
		return errors.New("only the predefined operators run on a device")
	case reduce.Lookup(c.Type, c.Op) == nil || e.located() != (c.Op == reduce.MinLoc || c.Op == reduce.MaxLoc):
		return fmt.Errorf("%v is not defined on %v", c.Op, e)
	}
	if align := device.Ptr(min(e.Size, 8)); c.Src.Len > 0 && (c.Dst.Ptr|c.Src.Ptr)%align != 0 {
		return fmt.Errorf("dst %v or src %v is not aligned to %d bytes", c.Dst, c.Src, align)
	}
	return nil
}
