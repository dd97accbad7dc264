package reduce

import (
	"bytes"
	"encoding/binary"
	"math"
	"testing"
)

func encode[T any](values ...T) []byte {
	data, err := binary.Append(nil, binary.LittleEndian, values)
	if err != nil {
		panic(err)
	}
	return data
}

// expect checks op on enough copies of x and y to reach the vector loops.
func expect[T any](t *testing.T, typ Type, op Op, x, y, want T) {
	t.Helper()
	const copies = 131
	a, b := bytes.Repeat(encode(x), copies), bytes.Repeat(encode(y), copies)
	for _, pair := range [][2][]byte{{a, b}, {b, a}} {
		got := make([]byte, len(a))
		Lookup(typ, op)(got, pair[0], pair[1])
		if !bytes.Equal(got, bytes.Repeat(encode(want), copies)) {
			t.Errorf("%v %v of %v and %v: got %x, want %x", typ, op, x, y, got[:len(got)/copies], encode(want))
		}
	}
}

func TestIntegers(t *testing.T) {
	expect[int8](t, Int8, Sum, 127, 1, -128)
	expect[uint8](t, Uint8, Prod, 17, 19, 17*19%256)
	expect[int64](t, Int64, Prod, -1<<33-1, 1<<29+3, (-1<<33-1)*(1<<29+3))
	expect[int16](t, Int16, Min, -3, 2, -3)
	expect[uint64](t, Uint64, Max, 1<<63, 2, 1<<63)
	expect[uint32](t, Uint32, And, 12, 10, 8)
	expect[uint32](t, Uint32, Or, 12, 10, 14)
	expect[uint32](t, Uint32, Xor, 12, 10, 6)
	expect[int32](t, Int32, LogicalAnd, 4, 256, 1)
	expect[int32](t, Int32, LogicalOr, 0, -5, 1)
	expect[int32](t, Int32, LogicalXor, 4, 256, 0)
	expect(t, Bool, LogicalAnd, true, false, false)
}

func TestFloats(t *testing.T) {
	nan, negZero, inf := math.Float64frombits(math.MaxUint64), math.Copysign(0, -1), math.Inf(1)
	for _, c := range []struct {
		op         Op
		x, y, want float64
	}{
		{Sum, 1.5, 2, 3.5}, {Sum, inf, -inf, nan}, {Sum, negZero, negZero, negZero},
		{Prod, 1.5, -2, -3}, {Prod, 0, inf, nan},
		{Min, 1, -2, -2}, {Min, 0, negZero, negZero}, {Min, math.NaN(), -inf, nan},
		{Max, 1, -2, 1}, {Max, 0, negZero, 0}, {Max, math.NaN(), inf, nan},
	} {
		x, y, want := float32(c.x), float32(c.y), float32(c.want)
		expect(t, Float64, c.op, c.x, c.y, c.want)
		expect(t, Float32, c.op, x, y, want)
		expect(t, Float16Type, c.op, NewFloat16(x), NewFloat16(y), NewFloat16(want))
		expect(t, BFloat16Type, c.op, NewBFloat16(x), NewBFloat16(y), NewBFloat16(want))
	}
	expect[complex64](t, Complex64, Sum, 1+2i, 3-5i, 4-3i)
	expect[complex64](t, Complex64, Prod, 1+2i, 3-5i, 13+1i)
	expect[complex128](t, Complex128, Prod, 1+2i, 3-5i, 13+1i)
}

func TestHalvesRoundToEven(t *testing.T) {
	for _, c := range [][2]float32{{257, 256}, {259, 260}, {math.MaxFloat32, float32(math.Inf(1))}} {
		if got := NewBFloat16(c[0]).Float32(); got != c[1] {
			t.Errorf("bfloat16 of %v is %v, want %v", c[0], got, c[1])
		}
	}
	if got := NewBFloat16(math.Float32frombits(0x7f800001)).Float32(); got == got {
		t.Errorf("bfloat16 of a NaN is %v", got)
	}
	expect(t, Float16Type, Sum, NewFloat16(2048), NewFloat16(3), NewFloat16(2052))
}

func TestLocations(t *testing.T) {
	type loc struct {
		Value float64
		Index int64
	}
	nan, negZero := math.NaN(), math.Copysign(0, -1)
	expect(t, Float64, MinLoc, loc{1, 0}, loc{-1, 5}, loc{-1, 5})
	expect(t, Float64, MaxLoc, loc{2, 7}, loc{2, 3}, loc{2, 3})
	expect(t, Float64, MinLoc, loc{0, 0}, loc{negZero, 5}, loc{negZero, 5})
	expect(t, Float64, MaxLoc, loc{0, 6}, loc{negZero, 5}, loc{0, 6})
	expect(t, Float64, MaxLoc, loc{9, 0}, loc{nan, 5}, loc{nan, 5})
	expect(t, Float64, MinLoc, loc{nan, 6}, loc{nan, 5}, loc{nan, 5})
	type padded struct {
		Value int8
		Junk  [7]byte
		Index int64
	}
	low := padded{-1, [7]byte{9, 9, 9, 9, 9, 9, 9}, 4}
	expect(t, Int8, MinLoc, low, padded{Value: 1}, low)
}

func TestUndefinedPairs(t *testing.T) {
	for _, c := range []struct {
		typ Type
		op  Op
	}{{Invalid, Sum}, {Bool, Sum}, {Float32, Xor}, {Complex64, Min}, {Int8, 0}, {Int8, 99}, {99, Sum}} {
		if Lookup(c.typ, c.op) != nil {
			t.Errorf("%v has %v", c.typ, c.op)
		}
	}
}
