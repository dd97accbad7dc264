package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/launcher/internal/agent"
	"github.com/rankwire/rankwire/launcher/internal/binding"
)

// A layout decides where the ranks run, in three steps. newLayout finds the nodes.
// Once they have their inventories, place puts the ranks on them, and bind shares
// out each node among its ranks.
type layout struct {
	cluster     *cluster
	mapping     mapping
	programs    []Program
	assignments []Assignment
	pools       []*pool
	nodes       []*node // those that get ranks

	ranks []placedRank // nil until they are placed
}

type placedRank struct {
	node    *node
	program int
	slot    binding.Slot
}

func newLayout(ctx context.Context, cfg *Config) (l *layout, err error) {
	l = &layout{assignments: cfg.Assignments}
	if l.programs, err = cfg.programs(); err != nil {
		return nil, usage(err)
	}
	if l.mapping, err = newMapping(cfg); err != nil {
		return nil, usage(err)
	}
	if l.cluster, err = newCluster(ctx, cfg.Srun); err != nil {
		return nil, err
	}
	return l, usage(l.findNodes())
}

func (l *layout) findNodes() error {
	for i := range l.programs {
		if err := l.addToPool(i); err != nil {
			return err
		}
	}
	if len(l.assignments) > 0 {
		if err := l.assign(); err != nil {
			return err
		}
	}
	seen := map[*node]bool{}
	for _, p := range l.pools {
		nodes, err := p.needed()
		if err != nil {
			return err
		}
		for _, n := range nodes {
			if !seen[n] {
				seen[n] = true
				l.nodes = append(l.nodes, n)
			}
		}
	}
	return nil
}

// addToPool puts a program in the first one's pool, unless it names hosts of its own.
func (l *layout) addToPool(index int) error {
	program := l.programs[index]
	if index > 0 && program.Hosts == nil && program.PerHost == 0 {
		p := l.pools[0]
		if program.Ranks == 0 && slices.Contains(p.ranks, 0) {
			return errors.New("two programs share their hosts, and neither has a number of ranks")
		}
		p.programs, p.ranks = append(p.programs, index), append(p.ranks, program.Ranks)
		return nil
	}
	if program.Hosts == nil {
		program.Hosts = l.programs[0].Hosts
	}
	members, err := l.cluster.members(program.Hosts)
	if perHost := cmp.Or(program.PerHost, l.mapping.perHost); perHost > 0 {
		for i, m := range members {
			members[i].slots = min(perHost, cmp.Or(m.maxSlots, perHost))
			members[i].maxSlots = members[i].slots
		}
	}
	l.pools = append(l.pools, &pool{members: members, programs: []int{index}, ranks: []int{program.Ranks}, byNode: l.mapping.byNode})
	return err
}

// assign replaces the hosts' slots with the rank file's assignments.
func (l *layout) assign() error {
	p := l.pools[0]
	if len(l.pools) > 1 || l.programs[0].PerHost+l.mapping.perHost > 0 || p.byNode {
		return errors.New("a rank file places every rank; it cannot go with a count per host, map-by node, or hosts for a later program")
	}
	for rank, a := range l.assignments {
		if index, relative := a.hostIndex(); relative {
			if index >= len(p.members) {
				return fmt.Errorf("rank %d is to run on %s, but the job has %d hosts", rank, a.Host, len(p.members))
			}
			p.fixed = append(p.fixed, p.members[index].node)
			continue
		}
		named, err := l.cluster.members([]Host{{Name: a.Host}})
		if err != nil {
			return fmt.Errorf("rank %d: %w", rank, err)
		}
		p.fixed = append(p.fixed, named[0].node)
	}
	p.members = nil
	return nil
}

// survey returns what the layout needs to know of a node.
func (l *layout) survey(cfg *Config, n *node) agent.Survey {
	s := agent.Survey{Topology: l.mapping.policy.BindTo != "" || len(l.assignments) > 0 || cfg.ReportBindings, Network: cfg.Network}
	s.PortMin, s.PortMax, _ = jobenv.PortRange(cfg.Options) // checked with the other options
	for _, p := range l.programs {
		s.Envs = append(s.Envs, slices.Concat(forwardedEnv(n), p.Env))
	}
	return s
}

func (l *layout) place() error {
	byProgram := make([][]*node, len(l.programs))
	for _, p := range l.pools {
		placed, err := p.place()
		if err != nil {
			return usage(err)
		}
		for i, nodes := range placed {
			byProgram[p.programs[i]] = nodes
		}
	}
	for program, nodes := range byProgram {
		for _, n := range nodes {
			n.ranks = append(n.ranks, len(l.ranks))
			l.ranks = append(l.ranks, placedRank{node: n, program: program})
		}
	}
	if len(l.ranks) > jobenv.MaxSize {
		return usagef("%d ranks are more than the %d that a job may have", len(l.ranks), jobenv.MaxSize)
	}
	slices.SortFunc(l.nodes, func(a, b *node) int { return a.ranks[0] - b.ranks[0] })
	return nil
}

func (l *layout) bind(n *node) (err error) {
	requests := make([]binding.Request, len(n.ranks))
	for i, rank := range n.ranks {
		requests[i] = binding.Request{Rank: rank, GPUs: n.inventory.GPUs[l.ranks[rank].program]}
		if len(l.assignments) > 0 {
			requests[i].Device = l.assignments[rank].GPU
			if requests[i].Cores, err = binding.ParseCoreList(l.assignments[rank].Cores); err != nil {
				return usagef("rank %d: %w", rank, err)
			}
		}
	}
	slots, err := binding.Plan(n.inventory.Host, l.mapping.policy, requests)
	if err != nil {
		return usagef("host %s: %w", n.name, err)
	}
	for i, rank := range n.ranks {
		l.ranks[rank].slot = slots[i]
	}
	return nil
}

// programsOn returns the indices of the programs that have ranks on a node.
func (l *layout) programsOn(n *node) (programs []int) {
	for _, rank := range n.ranks {
		programs = append(programs, l.ranks[rank].program)
	}
	return slices.Compact(programs)
}

// describe says in a line where a rank runs.
func (l *layout) describe(rank int) string {
	r := l.ranks[rank]
	parts := []string{"not bound"}
	if r.slot.CPUs != nil {
		parts[0] = "CPUs " + cpuList(r.slot.CPUs)
	}
	if r.slot.NUMA != binding.NoNode {
		parts = append(parts, fmt.Sprint("memory on NUMA node ", r.slot.NUMA))
	}
	if gpu := r.slot.GPU; gpu.NUMA != binding.NoNode {
		parts = append(parts, fmt.Sprintf("GPU %s on NUMA node %d", gpu.Name, gpu.NUMA))
	} else if gpu.Name != "" {
		parts = append(parts, "GPU "+gpu.Name)
	}
	return fmt.Sprintf("rank %d on %s: %s", rank, r.node.name, strings.Join(parts, "; "))
}
