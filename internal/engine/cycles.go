package engine

import (
	"fmt"
	"math/rand/v2"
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
	polling  *polling
	traffic  func() uint64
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
	if w, ok := cy.pollingWait(); ok && len(w.Sends) > 0 {
		cy.send(cy.detector.Start(cy.clock.Now(), w, w.Sends[rand.N(len(w.Sends))]))
	}
}

// pollingWait describes a loop of polls as a wait for any of the things polled. The program
// may leave the loop by itself, so a strict job must not call that a deadlock.
func (cy *cycles) pollingWait() (w deadlock.Wait, ok bool) {
	if cy.detector.Strict || cy.polling.waited(cy.clock.Now(), cy.traffic()) == 0 {
		return w, false
	}
	w = cy.describe(&blockedCall{ops: cy.ops.where(func(o *op) bool { return o.tested && o.active() })})
	w.Since, w.Any = cy.polling.first.at, true
	if call := &cy.polling.call; !call.Collective() {
		w.Ranks = append(w.Ranks, call.comm.sources(call.Source)...)
	}
	return w, true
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
	if loop, ok := cy.pollingWait(); ok { // a wait that began within the loop is one of its turns
		state.Waits = append(slices.DeleteFunc(state.Waits, func(w deadlock.Wait) bool { return w.Since > loop.Since }), loop)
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
