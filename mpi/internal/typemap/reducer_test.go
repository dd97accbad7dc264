package typemap

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/rankwire/rankwire/internal/reduce"
	"github.com/rankwire/rankwire/mpi/internal/typemap/wide"
)

// number writes a small integer in the form of any number.
func (s scalar) number(n int) []byte {
	b := make([]byte, 16)
	switch {
	case s.class.integral():
		wide.Bits{Low: uint64(n), High: uint64(n >> 63)}.Store(b)
	case s.class == brain:
		binary.LittleEndian.PutUint16(b, uint16(reduce.NewBFloat16(float32(n))))
	case s.width == 2:
		binary.LittleEndian.PutUint16(b, uint16(reduce.NewFloat16(float32(n))))
	case s.width == 4:
		binary.LittleEndian.PutUint32(b, math.Float32bits(float32(n)))
	case s.width == 8:
		binary.LittleEndian.PutUint64(b, math.Float64bits(float64(n)))
	case n != 0:
		double := math.Float64bits(float64(n))
		quad := wide.Quad{Low: double << 60, High: double&(1<<63) | (double<<1>>5 + (16383-1023)<<48)}
		wide.Bits(quad).Store(b)
		if s.class == extended {
			wide.Bits(quad.Extended()).Store(b)
		}
	}
	return b[:s.width]
}

// packed writes numbers as elements of a predefined type, after a byte that spoils their alignment.
func packed(t *Type, numbers ...int) []byte {
	b := []byte{0}
	for i, n := range numbers {
		of := t
		if t.parts != nil {
			of = t.parts[i%len(t.parts)].of
		}
		b = append(b, of.scalar.number(n)...)
	}
	return b[1:]
}

func TestEveryOperatorOnEveryPredefinedType(t *testing.T) {
	integers := map[string][]int{
		"MPI_SUM": {8, 4, 7, 2}, "MPI_PROD": {15, 0, 6, 0}, "MPI_MIN": {3, 0, 1, 0}, "MPI_MAX": {5, 4, 6, 2},
		"MPI_BAND": {1, 0, 0, 0}, "MPI_BOR": {7, 4, 7, 2}, "MPI_BXOR": {6, 4, 7, 2},
		"MPI_LAND": {1, 0, 1, 0}, "MPI_LOR": {1, 1, 1, 1}, "MPI_LXOR": {0, 1, 0, 1},
	}
	for name, basic := range named {
		a, b, results := []int{3, 4, 6, 0}, []int{5, 0, 1, 2}, map[string][]int{}
		keep := func(ops string) {
			for op := range strings.FieldsSeq(ops) {
				results[op] = integers[op]
			}
		}
		switch s := basic.scalar; {
		case basic.size == 0 || s.class == opaque || strings.HasPrefix(name, "MPI_2") && strings.HasSuffix(name, "COMPLEX"):
		case basic.parts != nil:
			a, b = []int{-3, 7, 5, 9, 5, 1, 2, 4}, []int{1, 2, 5, 8, 5, 6, -1, 3}
			results = map[string][]int{"MPI_MINLOC": {-3, 7, 5, 8, 5, 1, -1, 3}, "MPI_MAXLOC": {1, 2, 5, 8, 5, 1, 2, 4}}
		case s.numbers == 2:
			results = map[string][]int{"MPI_SUM": integers["MPI_SUM"], "MPI_PROD": {15, 20, 6, 12}}
		case s.plain() == reduce.Bool:
			keep("MPI_BAND MPI_BOR MPI_BXOR MPI_LAND MPI_LOR MPI_LXOR")
		case s.class.integral():
			results = integers
		default:
			keep("MPI_SUM MPI_PROD MPI_MIN MPI_MAX")
		}
		for op := range operators {
			kernel, element := Reducer(op, basic)
			if (kernel != nil) != (results[op] != nil) {
				t.Errorf("%s on %s: defined is %v", op, name, kernel != nil)
			} else if kernel != nil {
				got := packed(basic, a...)
				kernel(got, got, packed(basic, b...))
				if want := packed(basic, results[op]...); !bytes.Equal(got, want) || element.Size() != basic.Size() {
					t.Errorf("%s on %s gave %x of %v, want %x", op, name, got, element, want)
				}
			}
		}
	}
}

func TestWideIntegersWrapAround(t *testing.T) {
	g, span := newGenerator(t, 1), new(big.Int).Lsh(big.NewInt(1), 128)
	value := func(b []byte) *big.Int {
		reversed := slices.Clone(b)
		slices.Reverse(reversed)
		n := new(big.Int).SetBytes(reversed)
		if b[15] >= 0x80 {
			n.Sub(n, span)
		}
		return n
	}
	for range 200 {
		a, b := bytesOf([]uint64{g.Uint64(), g.Uint64()}), bytesOf([]uint64{g.Uint64(), g.Uint64()})
		x, y := value(a), value(b)
		for op, want := range map[string]*big.Int{
			"MPI_SUM": new(big.Int).Add(x, y), "MPI_PROD": new(big.Int).Mul(x, y), "MPI_MIN": slices.MinFunc([]*big.Int{x, y}, (*big.Int).Cmp),
		} {
			kernel, _ := Reducer(op, Named("MPI_INTEGER16"))
			got := make([]byte, 16)
			kernel(got, a, b)
			if off := new(big.Int).Sub(value(got), want); off.Mod(off, span).Sign() != 0 {
				t.Fatalf("%s of %v and %v is %v", op, x, y, value(got))
			}
		}
	}
}

func TestExternalFormsThatDifferFromMemory(t *testing.T) {
	for _, c := range []struct {
		name     string
		numbers  []int
		external string
	}{
		{"MPI_LONG", []int{-2, 258}, "fffffffe00000102"},
		{"MPI_UNSIGNED_LONG", []int{1<<32 - 2}, "fffffffe"},
		{"MPI_WCHAR", []int{0xfb01}, "fb01"},
		{"MPI_LONG_INT", []int{-1, 3}, "ffffffff00000003"},
		{"MPI_LONG_DOUBLE", []int{-3}, "c0008000000000000000000000000000"},
	} {
		basic := Named(c.name)
		native := packed(basic, c.numbers...)
		count := len(native) / basic.Size()
		external, again := make([]byte, count*basic.ExternalSize()), bytes.Repeat([]byte{7}, len(native))
		basic.ToExternal(external, native, count)
		basic.FromExternal(again, external, count)
		if hex.EncodeToString(external) != c.external || !bytes.Equal(again, native) {
			t.Errorf("%s %x is %x and then %x, want %s", c.name, native, external, again, c.external)
		}
	}
}
