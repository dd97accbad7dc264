package schedule

import "math"

// Algorithm is one way to run a kind of collective.
type Algorithm struct {
	Name  string
	build func(job)
	cost  func(l load, radix int) int64 // nil where there is no alternative
	needs needs
}

// needs are an algorithm's restrictions.
type needs uint8

const (
	commutative needs = 1 << iota
	layers            // several hosts, some with several ranks
	evenHosts
	rankRanges // each host has a range of ranks
	oneRadix   // the team's size
)

// table lists the algorithms of each kind. The first suits every problem.
var table [Kinds][]Algorithm

// The table is filled here because layered algorithms look their phases up in it.
func init() {
	table = [Kinds][]Algorithm{
		Barrier: {
			{"dissemination", dissemination, disseminationCost, 0},
			{"tree", treeAllreduce, treeAllreduceCost, 0},
			{"leaders", leaderAllreduce, leaderAllreduceCost, layers | oneRadix},
		},
		Bcast: {
			{"tree", treeBcast, treeBcastCost, 0},
			{"split", splitBcast, splitBcastCost, 0},
			{"leaders", leaderBcast, leaderBcastCost, layers | oneRadix},
		},
		Reduce: {
			{"tree", treeReduce, treeReduceCost, 0},
			{"split", splitReduce, splitReduceCost, commutative},
			{"leaders", leaderReduce, leaderReduceCost, commutative | layers | oneRadix},
		},
		Allreduce: {
			{"butterfly", butterfly, butterflyCost, 0},
			{"tree", treeAllreduce, treeAllreduceCost, 0},
			{"split", splitAllreduce, splitAllreduceCost, commutative},
			{"leaders", leaderAllreduce, leaderAllreduceCost, commutative | layers | oneRadix},
			{"striped", stripedAllreduce, stripedAllreduceCost, commutative | layers | evenHosts | oneRadix},
		},
		ReduceScatter: {
			{"tree", orderedReduceScatter, orderedReduceScatterCost, 0},
			{"circulant", circulantReduceScatter, reduceScatterCost, commutative},
		},
		Allgather: {
			{"circulant", circulantAllgather, allgatherCost, 0},
			{"tree", treeAllgather, treeAllgatherCost, 0},
			{"leaders", leaderAllgather, leaderAllgatherCost, layers | evenHosts | rankRanges | oneRadix},
		},
		Alltoall: {
			{"direct", directAlltoall, directAlltoallCost, oneRadix},
			{"bruck", bruckAlltoall, bruckCost, 0},
		},
		Gather:    {{"tree", treeGather, treeGatherCost, 0}},
		Scatter:   {{"tree", treeScatter, treeScatterCost, 0}},
		Scan:      {{"doubling", doublingScan, nil, oneRadix}},
		Exscan:    {{"doubling", doublingScan, nil, oneRadix}},
		Alltoallv: {{"direct", directAlltoall, nil, oneRadix}},
		Sparse:    {{"edges", nil, nil, oneRadix}},
		Bridged:   {{"leaders", nil, nil, oneRadix}},
		Gatherv:   {{"star", treeGather, nil, oneRadix}},
		Scatterv:  {{"star", treeScatter, nil, oneRadix}},
	}
	table[Allgatherv] = table[Allgather][:2]
	table[ReduceScatterv] = table[ReduceScatter]
}

// alone is every collective on one rank.
var alone = Algorithm{Name: "alone", build: func(j job) {
	if j.Kind != Exscan {
		j.phase(j.Kind, 0)
	}
}}

// Choice is an algorithm and how many ranks meet in one of its rounds.
type Choice struct {
	Algorithm *Algorithm
	Radix     int
}

// Choose picks the cheapest way to solve a problem. It looks only at what all
// ranks must agree on, so they pick alike.
func Choose(t *Topology, p *Problem) Choice {
	if t.all.size == 1 {
		return Choice{&alone, 2}
	}
	if first := &table[p.Kind][0]; first.cost == nil {
		return Choice{first, t.all.size}
	}
	c, _ := cheapest(p.Kind, t.load(p))
	return c
}

// Choices lists every way to solve a problem, so that tests can force each.
func Choices(t *Topology, p *Problem) (all []Choice) {
	if t.all.size == 1 {
		return []Choice{Choose(t, p)}
	}
	t.load(p).each(p.Kind, func(c Choice) { all = append(all, c) })
	return all
}

func (t *Topology) load(p *Problem) load {
	count := p.Count
	if p.Kind == Allgatherv || p.Kind == ReduceScatterv {
		count = 0
		for _, counts := range [][]int{p.DstCounts, p.SrcCounts} {
			for _, n := range counts {
				count += n
			}
		}
		count /= t.all.size
	}
	return load{top: t, link: &t.flat, size: t.all.size, bytes: int64(count * p.ElemSize), ordered: p.Ordered}
}

func cheapest(kind Kind, l load) (best Choice, least int64) {
	least = math.MaxInt64
	l.each(kind, func(c Choice) {
		if cost := c.Algorithm.cost(l, c.Radix); cost < least {
			best, least = c, cost
		}
	})
	return best, least
}

// widestRound is the most ranks that meet in one round where there is a choice.
// Each peer costs a rank two queues or a socket, which no cost in time shows.
const widestRound = 64

func (l load) each(kind Kind, visit func(Choice)) {
	offers := oneRadix
	if !l.ordered {
		offers |= commutative
	}
	if t := l.top; t != nil && t.layered() {
		offers |= layers
		if t.even {
			offers |= evenHosts
		}
		if t.consecutive {
			offers |= rankRanges
		}
	}
	for i := range table[kind] {
		a := &table[kind][i]
		if a.needs&^offers != 0 {
			continue
		}
		if l.size <= widestRound || a.needs&oneRadix != 0 {
			visit(Choice{a, l.size})
		}
		for radix := 2; radix < l.size && radix <= 32 && a.needs&oneRadix == 0; radix *= 2 {
			visit(Choice{a, radix})
			if l.size > widestRound && radix*radix >= l.size {
				break // a wider one has as many rounds, and more peers
			}
		}
	}
}
