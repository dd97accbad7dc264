package wiretest

import (
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire"
)

// small returns 1, 2 or 3, whose sums and products are exact in every type.
func small(rank, i int) int { return 1 + (i*i/3+rank*(i+1))%3 }

func generate[T any](n int, value func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = value(i)
	}
	return values
}

func reductions(r *rank) {
	add, multiply := func(a, b int) int { return a + b }, func(a, b int) int { return a * b }
	least, greatest := func(a, b int) int { return min(a, b) }, func(a, b int) int { return max(a, b) }
	for _, count := range []int{0, 1, r.Size() + 1, 40_003} {
		reduceEveryWay(r, count, collective.Sum, add, func(v int) float32 { return float32(v) })
	}
	const count = 21
	reduceEveryWay(r, count, collective.Sum, add, func(v int) collective.Float16 { return collective.NewFloat16(float32(v)) })
	reduceEveryWay(r, count, collective.Prod, multiply, func(v int) collective.BFloat16 { return collective.NewBFloat16(float32(v)) })
	reduceEveryWay(r, count, collective.Min, least, func(v int) float64 { return float64(v) - 2.5 })
	reduceEveryWay(r, count, collective.Max, greatest, func(v int) int8 { return int8(v - 2) })
	reduceEveryWay(r, count, collective.Max, greatest, func(v int) uint32 { return uint32(v) << 30 })
	reduceEveryWay(r, count, collective.Min, least, func(v int) int { return v - 2 })
	// NCCL has none of these.
	reduceEveryWay(r, count, collective.Sum, add, func(v int) int16 { return int16(-v) })
	reduceEveryWay(r, count, collective.Xor, func(a, b int) int { return a ^ b }, func(v int) uint64 { return uint64(v) << 40 })
	reduceEveryWay(r, count, collective.Sum, add, func(v int) complex128 { return complex(float64(v), float64(-v)) })
	type located = collective.Located[float64]
	reduceEveryWay(r, count, collective.MaxLoc, greatest, func(v int) located { return located{Value: float64(v), Index: int64(-v)} })
}

// reduceEveryWay runs each reducing collective, apart and in place. Convert
// maps fold on integers to op on T.
func reduceEveryWay[T comparable](r *rank, count int, op collective.Op, fold func(a, b int) int, convert func(int) T) {
	size := r.Size()
	own := generate(count, func(i int) T { return convert(small(r.Rank(), i)) })
	want := generate(count, func(i int) T {
		v := small(0, i)
		for rank := 1; rank < size; rank++ {
			v = fold(v, small(rank, i))
		}
		return convert(v)
	})
	root, block := count%size, count/size
	blockBytes := len(device.Bytes(own[:block]))
	src := put(r, own)
	apart := r.alloc(src.Len)
	for _, dst := range []device.Buffer{apart, src} {
		what := fmt.Sprintf("%v, in place: %t", op, dst == src)
		reset := func() {
			r.must(r.stream.Fill(apart, untouched))
			r.must(r.stream.Upload(src, device.Bytes(own)))
		}
		reset()
		r.must(devicewire.Allreduce[T](r.ctx, r.Group, r.stream, dst, src, op))
		expect(r, "Allreduce "+what, dst, want)

		reset()
		r.must(devicewire.Reduce[T](r.ctx, r.Group, r.stream, dst, src, op, root))
		if r.Rank() == root {
			expect(r, "Reduce "+what, dst, want)
		} else {
			expect(r, "the source of Reduce "+what, src, own)
		}

		reset()
		part := dst.Slice(r.Rank()*blockBytes, blockBytes)
		r.must(devicewire.ReduceScatter[T](r.ctx, r.Group, r.stream, part, src.Slice(0, size*blockBytes), op))
		expect(r, "ReduceScatter "+what, part, want[r.Rank()*block:][:block])
	}
}

// averages has ranks give 1, 3, 5 and so on, times a power of two. The mean of n
// of those is n. NCCL divides before it adds, so it may round where n is no power of two.
func averages(r *rank) {
	average(r, func(v float32) float32 { return v }, func(v float32) float32 { return v })
	average(r, collective.NewBFloat16, collective.BFloat16.Float32)
	average(r, func(v float32) complex128 { return complex(0, float64(v)) }, func(v complex128) float32 { return float32(imag(v)) })
}

func average[T any](r *rank, from func(float32) T, to func(T) float32) {
	const n = 11
	b := put(r, generate(n, func(i int) T { return from(float32((2*r.Rank() + 1) << i)) }))
	r.must(devicewire.Allreduce[T](r.ctx, r.Group, r.stream, b, b, devicewire.Avg))
	got := make([]T, n)
	r.must(r.stream.Download(device.Bytes(got), b))
	r.must(r.Sync(r.ctx, r.stream))
	for i, v := range got {
		if want := float32(r.Size() << i); !(to(v) > want*0.98 && to(v) < want*1.02) {
			r.must(fmt.Errorf("the average of %T number %d is %v, want %v", v, i, to(v), want))
		}
	}
}

func copyingCollectives(r *rank) {
	type item [3]int16
	const itemBytes = 6
	size, own := r.Size(), r.Rank()
	block := func(from, to, n int) []item {
		return generate(n, func(i int) item { return item{int16(from), int16(to), int16(i)} })
	}
	blocks := func(one func(peer int) []item) []item { return slices.Concat(generate(size, one)...) }
	for _, n := range []int{0, 1, 9001} {
		root := (n + 1) % size
		b := put(r, block(own, 0, n))
		r.must(devicewire.Bcast[item](r.ctx, r.Group, r.stream, b, root))
		expect(r, "Bcast", b, block(root, 0, n))

		all := r.alloc(size * n * itemBytes)
		for round, src := range []device.Buffer{b, all.Slice(own*b.Len, b.Len)} {
			r.must(r.stream.Upload(src, device.Bytes(block(own, round, n))))
			r.must(devicewire.Allgather[item](r.ctx, r.Group, r.stream, all, src))
			expect(r, "Allgather", all, blocks(func(peer int) []item { return block(peer, round, n) }))
		}

		for round, mine := range []device.Buffer{b, all.Slice(own*b.Len, b.Len)} {
			r.must(r.stream.Upload(mine, device.Bytes(block(own, 2+round, n))))
			r.must(devicewire.Gather[item](r.ctx, r.Group, r.stream, all, mine, root))
			if own == root {
				expect(r, "Gather", all, blocks(func(peer int) []item { return block(peer, 2+round, n) }))
				r.must(r.stream.Upload(all, device.Bytes(blocks(func(peer int) []item { return block(root, peer, n) }))))
			}
			r.must(devicewire.Scatter[item](r.ctx, r.Group, r.stream, mine, all, root))
			expect(r, "Scatter", mine, block(root, own, n))
		}

		counts := generate(size, func(peer int) int { return (peer + 1) % 3 * n / 2 })
		before := 0
		for _, count := range counts[:own] {
			before += count * itemBytes
		}
		for round, mine := range []device.Buffer{b.Slice(0, counts[own]*itemBytes), all.Slice(before, counts[own]*itemBytes)} {
			r.must(r.stream.Upload(mine, device.Bytes(block(own, round, counts[own]))))
			r.must(devicewire.Allgatherv[item](r.ctx, r.Group, r.stream, all, counts, mine))
			want := blocks(func(peer int) []item { return block(peer, round, counts[peer]) })
			expect(r, "Allgatherv", all.Slice(0, len(want)*itemBytes), want)
		}

		src := put(r, blocks(func(peer int) []item { return block(own, peer, n) }))
		r.must(devicewire.Alltoall[item](r.ctx, r.Group, r.stream, all, src))
		expect(r, "Alltoall", all, blocks(func(peer int) []item { return block(peer, own, n) }))

		count := func(from, to int) int { return (from + 2*to) % 3 * n / 2 }
		src = put(r, blocks(func(peer int) []item { return block(own, peer, count(own, peer)) }))
		want := blocks(func(peer int) []item { return block(peer, own, count(peer, own)) })
		r.must(devicewire.Alltoallv[item](r.ctx, r.Group, r.stream,
			all, generate(size, func(peer int) int { return count(peer, own) }),
			src, generate(size, func(peer int) int { return count(own, peer) })))
		expect(r, "Alltoallv", all.Slice(0, len(want)*itemBytes), want)
	}
}

// disagreeingCollectives has the last rank differ from the others in one way at a time.
func disagreeingCollectives(r *rank) {
	ctx, g, s, odd := r.ctx, r.Group, r.stream, r.Rank() == r.Size()-1
	b, other := put(r, []int32{1, 2}), r.alloc(8*r.Size())
	usual := func() error { return devicewire.Allreduce[int32](ctx, g, s, b, b, collective.Sum) }
	differ := func(text string, call func() error) error {
		if !odd {
			call = usual
		}
		err := call()
		r.wantText(err, text)
		return err
	}
	for _, tc := range []struct {
		text string
		call func() error
	}{
		{"float32", func() error { return devicewire.Allreduce[float32](ctx, g, s, b, b, collective.Sum) }},
		{"Max", func() error { return devicewire.Allreduce[int32](ctx, g, s, b, b, collective.Max) }},
		{"1 x int32", func() error {
			return devicewire.Allreduce[int32](ctx, g, s, b.Slice(0, 4), b.Slice(0, 4), collective.Sum)
		}},
		{"0 x int32", func() error {
			return devicewire.Allreduce[int32](ctx, g, s, b.Slice(0, 0), b.Slice(0, 0), collective.Sum)
		}},
		{"Bcast", func() error { return devicewire.Bcast[int32](ctx, g, s, b, 0) }},
	} {
		r.want(differ(tc.text, tc.call), collective.ErrMismatch)
	}
	r.want(devicewire.Bcast[int32](ctx, g, s, b, r.Rank()), collective.ErrMismatch)
	ones := slices.Repeat([]int{1}, r.Size())
	counts := slices.Clone(ones)
	if odd {
		counts[0] = 2
	}
	r.want(devicewire.Alltoallv[byte](ctx, g, s, other, counts, b.Slice(0, r.Size()), ones), collective.ErrMismatch)

	r.want(devicewire.Allgatherv[byte](ctx, g, s, other, counts, b.Slice(0, 1)), collective.ErrMismatch)

	kind := devicewire.ErrRefused
	if odd {
		kind = collective.ErrArgument
	}
	r.want(differ("needs 8", func() error { return devicewire.Allreduce[int32](ctx, g, s, other, b, collective.Sum) }), kind)

	r.must(usual())
	expect(r, "after the disagreements", b, []int32{int32(r.Size()), 2 * int32(r.Size())})
}
