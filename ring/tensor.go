package ring

import (
	"fmt"
	"reflect"

	"github.com/rankwire/rankwire/device"
)

// Element is the type of a tensor's values. Half-precision types are ~uint16.
type Element interface {
	~bool | ~int8 | ~int16 | ~int32 | ~int64 | ~int | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uint |
		~float32 | ~float64 | ~complex64 | ~complex128
}

// A Tensor names rows of values to store. It does not copy them.
type Tensor struct {
	elem   reflect.Type
	width  int
	pieces []piece
	err    error
}

// A piece is whole rows on the host or on the device.
type piece struct {
	host   []byte
	device device.Buffer
}

func (p piece) len() int { return len(p.host) + p.device.Len }

// FromHost returns a tensor with width values in a row, whose rows are those of
// the pieces, one after the other.
func FromHost[T Element](width int, pieces ...[]T) Tensor {
	t := Tensor{elem: reflect.TypeFor[T](), width: width}
	for _, p := range pieces {
		t.pieces = append(t.pieces, piece{host: device.Bytes(p)})
	}
	return t
}

// FromDevice is [FromHost] for pieces in device memory.
func FromDevice[T Element](width int, pieces ...device.Buffer) Tensor {
	t := Tensor{elem: reflect.TypeFor[T](), width: width}
	for _, p := range pieces {
		t.pieces = append(t.pieces, piece{device: p})
	}
	return t
}

// Join returns the rows of t followed by those of more, which must have the
// same type and width. It is how pieces on the host and the device are mixed.
func (t Tensor) Join(more Tensor) Tensor {
	if t.err == nil {
		t.err = more.err
	}
	if t.elem != more.elem || t.width != more.width {
		t.err = fmt.Errorf("rows of %d %v are joined with rows of %d %v", t.width, t.elem, more.width, more.elem)
	}
	t.pieces = append(t.pieces[:len(t.pieces):len(t.pieces)], more.pieces...)
	return t
}

// column returns the tensor's shape.
func (t Tensor) column() (column, error) {
	if t.err != nil {
		return column{}, t.err
	}
	if t.elem == nil || t.width < 1 {
		return column{}, fmt.Errorf("a row of %d values", t.width)
	}
	c, size := column{elem: t.elem, width: t.width}, int(t.elem.Size())
	for i, p := range t.pieces {
		if n := p.len(); n < 0 || n%size != 0 || n/size%t.width != 0 {
			return column{}, fmt.Errorf("piece %d has %d bytes, which are not whole rows of %d %v", i, n, t.width, t.elem)
		}
		c.bytes += p.len()
	}
	return c, nil
}
