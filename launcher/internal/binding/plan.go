package binding

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/internal/machine"
)

// Policy says how to bind the ranks that no rank file has pinned.
type Policy struct {
	BindTo  string // one of the Levels, or empty for no binding
	Spread  string // "numa" or "socket", over which the ranks are dealt in turn; or empty
	PerRank int    // cores or hardware threads that each rank has to itself; zero is one, shared if need be
}

// Request is one rank's claim on its host.
type Request struct {
	Rank   int
	GPUs   []GPU    // those that it sees
	Device *int     // its choice among them, from a rank file
	Cores  CoreList // from a rank file
}

// Slot is what one rank gets of its host.
type Slot struct {
	CPUs    []int // nil when it is not bound
	NUMA    int   // the node that holds all its CPUs, and so its memory; or NoNode
	Threads int   // how many it can keep busy, at least 1
	Device  int   // its GPU's place among those that it sees
	GPU     GPU   // with no name if it sees none
}

// Plan shares out a host among its ranks. It returns their slots in the same order.
func Plan(host Host, policy Policy, requests []Request) ([]Slot, error) {
	slots := make([]Slot, len(requests))
	if err := dealGPUs(slots, requests); err != nil {
		return nil, err
	}
	p := planner{host: host, policy: policy, users: map[int]int{}}
	bound := make([][]CPU, len(requests))
	for i, r := range requests { // pinned ranks first, so that the others avoid their cores
		var err error
		if bound[i], err = r.Cores.resolve(host.CPUs); err != nil {
			return nil, fmt.Errorf("rank %d: %w", r.Rank, err)
		}
		p.take(bound[i])
	}
	for i := range requests {
		if bound[i] != nil || policy.BindTo == "" {
			continue
		}
		bound[i] = p.choose(p.region(i, slots[i].GPU))
		if bound[i] == nil {
			return nil, fmt.Errorf("%d ranks with %d each need more than the %d %ss that the job may use",
				len(requests), policy.PerRank, len(domains(host.CPUs, policy.BindTo)), policy.BindTo)
		}
	}
	fillCPUs(slots, bound, host)
	return slots, nil
}

// dealGPUs gives each rank the first of its GPUs that has the fewest ranks so far.
func dealGPUs(slots []Slot, requests []Request) error {
	users := map[string]int{}
	give := func(i, device int) {
		slots[i].Device, slots[i].GPU = device, requests[i].GPUs[device]
		users[slots[i].GPU.Name]++
	}
	for i, r := range requests {
		slots[i].GPU.NUMA = NoNode
		if r.Device == nil {
			continue
		}
		if *r.Device < 0 || *r.Device >= len(r.GPUs) {
			return fmt.Errorf("rank %d is to use GPU %d, but sees %d GPUs", r.Rank, *r.Device, len(r.GPUs))
		}
		give(i, *r.Device)
	}
	for i, r := range requests {
		if r.Device == nil && len(r.GPUs) > 0 {
			give(i, slices.Index(r.GPUs, slices.MinFunc(r.GPUs, func(a, b GPU) int { return users[a.Name] - users[b.Name] })))
		}
	}
	return nil
}

type planner struct {
	host   Host
	policy Policy
	users  map[int]int // ranks bound to each CPU
}

func (p *planner) take(cpus []CPU) {
	for _, cpu := range cpus {
		p.users[cpu.ID]++
	}
}

// region returns the CPUs that the host's i-th rank prefers: those of its GPU's
// NUMA node, or else those that the policy deals it.
func (p *planner) region(i int, gpu GPU) []CPU {
	near := slices.DeleteFunc(slices.Clone(p.host.CPUs), func(cpu CPU) bool { return cpu.NUMA != gpu.NUMA })
	switch {
	case gpu.NUMA != NoNode && len(near) > 0:
		return near
	case p.policy.Spread != "":
		all := domains(p.host.CPUs, p.policy.Spread)
		return all[i%len(all)]
	}
	return p.host.CPUs
}

// choose binds a rank to the least used domains, in its region if it can. It
// returns nil if the rank must have cores to itself and none is left.
func (p *planner) choose(region []CPU) (cpus []CPU) {
	distance := map[int]int{}
	for _, cpu := range region {
		distance[cpu.ID] = -1
	}
	all := domains(p.host.CPUs, p.policy.BindTo)
	for range max(1, p.policy.PerRank) {
		best := slices.MinFunc(all, func(a, b []CPU) int {
			byUse, byDistance := p.users[a[0].ID]-p.users[b[0].ID], nearest(a, distance)-nearest(b, distance)
			if p.policy.BindTo == "numa" || p.policy.BindTo == "socket" { // ranks share these anyway
				return cmp.Or(byDistance, byUse)
			}
			return cmp.Or(byUse, byDistance) // a distant core beats half of a near one
		})
		if p.policy.PerRank > 0 && p.users[best[0].ID] > 0 {
			return nil
		}
		p.take(best)
		cpus = append(cpus, best...)
	}
	return cpus
}

func nearest(domain []CPU, distance map[int]int) (least int) {
	for _, cpu := range domain {
		least = min(least, distance[cpu.ID])
	}
	return least
}

// fillCPUs records each rank's binding, and its share of the processor time.
func fillCPUs(slots []Slot, bound [][]CPU, host Host) {
	shares := slices.Repeat([]machine.Machine{{CPUs: ids(host.CPUs), Quota: host.Quota}}, len(slots))
	for i, cpus := range bound {
		slots[i].NUMA = NoNode
		if cpus == nil {
			continue
		}
		slots[i].CPUs = ids(cpus)
		shares[i].CPUs = slots[i].CPUs
		if len(domains(cpus, "numa")) == 1 {
			slots[i].NUMA = cpus[0].NUMA
		}
	}
	threads, _ := machine.Share(shares)
	for i := range slots {
		slots[i].Threads = threads[i]
	}
}

func ids(cpus []CPU) (all []int) {
	for _, cpu := range cpus {
		all = append(all, cpu.ID)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Cores returns how many ranks the host can keep busy, at least 1.
func (h Host) Cores() int { return machine.Machine{CPUs: ids(h.CPUs), Quota: h.Quota}.Cores() }
