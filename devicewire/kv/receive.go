package kv

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire/kv/internal/pack"
	"github.com/rankwire/rankwire/partition/kvplan"
)

// Receive starts a decode rank's half of a request. It does not block, and errors
// surface in Wait. Nothing is written before the work queued so far on s is done;
// with a nil stream, as for host memory, the blocks must be free now. They belong
// to the engine until the request has ended or Cancel has returned, and two open
// requests may not share one.
func (e *Engine) Receive(s device.Stream, r Request) *Transfer {
	r.Manifest = r.Manifest.Clone()
	tallies, problem := e.tallies(r)
	event, err := e.mark(s)

	e.mu.Lock()
	defer e.mu.Unlock()
	t := e.start(r, cmp.Or(problem, err))
	t.claim()
	t.after(event, func() {
		for i, l := range t.legs {
			l.dst, l.tally = r.Manifest, tallies[i]
			m := t.message(kindPull, nil)
			m.Manifest, m.Checksum = encodeManifest(r.Manifest), r.Checksum
			l.peer.post(m)
		}
	})
	return t
}

func (e *Engine) tallies(r Request) ([]*kvplan.Tally, error) {
	if r.Path < 0 || r.Path >= len(e.paths) || e.paths[r.Path].decoders == nil {
		return nil, argumentf("this is not a decode rank of path %d", r.Path)
	}
	var tallies []*kvplan.Tally
	for _, edge := range e.paths[r.Path].edges {
		tally, err := edge.NewTally(r.Manifest)
		if err != nil {
			return nil, err
		}
		tallies = append(tallies, tally)
	}
	return tallies, nil
}

// claim reserves the manifest's pages, or fails the request.
func (t *Transfer) claim() {
	e := t.engine
	if t.live.Err() != nil {
		return
	}
	for group, page := range e.contract.Pages(t.request.Manifest) {
		if e.claimed[group][page] {
			t.fail(e.failure(fmt.Errorf("%w: group %q: another open request writes page %d", kvplan.ErrOverlap, e.contract.Groups[group].Name, page)))
			return
		}
	}
	t.setClaims(true)
}

func (t *Transfer) setClaims(claims bool) {
	if t.claims == claims {
		return
	}
	t.claims = claims
	for group, page := range t.engine.contract.Pages(t.request.Manifest) {
		t.engine.claimed[group][page] = claims
	}
}

// receive takes a range of a step off the lane. It discards the bytes of a
// request that has failed. An error is the link's.
func (p *peer) receive(m *message) error {
	e := p.engine
	var l *leg
	e.mu.Lock()
	if t := e.find(p, m); t != nil && t.live.Err() == nil {
		l = t.legTo(p)
	}
	e.mu.Unlock()
	if l == nil {
		return p.lane.receive(m.From, m.To, func(_, _, _ int) {})
	}
	if m.Hash != nil {
		if err := l.accept(m); err != nil {
			l.transfer.abandon(err)
		}
	}
	return p.lane.receive(m.From, m.To, l.copy)
}

// accept derives the step that m begins.
func (l *leg) accept(m *message) error {
	if l.checksum = m.Checksum; m.Manifest != nil {
		l.src = m.Manifest.decode()
	}
	step, err := l.derive(Part{m.Fields, m.Selection})
	if err != nil {
		return err
	}
	if hash := step.Hash(); !bytes.Equal(hash[:], m.Hash) {
		return fmt.Errorf("%w: rank %d derived another plan", collective.ErrMismatch, l.peer.rank)
	}
	if err := l.tally.Add(step); err != nil {
		return err
	}
	l.begin(step, pack.Scatter)
	return nil
}

// verify answers a prefill rank that has sent its last step.
func (l *leg) verify(m *message) {
	t := l.transfer
	err := l.tally.Complete()
	if err == nil && l.sum != m.Sum {
		err = ErrChecksum
	}
	if err != nil {
		t.fail(t.engine.failure(fmt.Errorf("from rank %d: %w", l.peer.rank, err)))
		return
	}
	l.peer.post(t.message(kindReceived, nil))
}

func (t *Transfer) approveIfSealed() {
	if t.allSealed() && t.leaseHolds() {
		t.outcome.approve()
	}
}
