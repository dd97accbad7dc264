package schedule

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

// symbol is an element that knows which elements it was made from.
type symbol struct {
	index    int    // in the sources
	ranks    uint64 // whose elements it combines
	shape    uint64 // of the tree of operations: equal shapes have equal bits
	shuffled bool   // operands met out of rank order
}

func combineSymbols(a, b symbol) symbol {
	if a.index != b.index || a.ranks&b.ranks != 0 || a.ranks == 0 || b.ranks == 0 {
		panic(fmt.Sprintf("combined %+v with %+v", a, b))
	}
	late := bits.Len64(a.ranks) > bits.TrailingZeros64(b.ranks)
	return symbol{a.index, a.ranks | b.ranks, a.shape*31 + b.shape*b.shape*17 + 1, a.shuffled || b.shuffled || late}
}

// actor runs one rank's schedule with no buffering at all: a message moves only
// once both ends have started it.
type actor struct {
	steps   []Step
	buffers [3][]symbol
	open    []*Step
	heard   uint64 // the ranks that it knows to have started
}

func (a *actor) at(s Span) []symbol {
	if s.Len == 0 {
		return nil
	}
	return a.buffers[s.Buf][s.Off : s.Off+s.Len : len(a.buffers[s.Buf])]
}

func (a *actor) overlaps(x, y Span) bool {
	p, q := a.at(x), a.at(y)
	for i := range p {
		if len(q) > 0 && &p[i] == &q[0] {
			return true
		}
	}
	for i := range q {
		if len(p) > 0 && &q[i] == &p[0] {
			return true
		}
	}
	return false
}

// touch panics if a step uses memory that an unfinished transfer owns.
func (a *actor) touch(s *Step) {
	for _, o := range a.open {
		if a.overlaps(s.To, o.To) || a.overlaps(s.To, o.A) || a.overlaps(s.A, o.To) || a.overlaps(s.B, o.To) {
			panic(fmt.Sprintf("%+v races with %+v", *s, *o))
		}
	}
}

func (a *actor) apply(s *Step, in []symbol) {
	to := a.at(s.To)
	if len(in) != len(to) {
		panic(fmt.Sprintf("%+v got %d elements", *s, len(in)))
	}
	for i := range to {
		switch s.Op {
		case RecvRight, Combine:
			to[i] = combineSymbols(a.at(s.A)[i], in[i])
		case RecvLeft:
			to[i] = combineSymbols(in[i], a.at(s.A)[i])
		default:
			to[i] = in[i]
		}
	}
}

type posting struct {
	step  *Step
	heard uint64
}

func play(actors []*actor) {
	type pair struct{ from, to int }
	sends, recvs, done := map[pair][]posting{}, map[pair][]posting{}, map[*Step]uint64{}
	match := func(p pair) {
		if len(sends[p]) > 0 && len(recvs[p]) > 0 {
			s, r := sends[p][0], recvs[p][0]
			sends[p], recvs[p] = sends[p][1:], recvs[p][1:]
			actors[p.to].apply(r.step, actors[p.from].at(s.step.A))
			done[s.step], done[r.step] = 0, s.heard
		}
	}
	// wait reports whether the transfers that a wait covers are done, and closes them.
	wait := func(a *actor, op Op) bool {
		var left []*Step
		for _, o := range a.open {
			if o.Op == Send && op == WaitRecvs {
				left = append(left, o)
			} else if heard, ok := done[o]; ok {
				a.heard |= heard
			} else {
				return false
			}
		}
		a.open = left
		return true
	}
	for moved := true; moved; {
		moved = false
		for rank, a := range actors {
			for ; len(a.steps) > 0; a.steps, moved = a.steps[1:], true {
				s := &a.steps[0]
				if s.Op >= WaitRecvs {
					if wait(a, s.Op) {
						continue
					}
					break
				}
				a.touch(s)
				switch s.Op {
				case Combine:
					a.apply(s, a.at(s.B))
				case Copy:
					a.apply(s, a.at(s.A))
				case Send:
					p := pair{rank, s.Peer}
					a.open, sends[p] = append(a.open, s), append(sends[p], posting{s, a.heard})
					match(p)
				default:
					p := pair{s.Peer, rank}
					a.open, recvs[p] = append(a.open, s), append(recvs[p], posting{step: s})
					match(p)
				}
			}
		}
	}
	for rank, a := range actors {
		if len(a.steps)+len(a.open) > 0 {
			panic(fmt.Sprintf("rank %d is stuck with %d steps left", rank, len(a.steps)))
		}
	}
}

// scenario is one collective on all ranks.
type scenario struct {
	Shape
	nodes  []int
	counts [][]int // [from][to]; the rooted and all-gathering kinds use row 0
}

func (sc *scenario) block(rank int) (at, n int) {
	if !sc.Kind.Varies() {
		return rank * sc.Count, sc.Count
	}
	return offset(sc.counts[0], rank), sc.counts[0][rank]
}

func offset(counts []int, rank int) (at int) {
	for _, n := range counts[:rank] {
		at += n
	}
	return at
}

// expect returns a rank's problem, the length of its source, where the source
// starts in the destination when in place, and its result.
func (sc *scenario) expect(me int) (p Problem, srcLen, shift int, want []symbol) {
	size, all := len(sc.nodes), ^uint64(0)>>(64-len(sc.nodes))
	p.Shape, srcLen = sc.Shape, sc.Count
	add := func(ranks uint64, at, n int) {
		for i := range n {
			want = append(want, symbol{index: at + i, ranks: ranks})
		}
	}
	at, own := sc.block(me)
	lastAt, lastLen := sc.block(size - 1)
	switch sc.Kind {
	case Bcast:
		add(1<<sc.Root, 0, sc.Count)
	case Allreduce, Reduce:
		if sc.Kind == Allreduce || me == sc.Root {
			add(all, 0, sc.Count)
		}
	case Scan:
		add(^uint64(0)>>(63-me), 0, sc.Count)
	case Exscan:
		add(1<<me-1, 0, sc.Count)
	case ReduceScatter, ReduceScatterv, Scatter, Scatterv:
		p.Count, srcLen, shift = own, lastAt+lastLen, -at
		if sc.Kind == Scatter || sc.Kind == Scatterv {
			all = 1 << sc.Root
			if me != sc.Root {
				srcLen = 0
			}
		}
		add(all, at, own)
		if sc.Kind == ReduceScatterv || sc.Kind == Scatterv && me == sc.Root {
			p.SrcCounts = sc.counts[0]
		}
	case Allgather, Allgatherv, Gather, Gatherv:
		p.Count, srcLen, shift = own, own, at
		if (sc.Kind == Gather || sc.Kind == Gatherv) && me != sc.Root {
			break
		}
		for from := range size {
			_, n := sc.block(from)
			add(1<<from, 0, n)
		}
		if sc.Kind.Varies() {
			p.DstCounts = sc.counts[0]
		}
	case Alltoall:
		srcLen *= size
		for from := range size {
			add(1<<from, at, own)
		}
	case Alltoallv:
		p.SrcCounts, srcLen = sc.counts[me], offset(sc.counts[me], size)
		for from := range size {
			p.DstCounts = append(p.DstCounts, sc.counts[from][me])
			add(1<<from, offset(sc.counts[from], me), sc.counts[from][me])
		}
	}
	return p, srcLen, shift, want
}

var (
	memoryLink  = Link{Latency: 125_000, Overhead: 25_000, PerByte: 80, Eager: 16 << 10, Handshake: 2_000_000, Shared: true}
	networkLink = Link{Latency: 15_000_000, Overhead: 2_000_000, PerByte: 400, Eager: 1 << 20, Handshake: 30_000_000}
)

func (sc *scenario) check(c Choice, random *rand.Rand) (failure error) {
	defer func() {
		if p := recover(); p != nil {
			failure = fmt.Errorf("%v", p)
		}
	}()
	actors, wants := make([]*actor, len(sc.nodes)), make([][]symbol, len(sc.nodes))
	for me := range actors {
		p, srcLen, shift, want := sc.expect(me)
		a := &actor{heard: 1 << me}
		a.buffers[Src], a.buffers[Dst] = make([]symbol, srcLen), make([]symbol, len(want))
		if sc.Kind == Bcast {
			a.buffers[Src] = nil
			if me == sc.Root {
				a.buffers[Src] = a.buffers[Dst]
			}
		} else if alias := Alias(random.IntN(3)); alias == Apart || srcLen == 0 || len(want) == 0 {
			p.Alias = Apart
		} else {
			p.Alias = alias
			if p.Alias == Overlap {
				shift = random.IntN(3) - 1
			}
			both := make([]symbol, 2*(srcLen+len(want)+1))
			a.buffers[Src], a.buffers[Dst] = both[srcLen+shift:][:srcLen], both[srcLen:][:len(want)]
		}
		for i := range a.buffers[Src] {
			a.buffers[Src][i] = symbol{index: i, ranks: 1 << me, shape: uint64(me) + 2}
		}
		elementwise := slices.Contains([]Kind{Reduce, Allreduce, Scan, Exscan}, sc.Kind)
		scatters := sc.Kind == ReduceScatter || sc.Kind == ReduceScatterv
		p.Strided = (elementwise || scatters && p.Alias != InPlace) && random.IntN(2) == 0
		var s Schedule
		s.BuildWith(NewTopology(me, sc.nodes, memoryLink, networkLink), &p, c)
		if p.Strided {
			wantOnePass(s.Steps, len(want))
		}
		a.steps, a.buffers[Scratch] = s.Steps, make([]symbol, s.Scratch)
		actors[me], wants[me] = a, want
	}
	play(actors)
	for me, a := range actors {
		if sc.Kind == Barrier && bits.OnesCount64(a.heard) != len(actors) {
			return fmt.Errorf("rank %d left having heard of %b", me, a.heard)
		}
		for i, want := range wants[me] {
			got := a.buffers[Dst][i]
			if want.ranks != 0 && (got.index != want.index || got.ranks != want.ranks || sc.Ordered && got.shuffled) {
				return fmt.Errorf("rank %d element %d is %+v, want %+v", me, i, got, want)
			}
			if sc.Kind == Allreduce && got != actors[0].buffers[Dst][i] {
				return fmt.Errorf("ranks 0 and %d combine element %d differently", me, i)
			}
		}
	}
	return nil
}

// wantOnePass panics if steps read a destination, or write an element of it twice.
func wantOnePass(steps []Step, length int) {
	written := make([]bool, length)
	for _, s := range steps {
		if s.A.Buf == Dst && s.A.Len > 0 || s.B.Buf == Dst && s.B.Len > 0 {
			panic(fmt.Sprintf("%+v reads a strided destination", s))
		}
		for i := s.To.Off; s.To.Buf == Dst && i < s.To.Off+s.To.Len; i++ {
			if written[i] {
				panic(fmt.Sprintf("%+v writes element %d again", s, i))
			}
			written[i] = true
		}
	}
}

func TestEveryAlgorithmSymbolically(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	tried := map[*Algorithm]bool{}
	for size := 1; size <= 64; size++ {
		for kind := range Sparse {
			if size > 16 && (testing.Short() || kind >= Alltoall && (size+int(kind))%4 != 0) {
				continue // the kinds with few algorithms and much data take turns
			}
			for trial := range max(1, 24/size) {
				sc := randomScenario(random, kind, size, size+trial)
				p, _, _, _ := sc.expect(sc.Root)
				for _, c := range Choices(NewTopology(sc.Root, sc.nodes, memoryLink, networkLink), &p) {
					tried[c.Algorithm] = true
					if err := sc.check(c, random); err != nil {
						t.Fatalf("%s, radix %d, %+v: %v", c.Algorithm.Name, c.Radix, sc, err)
					}
				}
			}
		}
	}
	for kind := range Sparse {
		for i := range table[kind] {
			if !tried[&table[kind][i]] {
				t.Errorf("kind %d never ran %s", kind, table[kind][i].Name)
			}
		}
	}
}

func randomScenario(random *rand.Rand, kind Kind, size, layout int) *scenario {
	sc := &scenario{Shape: Shape{Kind: kind, ElemSize: 8, Root: random.IntN(size)}}
	switch kind {
	case Barrier:
	case Bcast, Reduce, Allreduce, Scan, Exscan:
		sc.Count = []int{0, 1, size - 1, size + 1, 2*size + 3}[random.IntN(5)]
		sc.ElemSize <<= 15 * random.IntN(2) // large enough for several segments
	default:
		sc.Count = random.IntN(3)
	}
	switch kind {
	case Reduce, Allreduce, ReduceScatter, ReduceScatterv, Scan, Exscan:
		sc.Ordered = random.IntN(4) == 0
	}
	for rank := range size {
		sc.nodes = append(sc.nodes, []int{0, rank / 2, rank % 3, random.IntN(4), rank / 4}[layout/2%5])
		row := make([]int, size)
		for i := range row {
			row[i] = random.IntN(3)
		}
		sc.counts = append(sc.counts, row)
	}
	return sc
}
