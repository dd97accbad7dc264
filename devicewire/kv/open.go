package kv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/devicewire/internal/pairs"
)

// Open starts an engine on this rank's cache. It is collective over c, and a bad
// Config or layout on any rank fails it on all. The engine does not use c
// afterwards. The buffers stay the caller's, and must stay where they are until
// Close; the engine touches only the blocks of open requests.
func Open(ctx context.Context, c *collective.Comm, cfg Config) (*Engine, error) {
	e := &Engine{
		rank: c.Rank(), device: cfg.Device, peers: map[int]*peer{},
		open: map[string]*Transfer{},
	}
	e.idle.L = &e.mu
	for rank := range c.Size() {
		e.hosts = append(e.hosts, c.Host(rank))
	}
	if err := e.setUp(ctx, c, &cfg); err != nil {
		for _, p := range e.sortedPeers() {
			p.abort(err)
			_ = p.free(ctx) // it can only repeat err
		}
		return nil, fmt.Errorf("kv: %w", err)
	}
	life, kill := context.WithCancelCause(context.WithoutCancel(ctx))
	e.kill = kill
	for _, p := range e.peers {
		e.running.Go(func() { p.run(life) })
	}
	return e, nil
}

func (e *Engine) setUp(ctx context.Context, c *collective.Comm, cfg *Config) error {
	own, err := cfg.card()
	if err := e.agree(ctx, c, err); err != nil {
		return err
	}
	cards, err := collective.AllgatherValue(ctx, c, own)
	if err != nil {
		return err
	}
	network, err := newNetwork(cfg.Paths, cards)
	if err != nil {
		return err
	}
	e.contract, e.decodes = cards[e.rank].Contract, network.receives[e.rank]
	for _, g := range e.contract.Groups {
		e.claimed = append(e.claimed, make([]bool, g.Pages))
	}
	if err := e.agree(ctx, c, e.resolve(cfg.Paths, cards, network)); err != nil {
		return err
	}
	comms, err := pairs.Split(ctx, c, slices.Sorted(maps.Keys(e.peers)))
	if err != nil {
		return err
	}
	// All ranks take their pairs in one order, so none waits in a cycle.
	var first error
	for _, p := range e.sortedPeers() {
		if err := p.connect(ctx, comms[p.rank], cfg); err != nil {
			p.abort(err)
			first = cmp.Or(first, err)
		}
	}
	return e.agree(ctx, c, first)
}

// resolve works out this rank's edges and peers.
func (e *Engine) resolve(paths []Path, cards []card, n *network) error {
	for i, routes := range paths {
		p, err := newPath(i, routes, cards, e.rank)
		if err != nil {
			return err
		}
		e.paths = append(e.paths, p)
		for _, rank := range slices.Concat(p.partners, p.decoders) {
			if rank != e.rank && e.peers[rank] == nil {
				e.peers[rank] = newPeer(e, rank)
			}
		}
	}
	for _, rank := range n.partners[e.rank] {
		lane, err := sizeLane(cards, n, e.rank, rank)
		if err != nil {
			return err
		}
		e.peers[rank].lane = lane
	}
	return nil
}

// agree returns, on all ranks, an error of one rank that has any. It prefers one
// that is not just a peer's revocation.
func (e *Engine) agree(ctx context.Context, c *collective.Comm, own error) error {
	type report struct {
		Failure *failure `msgpack:"failure"`
		KnockOn bool     `msgpack:"knock_on"`
	}
	mine := report{newFailure(e.rank, own), errors.Is(own, collective.ErrRevoked)}
	reports, err := collective.AllgatherValue(ctx, c, mine)
	if err != nil {
		return errors.Join(own, err)
	}
	reports[e.rank] = mine
	rank := slices.IndexFunc(reports, func(r report) bool { return r.Failure != nil && !r.KnockOn })
	if rank < 0 {
		rank = slices.IndexFunc(reports, func(r report) bool { return r.Failure != nil })
	}
	if rank < 0 {
		return nil
	}
	return fmt.Errorf("rank %d on %s: %w", rank, e.hosts[rank], reports[rank].Failure.err())
}
