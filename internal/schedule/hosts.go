package schedule

// The algorithms here work within each host and between hosts in turn, and give
// each phase to the cheapest plain algorithm for its team. Reductions need a
// commutative operator.

// phase runs one plain collective of a layered one.
func (j job) phase(kind Kind, bytes int) {
	if j.size == 1 {
		if kind != Barrier && kind != Bcast {
			j.s.copy(j.dst, j.src)
		}
		return
	}
	j.Kind = kind
	c, _ := cheapest(kind, load{link: j.link, size: j.size, bytes: int64(bytes), ordered: j.Ordered})
	j.radix = c.Radix
	c.Algorithm.build(j)
}

// leaders splits the job into its part on this host, rooted at the host's
// leader, and its part among the leaders. The root, if any, leads its host.
func (j job) leaders(root int) (near, far job, leads bool) {
	t := j.top
	near = j.among(t.local(), 0)
	far = j.among(t.across(&j.s.across, 0, root, &t.far), 0)
	if root >= 0 {
		far.Root = t.hostOf[root]
		if far.Root == far.me {
			near.Root = t.indexOf[root]
		}
	}
	return near, far, near.me == near.Root
}

func (j *job) bytes() int { return j.Count * j.ElemSize }

func leaderBcast(j job) {
	near, far, leads := j.leaders(j.Root)
	if leads {
		far.phase(Bcast, j.bytes())
	}
	near.phase(Bcast, j.bytes())
}

func leaderReduce(j job) {
	near, far, leads := j.leaders(j.Root)
	sum := j.dst
	if leads && j.me != j.Root {
		sum = j.s.scratch(j.Count)
	}
	near.on(sum, j.src).phase(Reduce, j.bytes())
	if leads {
		far.on(j.dst, sum).phase(Reduce, j.bytes())
	}
}

// leaderAllreduce is also the barrier, with no elements.
func leaderAllreduce(j job) {
	near, far, leads := j.leaders(-1)
	near.phase(Reduce, j.bytes())
	if leads {
		far.on(j.dst, j.dst).phase(j.Kind, j.bytes())
	}
	near.phase(Bcast, j.bytes())
}

// stripedAllreduce gives each rank of a host one part of the buffer to reduce with
// its counterparts on the other hosts. Hosts must have equally many ranks.
func stripedAllreduce(j job) {
	t := j.top
	near := j.among(t.local(), 0)
	near.cut = evenCuts(near.size, j.Count)
	own := near.cut.over(j.dst).block(near.me)
	near.on(own, j.src).phase(ReduceScatter, j.bytes()/near.size)
	j.among(t.across(&j.s.across, near.me, -1, &t.flat), 0).on(own, own).phase(Allreduce, j.bytes()/near.size)
	near.on(j.dst, own).phase(Allgather, j.bytes()/near.size)
}

// leaderAllgather needs hosts that have equal, consecutive ranges of ranks.
func leaderAllgather(j job) {
	near, far, leads := j.leaders(-1)
	far.cut = evenCuts(far.size, j.dst.Len)
	ours := far.cut.over(j.dst).block(far.me)
	near.cut = evenCuts(near.size, ours.Len)
	near.on(ours, j.src).phase(Gather, j.bytes())
	if leads {
		far.on(j.dst, ours).phase(Allgather, j.bytes()*near.size)
	}
	near.phase(Bcast, j.bytes()*j.size)
}
