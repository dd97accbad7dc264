package reduce

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"
)

// awkward returns random elements, half of which have leading and trailing bits
// all alike: zeros, infinities, NaNs, subnormals, ties and extreme integers.
func awkward(random *rand.Rand, width, size int) []byte {
	width = min(width, 8)
	data := make([]byte, 0, size+8)
	for len(data) < size {
		bits := random.Uint64()
		if random.IntN(2) == 0 {
			ones := ^uint64(0) << (64 - []int{0, 5, 8, 11, 64}[random.IntN(5)])
			bits = ones>>1 | bits&(1<<63) ^ uint64(random.IntN(3)/2)<<(64-8*width)
		}
		data = binary.LittleEndian.AppendUint64(data, bits>>(64-8*width))[:len(data)+width]
	}
	return data[:size]
}

func eachKernel(f func(typ Type, op Op, fast, generic Kernel)) {
	for typ, row := range genericKernels() {
		for op, generic := range row {
			if generic != nil {
				f(Type(typ), Op(op), Lookup(Type(typ), Op(op)), generic)
			}
		}
	}
}

func TestKernelsEqualTheirGenericTwins(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	eachKernel(func(typ Type, op Op, fast, generic Kernel) {
		size := typ.Size()
		if op >= MinLoc {
			size = 16
		}
		for _, length := range []int{0, 1, 8, 31, 32, 48, 64, 96, 127, 128, 160, 255, 272, 5120, 5152, 5248, 20000} {
			n, skew := length/size*size, 1+random.IntN(32)
			a, b := awkward(random, typ.Size(), n), awkward(random, typ.Size(), n)
			framed := func(data []byte) []byte { return append(append(make([]byte, skew), data...), make([]byte, 64)...) }
			want := make([]byte, n)
			generic(want, a, b)
			for alias := range 3 {
				all := [3][]byte{framed(make([]byte, n)), framed(a), framed(b)}
				fast(all[alias][skew:][:n], all[1][skew:][:n], all[2][skew:][:n])
				if !bytes.Equal(all[alias], framed(want)) {
					t.Fatalf("%v %v differs on %d bytes, with the result in buffer %d", typ, op, n, alias)
				}
			}
		}
	})
}

func TestEveryHalf(t *testing.T) {
	var all []byte
	for bits := range 1 << 16 {
		all = binary.LittleEndian.AppendUint16(all, uint16(bits))
	}
	random := rand.New(rand.NewPCG(3, 4))
	got, want := make([]byte, len(all)), make([]byte, len(all))
	eachKernel(func(typ Type, op Op, fast, generic Kernel) {
		if (typ != Float16Type && typ != BFloat16Type) || op >= MinLoc {
			return
		}
		for range 4 {
			other := awkward(random, 2, len(all))
			generic(want, all, other)
			fast(got, all, other)
			if !bytes.Equal(got, want) {
				t.Fatalf("%v %v differs", typ, op)
			}
		}
	})
}

func TestKernelsDoNotAllocate(t *testing.T) {
	data := make([]byte, 112)
	eachKernel(func(typ Type, op Op, fast, _ Kernel) {
		if testing.AllocsPerRun(10, func() { fast(data, data, data) }) > 0 {
			t.Errorf("%v %v allocates", typ, op)
		}
	})
}

func benchmark(b *testing.B, name string, k Kernel, size int) {
	b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
		dst, x, y := make([]byte, size), bytes.Repeat([]byte{0x3c}, size), bytes.Repeat([]byte{0x3d}, size)
		b.SetBytes(int64(size))
		for b.Loop() {
			k(dst, x, y)
		}
	})
}

func BenchmarkSumFloat64(b *testing.B) {
	for _, size := range []int{8, 64, 1 << 10, 8 << 10, 64 << 10, 1 << 20, 16 << 20} {
		benchmark(b, "vector", Lookup(Float64, Sum), size)
		benchmark(b, "generic", floatSum[float64], size)
	}
}

func BenchmarkEveryKernel(b *testing.B) {
	eachKernel(func(typ Type, op Op, fast, _ Kernel) { benchmark(b, fmt.Sprint(typ, "/", op), fast, 64<<10) })
}

// BenchmarkRemoteOperand reads an operand that another core has just written.
// The two goroutines work on alternate buffers at once.
func BenchmarkRemoteOperand(b *testing.B) {
	const size = 64 << 10
	for name, k := range map[string]Kernel{"sum": Lookup(Float64, Sum), "copy": func(dst, _, b []byte) { copy(dst, b) }} {
		b.Run(name, func(b *testing.B) {
			dst, mine, theirs := make([]byte, size), make([]byte, size), make([]byte, 2*size)
			var written, read atomic.Int64
			await := func(counter *atomic.Int64, n int) {
				for spin := 1; counter.Load() < int64(n); spin++ {
					if spin%100000 == 0 {
						runtime.Gosched()
					}
				}
			}
			go func(n int) {
				source := make([]byte, size)
				for i := range n {
					await(&read, i-1)
					copy(theirs[i%2*size:], source)
					written.Add(1)
				}
			}(b.N)
			b.SetBytes(size)
			for i := range b.N {
				await(&written, i+1)
				k(dst, mine, theirs[i%2*size:][:size])
				read.Add(1)
			}
		})
	}
}
