package schedule

// job is a collective among a team, on given spans. Algorithms take it by value
// and compose by changing its fields. Each leaves no transfer open.
type job struct {
	s   *Schedule
	top *Topology
	team
	Shape
	radix    int
	dst, src Span
	cut      cuts // of whichever buffer has a block per rank
	srcCut   cuts // of the source, where both have
}

// place finds the spans and blocks of a whole call.
func (j *job) place(p *Problem) {
	j.cut = evenCuts(j.size, p.Count*j.size)
	j.srcCut = j.cut
	own := p.Count
	switch {
	case p.Kind == Alltoallv:
		j.cut = countedCuts(&j.s.dstOffsets, p.DstCounts)
		j.srcCut = countedCuts(&j.s.srcOffsets, p.SrcCounts)
	case p.DstCounts != nil:
		j.cut = countedCuts(&j.s.dstOffsets, p.DstCounts)
		own = p.DstCounts[j.me]
	case p.SrcCounts != nil:
		j.cut = countedCuts(&j.s.srcOffsets, p.SrcCounts)
		own = p.SrcCounts[j.me]
	}
	j.dst, j.src = Span{Dst, 0, own}, Span{Src, 0, own}
	inPlace := j.Alias == InPlace
	switch p.Kind {
	case Alltoall, Alltoallv:
		j.dst.Len, j.src.Len = j.cut.total, j.srcCut.total
		inPlace = false
	case Sparse:
		inPlace = false
	case Allgather, Allgatherv, Gather, Gatherv:
		j.dst.Len = j.cut.total
		if inPlace {
			j.src = j.cut.over(j.dst).block(j.me)
		}
	case ReduceScatter, ReduceScatterv, Scatter, Scatterv:
		j.src.Len = j.cut.total
		if inPlace {
			j.dst = j.cut.over(j.src).block(j.me)
		}
	default:
		if inPlace {
			j.src = j.dst
		}
	}
	if j.Alias != Apart && !inPlace {
		kept := j.s.scratch(j.src.Len)
		j.s.copy(kept, j.src)
		j.src = kept
	}
}

// among moves the job to another team.
func (j job) among(t team, root int) job {
	j.team, j.Root = t, root
	return j
}

// on moves the job to other spans.
func (j job) on(dst, src Span) job {
	j.dst, j.src = dst, src
	return j
}

func (j *job) send(to int, from Span)       { j.s.add(Send, j.rank(to), Span{}, from) }
func (j *job) recv(from int, to Span)       { j.s.add(Recv, j.rank(from), to, Span{}) }
func (j *job) fold(from int, to, left Span) { j.s.add(RecvRight, j.rank(from), to, left) }

// wrap brings a position within one lap of the team back into it.
func (j *job) wrap(i int) int {
	if i < 0 {
		return i + j.size
	}
	if i >= j.size {
		return i - j.size
	}
	return i
}
