package schedule

import (
	"math/rand/v2"
	"testing"
)

// bridgedActor returns a rank's part in a call on count elements, and what it must get.
func bridgedActor(me int, nodes []int, b Bridge, shape Shape) (a *actor, want []symbol) {
	groupOf := func(rank int) (first, size int) {
		if rank < b.Split {
			return 0, b.Split
		}
		return b.Split, len(nodes) - b.Split
	}
	first, size := groupOf(me)
	rootsFirst, _ := groupOf(shape.Root)
	others := (uint64(1)<<len(nodes) - 1) &^ ((1<<size - 1) << first)
	p, at, n := Problem{Shape: shape, Bridge: b}, 0, shape.Count
	switch {
	case b.Kind == ReduceScatterv:
		cut := evenCuts(size, shape.Count)
		for i := range size {
			p.SrcCounts = append(p.SrcCounts, cut.length(i, 1))
		}
		at, n = cut.offset(me-first), p.SrcCounts[me-first]
	case b.Kind == Allreduce:
	case me != shape.Root && first == rootsFirst:
		return new(actor), nil
	case b.Kind == Bcast:
		others = 1 << shape.Root
	case me != shape.Root:
		n = 0
	}
	a = new(actor)
	for i := range shape.Count {
		a.buffers[Src] = append(a.buffers[Src], symbol{index: i, ranks: 1 << me})
	}
	a.buffers[Dst] = make([]symbol, n)
	if b.Kind == Bcast && me == shape.Root {
		a.buffers[Dst] = a.buffers[Src]
	}
	for i := range n {
		want = append(want, symbol{index: at + i, ranks: others})
	}
	p.Strided = b.Kind != Bcast && me%2 == 0
	var s Schedule
	s.Build(NewTopology(me, nodes, memoryLink, networkLink), &p)
	a.steps, a.buffers[Scratch] = s.Steps, make([]symbol, s.Scratch)
	return a, want
}

func TestBridgesSymbolically(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for trial := range 800 {
		nodes := make([]int, 2+random.IntN(14))
		b := Bridge{[]Kind{Bcast, Reduce, Allreduce, ReduceScatterv}[trial%4], 1 + random.IntN(len(nodes)-1)}
		shape := Shape{Kind: Bridged, Count: random.IntN(20), ElemSize: 8 << (15 * random.IntN(2)), Root: random.IntN(len(nodes))}
		shape.Ordered = b.Kind != Bcast && random.IntN(2) == 0
		actors, wants := make([]*actor, len(nodes)), make([][]symbol, len(nodes))
		for me := range nodes {
			actors[me], wants[me] = bridgedActor(me, nodes, b, shape)
		}
		play(actors)
		for me, a := range actors {
			for i, want := range wants[me] {
				if got := a.buffers[Dst][i]; got.index != want.index || got.ranks != want.ranks || shape.Ordered && got.shuffled {
					t.Fatalf("%+v %+v on %d ranks: rank %d element %d is %+v, want %+v", b, shape, len(nodes), me, i, got, want)
				}
			}
		}
	}
}
