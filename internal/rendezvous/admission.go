package rendezvous

import (
	"fmt"
	"time"

	"github.com/rankwire/rankwire/internal/machine"
	"github.com/rankwire/rankwire/internal/rankset"
)

// admit answers a hello, and publishes the roster once every rank has said one.
func (c *Coordinator) admit(from uint64, h *hello) {
	if _, again := c.instances[from]; again {
		c.tell(toInstance(from), &message{State: &c.announced, Roster: c.roster})
		return
	}
	id := h.Identity
	if conflict := c.conflict(h); conflict != "" {
		c.tell(toInstance(from), &message{Refusal: conflict})
		if c.roster == nil {
			c.fail(Failure{Rank: NoRank, Kind: Startup, Code: 1, Cause: conflict})
		}
		return
	}
	r := &c.ranks[id.Rank]
	if r.instance != 0 || !c.host.accepts(id.Rank, from) {
		c.refused = fmt.Sprintf("rank %d is claimed twice: by process %d on %s, and then by process %d on %s", id.Rank, r.PID, r.Host, id.PID, id.Host)
		c.tell(toInstance(from), &message{Refusal: c.refused})
		return
	}
	r.Identity, r.instance = id, from
	c.instances[from] = id.Rank
	if c.first == nil {
		c.first = &r.Identity
		for rank := range c.ranks {
			c.checkExited(rank)
		}
	}
	switch {
	case c.announced.Over:
		c.tell(toInstance(from), &message{State: &c.announced})
	case len(c.instances) == len(c.ranks):
		c.roster = c.makeRoster()
		c.tell(toAll, &message{State: &c.announced, Roster: c.roster})
	}
}

// conflict says why a newcomer cannot belong to this job, or nothing.
func (c *Coordinator) conflict(h *hello) string {
	id := h.Identity
	who := fmt.Sprintf("rank %d on %s", id.Rank, id.Host)
	switch {
	case h.Protocol != Protocol:
		return fmt.Sprintf("%s speaks protocol %d, and the job's coordinator protocol %d; build both with the same version of rankwire", who, h.Protocol, Protocol)
	case id.Size != len(c.ranks):
		return fmt.Sprintf("%s expects a world of %d ranks, but this job has %d", who, id.Size, len(c.ranks))
	case id.Rank < 0 || id.Rank >= len(c.ranks):
		return fmt.Sprintf("%s is outside a world of %d ranks", who, len(c.ranks))
	case c.first != nil && id.Settings != c.first.Settings:
		return fmt.Sprintf("%s has %s, but rank %d on %s has %s", who, id.Settings, c.first.Rank, c.first.Host, c.first.Settings)
	}
	return ""
}

func (c *Coordinator) makeRoster() *Roster {
	roster := &Roster{Local: true}
	var machines []machine.Machine
	for i := range c.ranks {
		r := &c.ranks[i]
		roster.Hosts = append(roster.Hosts, r.Host)
		roster.Instances = append(roster.Instances, r.instance)
		roster.Local = roster.Local && r.Machine.SharesLoopback(c.first.Machine)
		machines = append(machines, r.Machine)
	}
	roster.Cores, roster.Crowded = machine.Share(machines)
	c.host.complete(roster, c.ranks)
	return roster
}

func (c *Coordinator) checkJoin(passed time.Duration) {
	if c.roster != nil || c.cfg.Preparing != nil && c.cfg.Preparing() {
		return
	}
	c.joining += passed
	limit := c.cfg.Policy.JoinTimeout
	if limit < 0 || c.joining < limit {
		return
	}
	var absent []int
	for rank := range c.ranks {
		if c.ranks[rank].instance == 0 {
			absent = append(absent, rank)
		}
	}
	cause := fmt.Sprintf("%s did not join within %v", rankset.Name(absent), limit)
	if host := c.ranks[absent[0]].Host; host != "" {
		cause += fmt.Sprintf(" (rank %d is on %s)", absent[0], host)
	}
	if c.refused != "" {
		cause += "; " + c.refused
	}
	c.fail(Failure{Rank: NoRank, Kind: Startup, Code: 1, Cause: cause})
}
