package launcher

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/internal/jobenv"
)

// A pool is a list of hosts, and the programs whose ranks fill its slots.
type pool struct {
	members  []member
	programs []int   // indices, in the job's order
	ranks    []int   // of each of them; zero takes the slots that the others leave
	byNode   bool    // deal the ranks to the hosts in turn
	fixed    []*node // by rank, from a rank file
}

// A member is a node's entry in a pool.
type member struct {
	*node
	slots    int // zero is one for each GPU, or else one
	maxSlots int
	perCore  bool // with no slots and no GPU, one for each core
}

// capacity is how many ranks a member takes before any is oversubscribed.
func (p *pool) capacity(m member) int {
	if m.slots > 0 {
		return m.slots
	}
	n := 1
	if gpus := m.inventory.GPUs; gpus != nil && len(gpus[p.programs[0]]) > 0 {
		n = len(gpus[p.programs[0]])
	} else if m.perCore {
		n = m.inventory.Host.Cores()
	}
	return min(n, cmp.Or(m.maxSlots, n))
}

// asked returns the ranks that the programs have asked for, and whether one wants all the rest.
func (p *pool) asked() (total int, fill bool) {
	for _, n := range p.ranks {
		total += n
	}
	return total, slices.Contains(p.ranks, 0)
}

// needed returns the nodes that get ranks. It does not depend on how many GPUs
// they have, so it can be known before any of them is contacted.
func (p *pool) needed() (nodes []*node, err error) {
	total, fill := p.asked()
	if !fill {
		return p.sequence(total)
	}
	for _, m := range p.members {
		nodes = append(nodes, m.node)
	}
	return append(nodes, p.fixed...), nil
}

// place returns the node of each rank of each of the pool's programs.
func (p *pool) place() (byProgram [][]*node, err error) {
	asked, fill := p.asked()
	total := asked
	if fill {
		total = len(p.fixed)
		for _, m := range p.members {
			total += p.capacity(m)
		}
		if total <= asked {
			return nil, fmt.Errorf("the other programs take all %d slots; give each program its number of ranks", total)
		}
	}
	all, err := p.sequence(total)
	if err != nil {
		return nil, err
	}
	for _, n := range p.ranks {
		n = cmp.Or(n, total-asked)
		byProgram = append(byProgram, all[:n])
		all = all[n:]
	}
	return byProgram, nil
}

// sequence returns the node of each of the pool's ranks.
func (p *pool) sequence(total int) (nodes []*node, err error) {
	if total > jobenv.MaxSize {
		return nil, fmt.Errorf("%d ranks or slots are more than the %d that a job may have", total, jobenv.MaxSize)
	}
	if p.fixed != nil {
		if total > len(p.fixed) {
			return nil, fmt.Errorf("the rank file places %d ranks, not %d", len(p.fixed), total)
		}
		return p.fixed[:total], nil
	}
	counts, err := p.counts(total)
	if err != nil {
		return nil, err
	}
	if p.byNode {
		for _, i := range deal(make([]int, len(counts)), total, func(i int) int { return counts[i] }) {
			nodes = append(nodes, p.members[i].node)
		}
		return nodes, nil
	}
	for i, m := range p.members {
		nodes = append(nodes, slices.Repeat([]*node{m.node}, counts[i])...)
	}
	return nodes, nil
}

// counts fills the given slots in order, then deals ranks to the hosts in turn
// until each GPU has one, and then deals the rest.
func (p *pool) counts(total int) ([]int, error) {
	counts, left := make([]int, len(p.members)), total
	if !p.byNode {
		for i, m := range p.members {
			counts[i] = min(max(1, m.slots), left)
			left -= counts[i]
		}
	}
	left -= len(deal(counts, left, func(i int) int { return p.capacity(p.members[i]) }))
	left -= len(deal(counts, left, func(i int) int { return cmp.Or(p.members[i].maxSlots, total) }))
	if left > 0 {
		return nil, fmt.Errorf("%d ranks do not fit: max_slots or the count per host allows %d", total, total-left)
	}
	return counts, nil
}

// deal adds up to n to the counts, one to each in turn until it reaches its limit.
// It returns the index of each addition.
func deal(counts []int, n int, limit func(i int) int) (order []int) {
	open := make([]int, len(counts))
	for i := range open {
		open[i] = i
	}
	for len(order) < n && len(open) > 0 {
		open = slices.DeleteFunc(open, func(i int) bool { return counts[i] >= limit(i) })
		for _, i := range open[:min(n-len(order), len(open))] {
			counts[i]++
			order = append(order, i)
		}
	}
	return order
}
