package kv

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/partition/kvplan"
)

// protocol is the version of what groups of different jobs say to each other.
const protocol = 1

// A Group is the ranks that opened their engines with one [Config.Name].
type Group struct {
	Name string `msgpack:"name"`
	Size int    `msgpack:"size"`
	// Stages has the shape of each pipeline stage, whose FirstRank counts within the
	// group. It is empty if the group gave no Shape.
	Stages []kvplan.Shape `msgpack:"stages"`
}

// A card is what a group tells others of itself.
type card struct {
	Group    Group  `msgpack:"group"`
	Protocol int    `msgpack:"protocol"`
	Instance string `msgpack:"instance"` // tells a restarted group from the one before
	Started  int64  `msgpack:"started"`  // in Unix nanoseconds, by its first rank's clock
}

func (c *card) address() string { return c.Group.Name + "@" + c.Instance }

// matches reports whether a [Request.Peer] may mean this group.
func (c *card) matches(address string) bool { return compatible(address, c.Group.Name, c.Instance) }

// splitAddress returns the two parts of a [Request.Peer]. The second may be empty.
func splitAddress(address string) (name, instance string) {
	name, instance, _ = strings.Cut(address, "@")
	return name, instance
}

// compatible reports whether an address may mean a group. An empty instance means any.
func compatible(address, name, instance string) bool {
	otherName, otherInstance := splitAddress(address)
	return name == otherName && (instance == otherInstance || instance == "" || otherInstance == "")
}

// Address returns the group's name, then @ and a mark of this start of it. As a
// [Request.Peer] it means this group and no later one of the same name, so a
// request that comes after a restart fails and does not wait for its lease. It is
// the same on all the group's ranks, and empty for an engine with no Name.
func (e *Engine) Address() string {
	if e.config.Name == "" {
		return ""
	}
	return e.card.address()
}

// planGroups finds the groups of the communicator, and this rank's links with them.
func (o *opening) planGroups(entries []entry) error {
	cfg := &o.config
	members := map[string][]int{}
	for rank, e := range entries {
		members[e.Name] = append(members[e.Name], rank)
	}
	delete(members, "")
	cards := map[string]card{}
	for name, ranks := range members {
		c, err := newCard(entries, ranks)
		if err != nil {
			return fmt.Errorf("group %q: %w", name, err)
		}
		cards[name] = c
	}

	o.card = cards[cfg.Name]
	o.group = o.siblings(members[cfg.Name], func(i int) place { return place{Rank: i, Group: cfg.Name} })
	o.self.Rank = o.group.self
	for _, stage := range o.card.Group.Stages {
		rank := o.self.Rank - stage.FirstRank
		if len(cfg.Contract.Groups) == 0 && rank >= 0 && rank < stage.TP {
			cfg.Contract, _ = cfg.Shape.Contract(rank) // the shape has been checked
		}
	}

	delete(cards, cfg.Name)
	for name, c := range cards {
		p := o.newPeer(c)
		p.local, o.peers[name] = true, p
		for d := range directions {
			for _, r := range slices.Concat(p.choices[d]...) {
				rank := endOf(r, d.reverse())
				l := o.link(members[name][rank], place{Rank: rank, Group: name}, linkKind{direction: d})
				l.peer, p.links[d][rank] = p, l
			}
		}
	}
	return nil
}

// newCard describes the group of some ranks.
func newCard(entries []entry, ranks []int) (card, error) {
	first := entries[ranks[0]]
	c := card{Group: Group{Name: first.Name, Size: len(ranks)}, Protocol: protocol, Instance: first.Instance, Started: first.Started}
	if !slices.ContainsFunc(ranks, func(rank int) bool { return entries[rank].Shape != kvplan.Shape{} }) {
		return c, nil
	}
	for start := 0; start < len(ranks); {
		stage, count := entries[ranks[start]].Shape, 1
		for start+count < len(ranks) && sameStage(stage, entries[ranks[start+count]].Shape) {
			count++
		}
		if count != stage.TP {
			return c, fmt.Errorf("%w: rank %d gives a shape with TP %d, so that many ranks in a row must give it, and %d do",
				collective.ErrMismatch, ranks[start], stage.TP, count)
		}
		stage.FirstRank = start
		c.Group.Stages = append(c.Group.Stages, stage)
		start += count
	}
	return c, nil
}

// sameStage ignores the number of pages, which follows each rank's free memory.
func sameStage(a, b kvplan.Shape) bool {
	a.Pages = b.Pages
	return a == b
}
