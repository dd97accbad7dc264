package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/launcher/internal/agent"
	"github.com/rankwire/rankwire/launcher/internal/slurm"
)

// A node is a host of the job, and how its ranks are started.
type node struct {
	name, user string
	here       bool        // it is the launcher's machine
	local      bool        // the launcher starts its ranks itself, with no agent
	slurm      *slurm.Node // set if srun reaches it

	inventory agent.Inventory // of the current attempt
	ranks     []int
}

// A cluster finds the node for each host that a job names.
type cluster struct {
	self       string            // this machine's name
	allocation *slurm.Allocation // nil unless the job runs in one
	own        *node             // this machine, once the job has named it
	byName     map[string]*node
	bySlurm    map[*slurm.Node]*node
}

func newCluster(ctx context.Context, srun bool) (c *cluster, err error) {
	self, _ := os.Hostname()
	c = &cluster{self: cmp.Or(self, "localhost"), byName: map[string]*node{}, bySlurm: map[*slurm.Node]*node{}}
	if !srun {
		return c, nil
	}
	if c.allocation, err = slurm.Read(os.Getenv); err != nil {
		return nil, usage(err)
	}
	if c.allocation == nil {
		return nil, usage(errors.New("srun needs a Slurm allocation, and SLURM_JOB_NODELIST is not set"))
	}
	if err := c.allocation.Query(ctx); err != nil && slurm.NeedsQuery(os.Environ()) && hasSrun() {
		return nil, fmt.Errorf("cannot learn which GPUs the job has on each node: %w", err)
	}
	return c, nil
}

// hasSrun is false in a container that Slurm started.
func hasSrun() bool {
	_, err := exec.LookPath("srun")
	return err == nil
}

// members returns the nodes of a list of hosts, with repeats merged. An empty list
// stands for the allocation, or else for this machine.
func (c *cluster) members(hosts []Host) (all []member, err error) {
	if len(hosts) == 0 && c.allocation != nil {
		for _, n := range c.allocation.Nodes {
			if err := (Host{Name: n.Name}).check(); err != nil {
				return nil, fmt.Errorf("the Slurm node list: %w", err)
			}
			if !n.Outside {
				all = append(all, c.slurmMember(n))
			}
		}
		return all, nil
	}
	if len(hosts) == 0 {
		return []member{{node: c.namedNode(Host{Name: c.self}), perCore: true}}, nil
	}
	var list hostList
	for _, h := range hosts {
		if err := list.add(h); err != nil {
			return nil, fmt.Errorf("host %s: %w", h.Name, err)
		}
	}
	for _, h := range list.finish() {
		m, err := c.member(h)
		if err != nil {
			return nil, err
		}
		all = append(all, m)
	}
	return all, nil
}

func (c *cluster) member(h Host) (member, error) {
	m := member{slots: h.Slots, maxSlots: h.MaxSlots}
	if c.allocation == nil {
		m.node = c.namedNode(h)
		return m, nil
	}
	n := c.allocation.Find(h.Name)
	switch {
	case h.User != "":
		return m, fmt.Errorf("host %s@%s: Slurm cannot change the user; give --ssh ssh to leave the allocation", h.User, h.Name)
	case n != nil:
		allotted := c.slurmMember(n)
		m.node, m.slots = allotted.node, cmp.Or(h.Slots, min(allotted.slots, cmp.Or(h.MaxSlots, jobenv.MaxSize)))
	case h.is(c.self):
		m.node = c.namedNode(h)
	default:
		return m, fmt.Errorf("host %s is not a node of this Slurm job, such as %s; give --ssh ssh to leave the allocation", h.Name, c.allocation.Nodes[0].Name)
	}
	return m, nil
}

func (c *cluster) namedNode(h Host) *node {
	key := strings.ToLower(h.Name)
	if c.byName[key] == nil {
		c.byName[key] = c.unique(&node{name: h.Name, user: h.User, here: h.is(c.self), local: h.is(c.self)})
	}
	return c.byName[key]
}

// unique returns one node for all the names of this machine, such as localhost and
// its host name. Two nodes would each give out the same GPUs and cores.
func (c *cluster) unique(n *node) *node {
	if !n.here {
		return n
	}
	c.own = cmp.Or(c.own, n)
	return c.own
}

func (c *cluster) slurmMember(sn *slurm.Node) member {
	m := member{node: c.slurmNode(sn), slots: sn.Slots()}
	if m.local && os.Getenv("SLURM_STEP_NUM_TASKS") == "1" { // that task is the launcher, or its shell, and says nothing of ranks
		m.slots = 0
	}
	return m
}

// slurmNode runs even the batch node's ranks in a job step, since scancel --signal
// and sbatch --signal reach only steps. A launcher that is in a step needs no other.
func (c *cluster) slurmNode(sn *slurm.Node) *node {
	if c.bySlurm[sn] == nil {
		n := &node{name: sn.Name, slurm: sn, here: sn.Name == os.Getenv("SLURMD_NODENAME") || Host{Name: sn.Name}.is(c.self)}
		if n.here && (jobenv.InSlurmStep(os.Getenv) || !hasSrun()) {
			n.local, n.slurm = true, nil
		}
		c.bySlurm[sn] = c.unique(n)
	}
	return c.bySlurm[sn]
}

// is reports whether h is the host named self, by its name alone.
func (h Host) is(self string) bool {
	short, _, _ := strings.Cut(self, ".")
	address, _ := netip.ParseAddr(h.Name)
	return h.User == "" && (address.IsLoopback() ||
		slices.ContainsFunc([]string{"localhost", self, short}, func(name string) bool { return strings.EqualFold(name, h.Name) }))
}

// SlurmHosts returns the nodes of the Slurm allocation that the environment
// describes, with their task counts as slots, or nil outside one.
func SlurmHosts(getenv func(string) string) ([]Host, error) {
	allocation, err := slurm.Read(getenv)
	if allocation == nil {
		return nil, err
	}
	var list hostList
	for _, n := range allocation.Nodes {
		if err := list.add(Host{Name: n.Name, Slots: n.Slots()}); err != nil {
			return nil, fmt.Errorf("the Slurm node list: %w", err)
		}
	}
	return list.finish(), nil
}
