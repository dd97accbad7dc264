package typemap

import (
	"errors"
	"math"
)

// The errors of the constructors wrap one of these, which tell MPI's error class.
var (
	ErrCount    = errors.New("invalid count")
	ErrArgument = errors.New("invalid argument")
	ErrOverflow = errors.New("the datatype's size or addresses do not fit in 64 bits")
)

// checked is arithmetic that remembers whether any result overflowed.
type checked struct{ overflow bool }

func (c *checked) add(a, b int) int {
	sum := a + b
	c.overflow = c.overflow || (sum > a) != (b > 0)
	return sum
}

func (c *checked) sub(a, b int) int {
	difference := a - b
	c.overflow = c.overflow || (difference < a) != (b > 0)
	return difference
}

func (c *checked) mul(a, b int) int {
	product := a * b
	if uint(a|b) < 1<<31 {
		return product
	}
	c.overflow = c.overflow || a != 0 && (product/a != b || a == -1 && b == math.MinInt)
	return product
}

// spread returns the highest and lowest of count copies of two bounds, stride apart.
func (c *checked) spread(low, high, count, stride int) (highest, lowest int) {
	span := c.mul(max(count, 1)-1, stride)
	return c.add(high, max(span, 0)), c.add(low, min(span, 0))
}
