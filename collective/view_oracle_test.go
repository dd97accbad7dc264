package collective_test

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/rankwire/rankwire/collective"
)

// The steps of TestRandomPrograms that use views and graphs.

// randomLayout picks n distinct indices from base on, and returns them and their end.
func randomLayout(random *rand.Rand, base, n int) (l collective.Layout, indices []int, end int) {
	run := max(pick(random, 1, 2, 3, 6, 50), 1)
	for n%run != 0 {
		run--
	}
	switch base += random.IntN(3); random.IntN(5) {
	case 0:
		return collective.Range(base, n), fill(n, func(i int) int { return base + i }), base + n
	case 1:
		indices = fill(n, func(i int) int { return base + 2*i })
		random.Shuffle(n, func(i, j int) { indices[i], indices[j] = indices[j], indices[i] })
		return collective.Indexed(indices), indices, base + 2*n
	case 2:
		return collective.Strided(base+n, n, 1, -1), fill(n, func(i int) int { return base + n - i }), base + n + 1
	case 3:
		width := run + 1
		row := (base + width - 1) / width
		l = collective.Block([]int{row + n/run, width}, []int{row, 1}, []int{n / run, run})
		return l, fill(n, func(i int) int { return (row+i/run)*width + 1 + i%run }), (row + n/run) * width
	}
	stride := run + 2
	return collective.Strided(base, n/run, run, stride), fill(n, func(i int) int { return base + i/run*stride + i%run }), base + n/run*stride
}

// scattered is blocks of values at random places in a buffer, with -1 between them.
type scattered struct {
	collective.View[int32]
	memory  []int32
	indices []int
}

func scatter(w *worker, blocks ...[]int32) (s scattered) {
	parts, indices, end := make([]collective.Layout, len(blocks)), make([][]int, len(blocks)), 0
	for _, i := range w.own.Perm(len(blocks)) {
		parts[i], indices[i], end = randomLayout(w.own, end, len(blocks[i]))
	}
	s.indices = slices.Concat(indices...)
	s.memory = buffer(w, s.image(end, slices.Concat(blocks...)))
	s.View = collective.ViewOf(s.memory, collective.Parts(parts...))
	return s
}

// room is a destination for some blocks.
func room(w *worker, blocks ...[]int32) scattered {
	return scatter(w, fill(len(blocks), func(i int) []int32 { return filled[int32](len(blocks[i]), -1) })...)
}

func (s scattered) image(n int, values []int32) []int32 {
	memory := filled[int32](n, -1)
	for i, v := range values {
		memory[s.indices[i]] = v
	}
	return memory
}

// expects returns the ending of a call after which dst holds some blocks, and nothing else.
func expects(w *worker, name string, dst, src scattered, blocks ...[]int32) func(collective.Status, error) {
	name = fmt.Sprint("step ", w.step, ", ", name)
	return func(_ collective.Status, err error) {
		if w.note(err) {
			w.expect(same(name, dst.memory, dst.image(len(dst.memory), slices.Concat(blocks...))))
		}
		takeBack(w, dst.memory, src.memory)
	}
}

// either makes a call in its blocking form or in the other.
func (w *worker) either(ending func(collective.Status, error), do func() error, start func() collective.Request) {
	if w.shared.IntN(2) == 0 {
		ending(collective.Status{}, do())
	} else {
		w.start(start(), ending)
	}
}

// viewMessageStep passes a message around a ring.
func viewMessageStep(w *worker) {
	c, tag, n, shift := w.c, w.step, w.size(4), w.shared.IntN(w.c.Size())
	to, from := (c.Rank()+shift)%c.Size(), (c.Rank()+c.Size()-shift)%c.Size()
	mine, want := sums.values(tag, c.Rank(), n), sums.values(tag, from, n)
	src, dst := scatter(w, mine), room(w, want, make([]int32, w.own.IntN(3)))
	switch w.own.IntN(4) {
	case 0:
		expects(w, "SendrecvView", dst, src, want)(collective.SendrecvView(w.ctx, c, dst.View, from, tag, src.View, to, tag))
	case 1:
		expects(w, "SendrecvView in place", src, src, want)(collective.SendrecvView(w.ctx, c, src.View, from, tag, src.View, to, tag))
	case 2:
		w.start(collective.IrecvView(c, dst.View, from, tag), expects(w, "IrecvView", dst, scattered{}, want))
		w.start(collective.IsendView(c, src.View, to, tag), expects(w, "IsendView", src, src, mine))
	default:
		w.start(collective.Issend(c, mine, to, tag), expects(w, "Issend", scattered{}, scattered{memory: mine}))
		expects(w, "RecvView", dst, src, want)(collective.RecvView(w.ctx, c, dst.View, from, tag))
	}
}

func viewCollectiveStep(w *worker) {
	c, ctx, me, size, step := w.c, w.ctx, w.c.Rank(), w.c.Size(), w.step
	root, n := w.shared.IntN(size), w.size(4)
	lengths := fill(size*size, func(int) int { return w.size(4) / 2 })
	letter := func(from, to int) []int32 { return sums.values(step, from*size+to, lengths[from*size+to]) }
	sent, received := fill(size, func(to int) []int32 { return letter(me, to) }), fill(size, func(from int) []int32 { return letter(from, me) })
	src := scatter(w, sums.values(step, me, n))
	dst := src
	if w.own.IntN(2) == 0 {
		dst = room(w, make([]int32, n))
	}
	switch w.shared.IntN(7) {
	case 0:
		w.either(expects(w, "BcastView", src, src, sums.values(step, root, n)),
			func() error { return collective.BcastView(ctx, c, src.View, root) },
			func() collective.Request { return collective.IbcastView(c, src.View, root) })
	case 1:
		w.either(expects(w, "AllreduceView", dst, src, sums.reduced(step, size, n)),
			func() error { return collective.AllreduceView(ctx, c, dst.View, src.View, collective.Sum) },
			func() collective.Request { return collective.IallreduceView(c, dst.View, src.View, collective.Sum) })
	case 2:
		want := sums.reduced(step, size, n)
		if me != root {
			dst, want = room(w, want), nil
		}
		w.either(expects(w, "ReduceView", dst, src, want),
			func() error { return collective.ReduceView(ctx, c, dst.View, src.View, collective.Sum, root) },
			func() collective.Request { return collective.IreduceView(c, dst.View, src.View, collective.Sum, root) })
	case 3:
		dst, src = room(w, received...), scatter(w, sent[root])
		if me != root {
			received = nil
		}
		w.either(expects(w, "GatherView", dst, src, received...),
			func() error { return collective.GatherView(ctx, c, dst.View, src.View, root) },
			func() collective.Request { return collective.IgatherView(c, dst.View, src.View, root) })
	case 4:
		dst, src = room(w, received[root]), scatter(w, sent...)
		w.either(expects(w, "ScatterView", dst, src, received[root]),
			func() error { return collective.ScatterView(ctx, c, dst.View, src.View, root) },
			func() collective.Request { return collective.IscatterView(c, dst.View, src.View, root) })
	case 5:
		all := fill(size, func(from int) []int32 { return letter(from, 0) })
		dst, src = room(w, all...), scatter(w, sent[0])
		w.either(expects(w, "AllgatherView", dst, src, all...),
			func() error { return collective.AllgatherView(ctx, c, dst.View, src.View) },
			func() collective.Request { return collective.IallgatherView(c, dst.View, src.View) })
	default:
		dst, src = room(w, received...), scatter(w, sent...)
		w.either(expects(w, "AlltoallView", dst, src, received...),
			func() error { return collective.AlltoallView(ctx, c, dst.View, src.View) },
			func() collective.Request { return collective.IalltoallView(c, dst.View, src.View) })
	}
}

// An edge may repeat, lead to its own rank, or have one end missing.
type edge struct{ from, to int }

// ends returns this rank's edges in each direction, by their numbers.
func (w *worker) ends() (in, out []int) {
	for i, e := range w.edges {
		if e.to == w.c.Rank() {
			in = append(in, i)
		}
		if e.from == w.c.Rank() {
			out = append(out, i)
		}
	}
	return in, out
}

func (w *worker) connect() (err error) {
	end := func() int {
		if w.shared.IntN(8) == 0 {
			return collective.NoRank
		}
		return w.shared.IntN(w.c.Size())
	}
	w.edges = fill(w.shared.IntN(4*w.c.Size()), func(int) edge { return edge{end(), end()} })
	in, out := w.ends()
	w.graph, err = collective.NewGraph(w.ctx, w.c,
		fill(len(in), func(i int) int { return w.edges[in[i]].from }), fill(len(out), func(i int) int { return w.edges[out[i]].to }))
	return err
}

func graphStep(w *worker) {
	g, ctx, step, kind, even := w.graph, w.ctx, w.step, w.shared.IntN(5), w.size(4)
	letters := fill(len(w.edges), func(i int) []int32 {
		switch n := w.size(4); kind {
		case 0:
			return sums.values(step, w.edges[i].from+2, even)
		case 1:
			return sums.values(step, i, even)
		default:
			return sums.values(step, i, n)
		}
	})
	in, out := w.ends()
	sent := fill(len(out), func(i int) []int32 { return slices.Clone(letters[out[i]]) })
	received := fill(len(in), func(i int) []int32 {
		if w.edges[in[i]].from == collective.NoRank {
			return filled[int32](len(letters[in[i]]), -1)
		}
		return letters[in[i]]
	})
	counts := func(blocks [][]int32) []int { return fill(len(blocks), func(i int) int { return len(blocks[i]) }) }
	total := len(slices.Concat(received...))
	dst := scattered{memory: buffer(w, filled[int32](total, -1)), indices: fill(total, func(i int) int { return i })}
	src := scattered{memory: buffer(w, slices.Concat(sent...))}
	switch kind {
	case 0:
		src.memory = sums.values(step, g.Rank()+2, even)
		w.either(expects(w, "NeighborAllgather", dst, src, received...),
			func() error { return collective.NeighborAllgather(ctx, g, dst.memory, src.memory) },
			func() collective.Request { return collective.IneighborAllgather(g, dst.memory, src.memory) })
	case 1:
		w.either(expects(w, "NeighborAlltoall", dst, src, received...),
			func() error { return collective.NeighborAlltoall(ctx, g, dst.memory, src.memory) },
			func() collective.Request { return collective.IneighborAlltoall(g, dst.memory, src.memory) })
	case 2:
		w.either(expects(w, "NeighborExchange", dst, src, received...),
			func() error {
				return collective.NeighborExchange(ctx, g, dst.memory, counts(received), src.memory, counts(sent))
			},
			func() collective.Request {
				return collective.IneighborExchange(g, dst.memory, counts(received), src.memory, counts(sent))
			})
	case 3:
		dst, src = room(w, received...), scatter(w, sent...)
		w.either(expects(w, "NeighborAlltoallView", dst, src, received...),
			func() error { return collective.NeighborAlltoallView(ctx, g, dst.View, src.View) },
			func() collective.Request { return collective.IneighborAlltoallView(g, dst.View, src.View) })
	default:
		slicesStep(w, in, sent, received)
	}
}

// slicesStep offers NeighborSlices memory that is absent, its own, shared, or being sent.
func slicesStep(w *worker, in []int, sent, received [][]int32) {
	common, name := make([]int32, 3000), fmt.Sprint("step ", w.step, ", NeighborSlices")
	got := fill(len(in), func(i int) []int32 {
		return pick(w.own, append([][]int32{nil, make([]int32, 1, 2000), make([]int32, 20_000), common[i:i]}, sent[:min(len(sent), 1)]...)...)
	})
	if len(got) == len(sent) && w.own.IntN(3) == 0 {
		got = sent
	}
	ending := func(_ collective.Status, err error) {
		for i := 0; w.note(err) && i < len(got); i++ {
			if w.edges[in[i]].from == collective.NoRank {
				received[i] = nil
			}
			w.expect(same(name, got[i], received[i]))
		}
		takeBack(w, slices.Concat(got, sent)...)
	}
	w.either(ending, func() error { return collective.NeighborSlices(w.ctx, w.graph, got, sent) },
		func() collective.Request { return collective.IneighborSlices(w.graph, got, sent) })
}
