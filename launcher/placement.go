package launcher

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/rankwire/rankwire/internal/rankset"
	"github.com/rankwire/rankwire/launcher/internal/agent"
	"github.com/rankwire/rankwire/launcher/internal/procs"
)

// Placement is where one rank runs. What it gets of its host is known in
// advance only on this one.
type Placement struct {
	Rank    int    `json:"rank"`
	Host    string `json:"host"`
	Program int    `json:"program,omitempty"` // 0 for [Config.Program], and from 1 for [Config.More]

	GOMAXPROCS string `json:"-"`
	CPUs       []int  `json:"-"` // nil when it is not bound
	GPU        string `json:"-"` // its entry in CUDA_VISIBLE_DEVICES

	// Assumed says that the host has no count of slots and is another machine, so
	// that Plan took it to have no GPU. [Run] gives it a slot for each GPU.
	Assumed bool `json:"-"`
}

// Plan returns where [Run] would put each rank. It starts no rank, contacts no
// host and looks up no name.
func Plan(cfg Config) ([]Placement, error) {
	if err := cfg.normalize(); err != nil {
		return nil, usage(err)
	}
	l, err := newLayout(context.Background(), &cfg)
	if err != nil {
		return nil, err
	}
	for _, n := range l.nodes {
		if n.here {
			n.inventory, _ = agent.Take(l.survey(&cfg, n)) // only reaching a server can fail
		}
	}
	if err := l.place(); err != nil {
		return nil, err
	}
	for _, n := range l.nodes {
		if !n.here {
			continue
		}
		if err := l.bind(n); err != nil {
			return nil, err
		}
	}
	assumed := map[*node]bool{}
	for _, p := range l.pools {
		for _, m := range p.members {
			assumed[m.node] = assumed[m.node] || m.slots == 0 && !m.here
		}
	}
	plan := make([]Placement, len(l.ranks))
	for rank, r := range l.ranks {
		plan[rank] = Placement{Rank: rank, Host: r.node.name, Program: r.program, CPUs: r.slot.CPUs, GPU: r.slot.GPU.Name, Assumed: assumed[r.node]}
		if r.node.here {
			chosen, _ := procs.Lookup(slices.Concat(os.Environ(), l.programs[r.program].Env), "GOMAXPROCS")
			plan[rank].GOMAXPROCS = cmp.Or(chosen, strconv.Itoa(r.slot.Threads))
		}
	}
	return plan, nil
}

// cpuList writes CPUs as the kernel and taskset do.
func cpuList(cpus []int) string { return strings.ReplaceAll(rankset.Ranges(cpus), " ", "") }
