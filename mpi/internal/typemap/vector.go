package typemap

import "github.com/rankwire/rankwire/internal/layout"

// Contiguous is count elements of old.
func Contiguous(count int, old *Type) (*Type, error) {
	if count < 0 {
		return nil, negative("count", count)
	}
	return HVector(1, count, 0, old)
}

// Vector is count blocks of some length, whose starts are stride elements apart.
func Vector(count, length, stride int, old *Type) (*Type, error) {
	var c checked
	bytes := c.mul(stride, old.extent)
	if c.overflow && count > 1 {
		return nil, ErrOverflow
	}
	return HVector(count, length, bytes, old)
}

// HVector is a Vector whose stride is in bytes.
func HVector(count, length, stride int, old *Type) (*Type, error) {
	return vector{old, count, length, stride}.at(0)
}

// vector is count blocks of some length, stride bytes apart.
type vector struct {
	old                   *Type
	count, length, stride int
}

// at builds the type whose first block is at an offset.
func (v vector) at(offset int) (*Type, error) {
	switch {
	case v.count < 0:
		return nil, negative("count", v.count)
	case v.length < 0:
		return nil, negative("block length", v.length)
	}
	b := newBuilder()
	b.append(v, offset)
	return b.finish(func() *layout.Layout {
		if v.count == 1 {
			return repeat(v.old.one, offset, v.length, v.old.extent)
		}
		return repeat(repeat(v.old.one, 0, v.length, v.old.extent), offset, v.count, v.stride)
	})
}

// consecutive is length elements, as a vector.
func consecutive(old *Type, length int) vector { return vector{old, 1, length, 0} }
