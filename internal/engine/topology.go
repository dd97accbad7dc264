package engine

import (
	"time"

	"github.com/rankwire/rankwire/internal/schedule"
	"github.com/rankwire/rankwire/transport"
)

// Topology describes the communicator to package schedule.
func (c *Comm) Topology() *schedule.Topology {
	c.engine.lock.Lock()
	defer c.engine.lock.Unlock()
	return c.planCache(&c.engine.cfg).Topology()
}

func (c *Comm) planCache(cfg *Config) *schedule.Cache {
	if c.plans == nil {
		c.plans = schedule.NewCache(topology(cfg, &c.membership))
	}
	return c.plans
}

// topology is the same on all members, apart from their own place in it, so they choose
// the same algorithms. That is why the cost within a node is not asked of a transport: a
// rank that is alone on its node has none to ask.
func topology(cfg *Config, m *membership) *schedule.Topology {
	nodeOf := func(rank int) int {
		if cfg.Nodes == nil {
			return rank
		}
		return cfg.Nodes[rank]
	}
	nodes, between := make([]int, len(m.members)), transport.NetworkTraits()
	for i, rank := range m.members {
		nodes[i] = nodeOf(rank)
		if nodes[i] != nodeOf(cfg.Rank) {
			between = transport.TraitsOf(cfg.Routes[rank])
		}
	}
	near, far := linkCost(transport.MemoryTraits()), linkCost(between)
	near.Shared = true
	if cfg.Crowded {
		near.Crowded, far.Crowded = true, true
		near.Latency = picoseconds(1500 * time.Nanosecond) // a context switch
		near.Overhead *= 2                                 // after which the caches are cold
		far.Latency /= 8                                   // other ranks use the core while a message travels
	}
	return schedule.NewTopology(m.rank, nodes, near, far)
}

func linkCost(t transport.Traits) schedule.Link {
	return schedule.Link{
		Latency: picoseconds(t.Latency), Overhead: picoseconds(t.Overhead), Handshake: picoseconds(t.Handshake),
		PerByte: picoseconds(t.PerKilobyte) / 1000, Eager: int64(t.EagerLimit),
	}
}

func picoseconds(d time.Duration) int64 { return 1000 * d.Nanoseconds() }
