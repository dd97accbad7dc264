package kv

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/partition/kvplan"
)

// A peer is one start of another group, and this rank's links with it.
type peer struct {
	card
	engine *Engine
	local  bool // it is in this job, so its links were made in Open and are never replaced

	// Choices has, for each way to choose among replicas, this rank's routes.
	choices  [directions][][]kvplan.Route
	problems [directions]error // why there are none

	// Guarded by the engine's mutex.
	links   [directions]map[int]*link // by rank
	paths   [directions][]*path       // as choices; nil until a request needs one
	suspect bool                      // it has lost a link, and has not been heard from since
}

// newPeer derives the routes to and from a group. The mutex is not held, because
// that can be slow and runs the user's Routes.
func (e *Engine) newPeer(c card) *peer {
	p := &peer{card: c, engine: e}
	for d := range directions {
		var ends [directions]Group
		ends[d], ends[d.reverse()] = e.card.Group, c.Group
		choices, err := e.deriveChoices(ends[sending], ends[receiving])
		if c.Protocol != protocol {
			choices, err = nil, fmt.Errorf("%w: it speaks protocol %d, and this group %d", collective.ErrMismatch, c.Protocol, protocol)
		}
		if err != nil {
			p.problems[d] = fmt.Errorf("from %q to %q: %w", ends[sending].Name, ends[receiving].Name, err)
		}
		for _, routes := range choices {
			p.choices[d] = append(p.choices[d], ownRoutes(routes, d, e.self.Rank))
		}
		p.links[d], p.paths[d] = map[int]*link{}, make([]*path, len(choices))
	}
	return p
}

func (e *Engine) deriveChoices(from, to Group) ([][]kvplan.Route, error) {
	if e.config.Routes == nil {
		return kvplan.DeriveChoices(from.Stages, to.Stages)
	}
	from.Stages, to.Stages = slices.Clone(from.Stages), slices.Clone(to.Stages)
	routes, err := e.config.Routes(from, to)
	if err != nil {
		return nil, err
	}
	if err := checkRoutes(routes, from.Size, to.Size); err != nil {
		return nil, argumentf("Routes gives %v", err)
	}
	return [][]kvplan.Route{routes}, nil
}

// The rest of the peer's methods run with the engine's mutex held.

// current reports whether the group is known to be the one that has its name now.
// Only a link would tell this rank of its end.
func (p *peer) current() bool { return p.local || !p.suspect && p.linked() }

func (p *peer) linked() bool { return len(p.links[sending])+len(p.links[receiving]) > 0 }

// pathFor returns a request's path. Every rank of both groups hashes the id alike,
// so they agree on the replicas without a message.
func (p *peer) pathFor(key requestKey) (*path, *failure) {
	d := key.direction
	if p.problems[d] != nil {
		return nil, p.engine.self.failure(p.problems[d])
	}
	// The multiplication spreads ids that differ only in a counter.
	hash := uint64(crc32.ChecksumIEEE([]byte(key.id))) * 0x9e3779b97f4a7c15 >> 32
	return p.path(d, int(hash*uint64(len(p.choices[d]))>>32))
}

// path returns the path of one choice, and starts to connect what it lacks.
func (p *peer) path(d direction, choice int) (*path, *failure) {
	e := p.engine
	if p.paths[d][choice] != nil {
		return p.paths[d][choice], nil
	}
	if e.closed {
		return nil, e.self.failure(ErrClosed)
	}
	made := newPath(d, p.choices[d][choice], func(rank int) *link { return p.link(d, rank) })
	made.settled = make(chan struct{})
	p.paths[d][choice] = made
	e.running.Go(func() { e.preparePath(made) })
	return made, nil
}

func (p *peer) link(d direction, rank int) *link {
	if p.links[d][rank] == nil {
		p.links[d][rank] = p.engine.remote.startLink(p, d, rank)
	}
	return p.links[d][rank]
}

// forget drops a lost link, so that a later request connects anew.
func (p *peer) forget(l *link) {
	delete(p.links[l.direction], l.place.Rank)
	for choice, made := range p.paths[l.direction] {
		if made != nil && slices.Contains(made.links, l) {
			p.paths[l.direction][choice] = nil
		}
	}
	p.suspect = true
	p.dropIfUnlinked()
}

func (p *peer) dropIfUnlinked() {
	if !p.linked() && p.engine.peers[p.Group.Name] == p {
		delete(p.engine.peers, p.Group.Name)
	}
}

// disconnect breaks all links with the group.
func (p *peer) disconnect(cause error) {
	for _, links := range p.links {
		for _, l := range links {
			l.cut(cause)
		}
	}
	p.dropIfUnlinked()
}

// withPeer calls found, now or later and with the mutex held, with the group at an
// address or with why there is none. It gives up on an absent group after patience,
// unless that is negative, or when ctx ends.
func (e *Engine) withPeer(ctx context.Context, address string, patience time.Duration, found func(*peer, *failure)) {
	name, _ := splitAddress(address)
	p := e.peers[name]
	switch {
	case e.closed:
		found(nil, e.self.failure(ErrClosed))
	case p != nil && p.current() && p.matches(address):
		found(p, nil)
	case p != nil && p.local:
		found(nil, place{Rank: wholeGroup, Group: name}.lost(errRestarted))
	default:
		e.remote.lookUp(&query{ctx: ctx, address: address, since: time.Now(), patience: patience, found: found})
	}
}

// checkAddress reports whether an address could name a peer.
func (e *Engine) checkAddress(address string) error {
	name, _ := splitAddress(address)
	switch {
	case e.config.Name == "":
		return argumentf("this rank has no Name, so it has no peers")
	case name == "" || len(address) > 2*maxNameBytes:
		return argumentf("the peer is %.40q; it must be the name or address of a group", address)
	case name == e.config.Name:
		return argumentf("group %q cannot be its own peer", name)
	case e.remote == nil && e.peers[name] == nil:
		return argumentf("this job has no group %q, and there is no Network.NATS at which to meet other jobs", name)
	}
	return nil
}
