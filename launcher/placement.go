package launcher

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/internal/machine"
	"github.com/rankwire/rankwire/launcher/internal/procs"
)

// Placement is where one rank runs. What it gets of its host is known in
// advance only on this one.
type Placement struct {
	Rank int    `json:"rank"`
	Host string `json:"host"`

	GOMAXPROCS string `json:"-"`
	CPUs       []int  `json:"-"` // nil when it is not bound
	GPU        string `json:"-"` // its entry in CUDA_VISIBLE_DEVICES
}

// Plan returns where [Run] would put each rank. It starts nothing and looks up no name.
func Plan(cfg Config) ([]Placement, error) {
	if err := cfg.normalize(); err != nil {
		return nil, usage(err)
	}
	here, gpus := machine.Probe(), machine.GPUs(cfg.Env...)
	nodes, err := place(cfg, func() int { return defaultSize(here, gpus) })
	var plan []Placement
	for _, n := range nodes {
		slots := make([]procs.Slot, len(n.ranks))
		if n.local {
			spec := procs.Spec{Ranks: n.ranks, Env: cfg.Env, BindTo: cfg.BindTo}
			slots = procs.Plan(spec, []string{"GOMAXPROCS=" + os.Getenv("GOMAXPROCS")}, here, gpus)
		}
		for i, rank := range n.ranks {
			plan = append(plan, Placement{Rank: rank, Host: n.Name, GOMAXPROCS: slots[i].Procs, CPUs: slots[i].CPUs, GPU: slots[i].GPU})
		}
	}
	return plan, usage(err)
}

func defaultSize(here machine.Machine, gpus []string) int { return cmp.Or(len(gpus), here.Cores()) }

// A node is a host with its ranks.
type node struct {
	Host
	ranks []int
	local bool
}

// place fills the hosts' slots in order, and deals any ranks left over to the
// hosts in turn. Each host's ranks are consecutive.
func place(cfg Config, defaultSize func() int) ([]node, error) {
	if cfg.Ranks < 0 || cfg.Ranks > jobenv.MaxSize || cfg.PerHost < 0 || cfg.PerHost > jobenv.MaxSize {
		return nil, fmt.Errorf("want 1 to %d ranks", jobenv.MaxSize)
	}
	self, _ := os.Hostname()
	self = cmp.Or(self, "localhost")
	var list hostList
	for _, h := range cfg.Hosts {
		h.Slots = cmp.Or(h.Slots, 1)
		if err := list.add(h); err != nil {
			return nil, fmt.Errorf("host %s: %w", h.Name, err)
		}
	}
	hosts := list.hosts
	if len(hosts) == 0 {
		hosts = []Host{{Name: self, Slots: cfg.Ranks}}
		if cfg.Ranks == 0 {
			hosts[0].Slots = defaultSize()
		}
	}
	slots := 0
	for i := range hosts {
		if h := &hosts[i]; cfg.PerHost > 0 {
			h.Slots = min(cfg.PerHost, cmp.Or(h.MaxSlots, cfg.PerHost))
			h.MaxSlots = h.Slots
		}
		slots += hosts[i].Slots
	}
	size := cmp.Or(cfg.Ranks, slots)
	if size > jobenv.MaxSize {
		return nil, fmt.Errorf("the hosts have %d slots, and a job at most %d ranks", size, jobenv.MaxSize)
	}
	counts, left := make([]int, len(hosts)), size
	var open []int // hosts that may take more
	for i, h := range hosts {
		counts[i], open = min(h.Slots, left), append(open, i)
		left -= counts[i]
	}
	for left > 0 {
		if open = slices.DeleteFunc(open, func(i int) bool { return counts[i] == hosts[i].MaxSlots }); len(open) == 0 {
			return nil, fmt.Errorf("%d ranks do not fit: max_slots or the count per host allows %d", size, size-left)
		}
		for _, i := range open[:min(left, len(open))] {
			counts[i]++
			left--
		}
	}
	var nodes []node
	for i, rank := 0, 0; rank < size; i++ {
		n := node{Host: hosts[i], local: hosts[i].is(self)}
		for range counts[i] {
			n.ranks, rank = append(n.ranks, rank), rank+1
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

// is reports whether h is the host named self, by its name alone.
func (h Host) is(self string) bool {
	short, _, _ := strings.Cut(self, ".")
	address, _ := netip.ParseAddr(h.Name)
	return h.User == "" && (address.IsLoopback() ||
		slices.ContainsFunc([]string{"localhost", self, short}, func(name string) bool { return strings.EqualFold(name, h.Name) }))
}
