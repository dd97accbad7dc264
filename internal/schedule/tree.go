package schedule

import "iter"

// tree is this rank's place in a k-nomial tree. Counted from the root, a rank
// and its descendants are consecutive. A radix of the team's size is a star.
type tree struct {
	j      *job
	at     int // this rank, counted from the root
	reach  int // children are nearer than this
	parent int
}

func (j *job) tree() tree {
	t := tree{j: j, at: j.wrap(j.me - j.Root), reach: 1}
	for t.reach < j.size && t.at%(t.reach*j.radix) == 0 {
		t.reach *= j.radix
	}
	t.parent = j.wrap(j.me - t.at%(t.reach*j.radix))
	return t
}

// weight counts this rank and its descendants.
func (t tree) weight() int { return min(t.reach, t.j.size-t.at) }

// upward yields each child and its weight, nearest first.
func (t tree) upward() iter.Seq2[int, int] {
	return func(yield func(child, weight int) bool) {
		for step := 1; step < t.reach; step *= t.j.radix {
			if !t.level(step, yield) {
				return
			}
		}
	}
}

// downward yields each child and its weight, deepest subtrees first.
func (t tree) downward() iter.Seq2[int, int] {
	return func(yield func(child, weight int) bool) {
		for step := t.reach / t.j.radix; step > 0; step /= t.j.radix {
			if !t.level(step, yield) {
				return
			}
		}
	}
}

func (t tree) level(step int, yield func(child, weight int) bool) bool {
	for d := step; d < step*t.j.radix && t.at+d < t.j.size; d += step {
		if !yield(t.j.wrap(t.j.me+d), min(step, t.j.size-t.at-d)) {
			return false
		}
	}
	return true
}

// treeBcast passes dst down the tree: log p rounds of radix-1 whole messages.
func treeBcast(j job) {
	t := j.tree()
	if t.at > 0 {
		j.recv(t.parent, j.dst)
		j.s.wait()
	}
	first := len(j.s.Steps)
	for child := range t.downward() {
		j.send(child, j.dst)
	}
	j.fanOut(first)
	j.s.wait()
}

// fanOut marks the sends from some step on, if they are too many for this rank to copy itself.
func (j *job) fanOut(first int) {
	if sends := j.s.Steps[first:]; j.link.fans(len(sends)) {
		for i := range sends {
			sends[i].Fanned = true
		}
	}
}

// treeReduce combines up the tree, at the cost of treeBcast. It keeps rank
// order when rooted at 0, so an ordered operator goes there first.
func treeReduce(j job) {
	target := j.Root
	if j.Ordered {
		j.Root = 0
	}
	t, sum := j.tree(), j.src
	acc := j.dst
	if j.me != target && t.weight() > 1 {
		acc = j.s.scratch(j.src.Len)
	}
	for child := range t.upward() {
		j.fold(child, acc, sum)
		j.s.wait()
		sum = acc
	}
	switch {
	case t.at > 0:
		j.send(t.parent, sum)
	case j.me == target:
		j.s.copy(j.dst, sum)
	default:
		j.send(target, sum)
	}
	j.s.wait()
	if j.me == target && t.at > 0 {
		j.recv(0, j.dst)
		j.s.wait()
	}
}

// treeAllreduce reduces to rank 0 and broadcasts. It sends the fewest messages
// in all, which counts when ranks outnumber cores.
func treeAllreduce(j job) {
	j.Root = 0
	treeReduce(j)
	treeBcast(j)
}

// treeGather collects blocks at the root: log p rounds, in which the root takes
// in each block once. Only a star works with counts that only the root knows.
func treeGather(j job) {
	t := j.tree()
	if t.at > 0 && t.weight() == 1 {
		j.send(t.parent, j.src)
		j.s.wait()
		return
	}
	held := j.cut.over(j.dst)
	if t.at > 0 {
		held = j.scratchBlocks(j.me, t.weight())
	}
	for child, weight := range t.upward() {
		j.recvBlocks(child, held, child, weight)
	}
	j.s.copy(held.block(j.me), j.src)
	j.s.wait()
	if t.at > 0 {
		j.sendBlocks(t.parent, held, j.me, t.weight())
		j.s.wait()
	}
}

// treeScatter is treeGather run backwards.
func treeScatter(j job) {
	t := j.tree()
	if t.at > 0 && t.weight() == 1 {
		j.recv(t.parent, j.dst)
		j.s.wait()
		return
	}
	held := j.cut.over(j.src)
	if t.at > 0 {
		held = j.scratchBlocks(j.me, t.weight())
		j.recvBlocks(t.parent, held, j.me, t.weight())
		j.s.wait()
	}
	first := len(j.s.Steps)
	for child, weight := range t.downward() {
		j.sendBlocks(child, held, child, weight)
	}
	j.fanOut(first)
	j.s.copy(j.dst, held.block(j.me))
	j.s.wait()
}

// treeAllgather gathers at rank 0 and broadcasts, for the same reason as
// treeAllreduce.
func treeAllgather(j job) {
	j.Root = 0
	treeGather(j)
	treeBcast(j)
}

// orderedReduceScatter reduces to rank 0 and scatters, for any operator.
func orderedReduceScatter(j job) {
	j.Root = 0
	var whole Span
	if j.me == 0 {
		whole = j.s.scratch(j.src.Len)
	}
	treeReduce(j.on(whole, j.src))
	treeScatter(j.on(j.dst, whole))
}
