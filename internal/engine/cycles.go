package engine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rankwire/rankwire/internal/engine/deadlock"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/internal/engine/wait"
)

// cycles describes this rank's waits to package deadlock, and carries out what it decides.
type cycles struct {
	detector deadlock.Detector
	clock    *wait.Clock
	ops      *opTable
	comms    *commTable
	peers    *peerTable
	blocked  *blockedCalls
	receiver *receiver
	failures *failures
}

// search starts a probe for each peer to which a blocked send is overdue.
func (cy *cycles) search() {
	probed := map[*peer]bool{}
	for _, b := range cy.blocked.all {
		for _, o := range b.ops {
			if o.bufferable() && o.overdue() && !b.Done() && !o.peer.Backlogged() && !probed[o.peer] {
				probed[o.peer] = true
				cy.send(cy.detector.Start(cy.clock.Now(), cy.describe(b), o.peer.Rank))
			}
		}
	}
}

// bufferable reports whether the op is a waiting send that buffering by its receiver would end.
func (o *op) bufferable() bool { return o.kind == sendOp && o.state == unmatched && !o.synchronous }

func (cy *cycles) send(sends []deadlock.Send) {
	for _, s := range sends {
		cy.peers.get(s.To).Send(frame.WithValue(frame.Message{}, frame.KindDeadlock, s.Probe))
	}
}

func (cy *cycles) describe(b *blockedCall) deadlock.Wait {
	w := deadlock.Wait{Since: b.Since, Any: len(b.ops) > 1}
	for _, o := range b.ops {
		w.Any = w.Any || o.kind != collectiveOp && o.entry.Source == AnySource
		w.Ranks = append(w.Ranks, o.awaited()...)
		if o.bufferable() {
			w.Sends = append(w.Sends, o.peer.Rank)
		}
	}
	w.Ranks = slices.DeleteFunc(w.Ranks, func(rank int) bool { return cy.peers.dead(rank) != nil })
	return w
}

func (cy *cycles) probed(p *peer, payload []byte) {
	probe, err := frame.ValueOf[deadlock.Probe](payload)
	if err != nil {
		return
	}
	stuck, state := cy.blocked.stuck(), deadlock.State{Now: cy.clock.Now(), Left: cy.comms.closing}
	for _, b := range stuck {
		state.Waits = append(state.Waits, cy.describe(b))
	}
	if probe.Stage == deadlock.Retracing {
		state.Background = len(cy.ops.where(func(o *op) bool { return o.kind == collectiveOp && o.active() && o.waiter == nil })) > 0
	}
	out := cy.detector.Receive(p.Rank, probe, state)
	cy.send(out.Sends)
	if out.Buffer {
		cy.receiver.prefetchFrom(p)
	}
	if out.Cycle != nil {
		var names []string
		for _, rank := range out.Cycle {
			names = append(names, strconv.Itoa(rank))
		}
		b := stuck[out.Wait]
		cy.failures.revoke(b.ops[0].comm, fmt.Errorf("%w: wait cycle %s from the Send at %s; use Sendrecv or Isend", fault.ErrDeadlock, strings.Join(names, "->"), b.site.String()))
	}
}
