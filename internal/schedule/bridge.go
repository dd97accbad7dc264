package schedule

// Bridge is a collective between two groups, as on MPI's intercommunicators. Each group gets what comes
// from the other. Where there is a root, the rest of its group takes no part.
type Bridge struct {
	// Kind is Bcast, Reduce, Allreduce or ReduceScatterv. The problem's Count is the length of the
	// whole, and its SrcCounts are for this rank's own group.
	Kind Kind
	// Split is how many ranks the first group has. The second has the later ones.
	Split int
}

// bridged runs a plain collective within each group, and one message crosses in each direction. A
// broadcast instead counts its root among the other group. The buffers are apart.
func bridged(j job, b Bridge, counts []int) {
	me, first, end, otherLeader := j.me, 0, b.Split, b.Split
	inSecond := me >= b.Split
	if b.Kind == Bcast {
		inSecond = j.Root < b.Split
	}
	if inSecond {
		first, end, otherLeader = b.Split, j.size, 0
	}
	j.dst, j.src = Span{Dst, 0, j.Count}, Span{Src, 0, j.Count}
	if b.Kind == Bcast {
		j.group(first, end, j.Root).phase(Bcast, j.bytes())
		return
	}
	if b.Kind == Reduce && me == j.Root {
		j.recv(otherLeader, j.dst)
		return
	}
	own := j.group(first, end, -1)
	var sum Span
	if me == first {
		sum = j.s.scratch(j.Count)
	}
	own.on(sum, j.src).phase(Reduce, j.bytes())
	if b.Kind == Reduce {
		if me == first {
			j.send(j.Root, sum)
		}
		return
	}
	theirs := j.dst
	if me == first {
		if b.Kind == ReduceScatterv {
			theirs = j.s.scratch(j.Count)
		}
		j.send(otherLeader, sum)
		j.recv(otherLeader, theirs)
		j.s.wait()
	}
	if b.Kind == Allreduce {
		own.phase(Bcast, j.bytes())
		return
	}
	own.cut, own.radix = countedCuts(&j.s.srcOffsets, counts), max(own.size, 2)
	treeScatter(own.on(j.dst.part(0, counts[own.me]), theirs))
}

// group moves the job to a range of ranks. Its root is a rank from outside, if that is not negative, and
// else the first.
func (j job) group(first, end, outsider int) job {
	t := team{ranks: j.s.across[:0], link: j.link}
	if outsider >= 0 {
		t.ranks = append(t.ranks, outsider)
	}
	for rank := first; rank < end; rank++ {
		if rank == j.me {
			t.me = len(t.ranks)
		}
		t.ranks = append(t.ranks, rank)
	}
	j.s.across, t.size = t.ranks, len(t.ranks)
	return j.among(t, 0)
}
