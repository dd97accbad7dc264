package schedule

import (
	"fmt"
	"testing"
)

// elapse plays schedules against clocks, and returns when the last rank is done. A
// message costs its sender and its receiver the link's overhead, occupies their
// hosts' network cards for its bytes, and spends the latency on the way.
func elapse(top Topology, p *Problem, c Choice) (last int64) {
	nodes, near, far := top.hostOf, &top.near, &top.far
	type flight struct {
		arrives, bytes int64
		offered        bool
	}
	type rank struct {
		steps   []Step
		clock   int64
		recvs   []*Step
		posted  int64
		inbound map[int][]flight
	}
	ranks := make([]rank, len(nodes))
	for me := range ranks {
		var s Schedule
		top.all.me = me
		s.BuildWith(&top, p, c)
		ranks[me] = rank{steps: s.Steps, inbound: map[int][]flight{}}
	}
	linkOf := func(a, b int) *Link {
		if nodes[a] == nodes[b] {
			return near
		}
		return far
	}
	width := int64(top.widest)
	// bytesTime shares a card among the ranks of a host, unless only leaders use it.
	bytesTime := func(l *Link, bytes int64) int64 {
		if l == far && c.Algorithm.Name != "leaders" {
			bytes *= width
		}
		return bytes * l.PerByte
	}
	cardOut, cardIn := make([]int64, len(nodes)), make([]int64, len(nodes))
	step := func(me int) bool {
		r := &ranks[me]
		s := &r.steps[0]
		switch s.Op {
		case Send:
			l, bytes := linkOf(me, s.Peer), int64(s.A.Len*p.ElemSize)
			r.clock += l.Overhead
			leaves := r.clock
			offered := bytes > l.Eager && (!l.Shared || s.Fanned || bytes > queueBytes)
			if !l.Shared || !offered {
				leaves = max(leaves, cardOut[me])
				cardOut[me] = leaves + bytesTime(l, bytes)
			}
			ranks[s.Peer].inbound[me] = append(ranks[s.Peer].inbound[me], flight{leaves + l.Latency, bytes, offered})
		case Recv, RecvRight, RecvLeft:
			r.recvs, r.posted = append(r.recvs, s), r.clock
		case Combine:
			r.clock += PerStep + int64(s.To.Len*p.ElemSize)*CombinePerByte
		case Copy:
			r.clock += PerStep + int64(s.To.Len*p.ElemSize)*CopyPerByte
		default:
			for ; len(r.recvs) > 0; r.recvs = r.recvs[1:] {
				from := r.recvs[0].Peer
				if len(r.inbound[from]) == 0 {
					return false
				}
				f, l := r.inbound[from][0], linkOf(me, from)
				r.inbound[from] = r.inbound[from][1:]
				if f.offered {
					f.arrives = max(f.arrives, r.posted) + l.Handshake
				}
				cardIn[me] = max(cardIn[me], f.arrives) + bytesTime(l, f.bytes)
				r.clock = max(r.clock, cardIn[me]) + l.Overhead
				if r.recvs[0].Op != Recv {
					r.clock += f.bytes * CombinePerByte
				}
			}
		}
		r.steps = r.steps[1:]
		return true
	}
	for moved := true; moved; {
		moved = false
		for me := range ranks {
			for len(ranks[me].steps) > 0 && step(me) {
				moved, last = true, max(last, ranks[me].clock)
			}
		}
	}
	return last
}

func TestTheChoiceIsNearTheBestSimulated(t *testing.T) {
	slowLink := Link{Latency: 5_000_000_000, Overhead: 5_000_000, PerByte: 80_000, Eager: 1 << 20, Handshake: 10_000_000_000}
	for _, layout := range []struct {
		size, perHost int
		far           *Link
	}{
		{6, 6, &networkLink}, {16, 16, &networkLink}, {36, 36, &networkLink}, {5, 1, &networkLink}, {40, 1, &slowLink},
		{24, 4, &slowLink}, {48, 8, &networkLink}, {1024, 1, &networkLink}, {1024, 16, &slowLink},
	} {
		nodes := make([]int, layout.size)
		for rank := range nodes {
			nodes[rank] = rank / layout.perHost
		}
		top := NewTopology(0, nodes, memoryLink, *layout.far)
		kinds, counts := []Kind{Barrier, Bcast, Reduce, Allreduce, ReduceScatter, Allgather, Alltoall, Gather, Scatter}, []int{1, 1 << 10, 1 << 15, 1 << 21}
		if layout.size > 16 && testing.Short() {
			continue
		}
		if layout.size > 100 {
			kinds, counts = []Kind{Bcast, Allreduce}, []int{1, 1 << 21}
		}
		for _, kind := range kinds {
			for _, count := range counts {
				p := &Problem{Shape: Shape{Kind: kind, Count: count, ElemSize: 8}}
				if kind >= ReduceScatter {
					p.Count = max(count/layout.size, 1)
				} else if kind == Barrier && count > 1 {
					break
				} else if kind == Barrier {
					p.Count = 0
				}
				chosen := Choose(top, p)
				took := elapse(*top, p, chosen)
				for _, c := range Choices(top, p) {
					if layout.size > 100 && c.Algorithm.needs&oneRadix == 0 && c.Radix != 2 && c.Radix != 8 {
						continue // too many steps to play in a quick test
					}
					if other := elapse(*top, p, c); float64(took) > 1.5*float64(other) {
						t.Errorf("%d ranks, %d a host, kind %d of %d: %s takes %.2f times as long as %s",
							layout.size, layout.perHost, kind, p.Count, describe(chosen), float64(took)/float64(other), describe(c))
					}
				}
			}
		}
	}
}

func describe(c Choice) string { return fmt.Sprintf("%s/%d", c.Algorithm.Name, c.Radix) }

func TestReductionsCrossHostsOncePerLane(t *testing.T) {
	nodes := make([]int, 64)
	for rank := range nodes {
		nodes[rank] = rank / 8
	}
	for _, count := range []int{1, 1 << 10, 1 << 22} {
		crossing := 0
		for me := range nodes {
			var s Schedule
			s.Build(NewTopology(me, nodes, memoryLink, networkLink), &Problem{Shape: Shape{Kind: Allreduce, Count: count, ElemSize: 8}})
			for _, step := range s.Steps {
				if step.Op == Send && nodes[step.Peer] != nodes[me] {
					crossing += step.A.Len
				}
			}
		}
		if most := 8 * 7 * count; crossing > most {
			t.Errorf("%d elements: %d cross between hosts, more than the %d of one rank a host", count, crossing, most)
		}
	}
}

func TestNoRankOfALargeJobMeetsAllTheOthers(t *testing.T) {
	link := Link{Latency: 1_500_000, Overhead: 25_000, Eager: 16 << 10, Shared: true, Crowded: true}
	top := NewTopology(0, make([]int, 256), link, link)
	for _, kind := range []Kind{Barrier, Bcast, Allreduce} {
		var p Problem
		p.Kind, p.Count, p.ElemSize = kind, 1, 8
		if c := Choose(top, &p); c.Radix > 16 {
			t.Errorf("%v: %s with radix %d", kind, c.Algorithm.Name, c.Radix)
		}
	}
}

func TestLargeBlocksGoStraightToTheirRanksOnAHost(t *testing.T) {
	for _, crowded := range []bool{false, true} {
		link := memoryLink
		link.Crowded = crowded
		for _, size := range []int{4, 8, 24} {
			top := NewTopology(0, make([]int, size), link, link)
			for _, kind := range []Kind{ReduceScatter, Allgather} {
				for count := 1 << 15; count <= 1<<24; count *= 2 {
					if c := Choose(top, &Problem{Shape: Shape{Kind: kind, Count: count, ElemSize: 8}}); c.Radix != size || c.Algorithm.Name != "circulant" {
						t.Errorf("%d ranks, crowded %t, kind %d of %d: %s", size, crowded, kind, count, describe(c))
					}
				}
			}
		}
	}
}
