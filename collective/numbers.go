package collective

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/rankwire/rankwire/internal/codec"
)

// A value that is just a slice of numbers travels as its bytes, because msgpack
// spends about 100 ns on each element.

// rawNumbers opens such a value. No msgpack value starts with it.
const rawNumbers = 0xc1

// A numberSlice moves one type of slice. Its functions take pointers to values.
type numberSlice interface {
	// bytes returns the memory of *v, or nil if that is not this type of slice.
	bytes(v any) []byte
	// fill copies data into a new *dst. If that is another type, such as an
	// interface, it returns the msgpack form of the slice instead.
	fill(dst any, data []byte) (packed []byte, err error)
}

// numberSlices is indexed by the byte after rawNumbers.
var numberSlices = [...]numberSlice{
	sliceOf[float64]{}, sliceOf[float32]{}, sliceOf[int]{}, sliceOf[int64]{}, sliceOf[int32]{}, sliceOf[uint64]{}, sliceOf[uint32]{},
}

var errNumbers = errors.New("malformed slice of numbers")

type sliceOf[T Real] struct{}

func (sliceOf[T]) bytes(v any) []byte {
	if s, ok := v.(*[]T); ok {
		return bytesOf(*s)
	}
	return nil
}

func (sliceOf[T]) fill(dst any, data []byte) ([]byte, error) {
	s := make([]T, len(data)/int(unsafe.Sizeof(T(0))))
	if copy(bytesOf(s), data) != len(data) {
		return nil, errNumbers
	}
	if same, ok := dst.(*[]T); ok {
		*same = s
		return nil, nil
	}
	return codec.Marshal(s)
}

// marshal appends the encoding of v to head.
func marshal[V any](head []byte, v V) ([]byte, error) {
	for i, kind := range &numberSlices {
		if data := kind.bytes(&v); len(data) > 0 {
			return slices.Concat(head, []byte{rawNumbers, byte(i)}, data), nil
		}
	}
	data, err := codec.Marshal(v)
	return slices.Concat(head, data), err
}

func unmarshal[V any](dst *V, data []byte) (err error) {
	if len(data) > 1 && data[0] == rawNumbers && int(data[1]) < len(numberSlices) {
		if data, err = numberSlices[data[1]].fill(dst, data[2:]); data == nil {
			return err
		}
	}
	*dst, err = codec.Unmarshal[V](data, len(data))
	return err
}
