package schedule

// In a circulant algorithm every rank talks to the ranks at the same distances
// around a circle: the multiples of 1, then of the radix, and so on. That takes
// log p rounds for any p, and one round at a radix of p.

// dissemination is a barrier of radix-1 empty messages a round.
func dissemination(j job) {
	for step := 1; step < j.size; step *= j.radix {
		end := min(step*j.radix, j.size)
		for d := step; d < end; d += step {
			j.send(j.wrap(j.me+d), Span{})
		}
		for d := step; d < end; d += step {
			j.recv(j.wrap(j.me-d), Span{})
		}
		j.s.wait()
	}
}

// circulantAllgather moves each block to each rank once.
func circulantAllgather(j job) { spread(j, -1) }

// spread is an allgather that sends nothing to the rank that has everything.
func spread(j job, full int) {
	all := j.cut.over(j.dst)
	for step := 1; step < j.size; step *= j.radix {
		end := min(step*j.radix, j.size)
		for d := step; d < end; d += step {
			switch to := j.wrap(j.me - d); {
			case to == full:
			case step == 1:
				j.send(to, j.src)
			default:
				j.sendBlocks(to, all, j.me, min(step, j.size-d))
			}
		}
		if step == 1 {
			j.s.copy(all.block(j.me), j.src)
		}
		for d := step; d < end && j.me != full; d += step {
			from := j.wrap(j.me + d)
			j.recvBlocks(from, all, from, min(step, j.size-d))
		}
		j.s.wait()
	}
}

// circulantReduceScatter is circulantAllgather run backwards. It needs a
// commutative operator, and scratch for a radix-th of the source or more.
func circulantReduceScatter(j job) {
	partial := blocks{&j.cut, j.dst, j.me}
	if j.radix < j.size {
		partial = j.scratchBlocks(j.me, j.topStep())
	}
	condense(j, partial)
	j.s.copy(j.dst, partial.block(j.me))
}

// topStep is the distance of the last round.
func (j *job) topStep() int {
	step := 1
	for step*j.radix < j.size {
		step *= j.radix
	}
	return step
}

// condense leaves this rank's block of the reduced source in partial, which
// must have room for topStep blocks from that one on.
func condense(j job, partial blocks) {
	have := j.cut.over(j.src)
	for step := j.topStep(); step > 0; step /= j.radix {
		end := min(step*j.radix, j.size)
		for d := step; d < end; d += step {
			to := j.wrap(j.me + d)
			j.sendBlocks(to, have, to, min(step, j.size-d))
		}
		if met := j.size - step; met < step { // blocks that nothing arrives for yet
			for i, n := range j.cut.runs(j.wrap(j.me+met), step-met) {
				j.s.copy(partial.run(i, n), have.run(i, n))
			}
		}
		for d := step; d < end; d += step {
			for i, n := range j.cut.runs(j.me, min(step, j.size-d)) {
				j.fold(j.wrap(j.me-d), partial.run(i, n), have.run(i, n))
			}
			j.s.waitRecvs()
			have = partial
		}
		j.s.wait()
	}
}

// segmentBytes is how much of a large allreduce a rank that shares memory
// reduces at a time, so that its peers find the result still in a cache.
const segmentBytes = 512 << 10

// splitAllreduce is a reduce-scatter and an allgather: each rank moves twice
// the buffer whatever p is. It needs a commutative operator.
func splitAllreduce(j job) {
	dst, src := j.dst, j.src
	segment := max(src.Len, 1)
	if j.link.Shared && !j.link.Crowded {
		segment = max(segmentBytes/j.ElemSize, 1) * j.size
	}
	for at := 0; at == 0 || at < src.Len; at += segment {
		n := min(segment, src.Len-at)
		j.dst, j.src, j.cut = dst.part(at, n), src.part(at, n), evenCuts(j.size, n)
		all := j.cut.over(j.dst)
		condense(j, all)
		circulantAllgather(j.on(j.dst, all.block(j.me)))
	}
}

// splitReduce is a reduce-scatter and a gather, at the cost of splitAllreduce.
func splitReduce(j job) {
	j.cut = evenCuts(j.size, j.src.Len)
	partial := j.cut.over(j.dst)
	if j.me != j.Root {
		partial = j.scratchBlocks(j.me, j.topStep())
	}
	condense(j, partial)
	treeGather(j.on(j.dst, partial.block(j.me)))
}

// splitBcast is a scatter and an allgather, at the cost of splitAllreduce.
func splitBcast(j job) {
	j.cut = evenCuts(j.size, j.dst.Len)
	own := j.cut.over(j.dst).block(j.me)
	treeScatter(j.on(own, j.dst))
	spread(j.on(j.dst, own), j.Root)
}
