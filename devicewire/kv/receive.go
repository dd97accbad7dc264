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

// Receive starts a receiving rank's half of a request. It does not block, and errors
// surface in Wait. Nothing is written before the work queued so far on s is done;
// with a nil stream, as for host memory, the blocks must be free now. They belong
// to the engine until the request has ended or Cancel has returned, and two open
// requests may not share one.
func (e *Engine) Receive(s device.Stream, r Request) *Transfer {
	var problem error
	r.Manifest, problem = r.manifest(e.config.Contract)
	if problem == nil {
		problem = e.config.Contract.CheckManifest(r.Manifest)
	}
	d := receiving
	if _, receives := e.rolesOn(r.Path); len(e.paths) > 0 && !receives {
		// Failing the half that this rank does have tells the others.
		d, problem = sending, argumentf("this rank does not receive on path %d", r.Path)
	} else if r.Metadata != nil {
		problem = argumentf("only a sender gives Metadata")
	}
	event, err := e.mark(s)

	e.mu.Lock()
	defer e.mu.Unlock()
	t := e.start(r, d, cmp.Or(problem, err))
	t.claim()
	t.after(event, func() {
		t.writable = true
		t.proceed()
	})
	return t
}

// proceedReceiving asks for the bytes once the blocks are free, and tells the
// siblings once they have all arrived.
func (t *Transfer) proceedReceiving() {
	if !t.writable {
		return
	}
	for _, l := range t.legs {
		if !l.wanted {
			l.wanted, l.dst = true, t.request.Manifest
			m := t.message(kindPull, nil)
			m.Manifest, m.Checksum = encodeManifest(l.dst), t.request.Checksum
			l.link.post(m)
		}
	}
	if t.allSealed() {
		t.checkLease()
		t.outcome.approve()
	}
}

// claim reserves the manifest's pages, or fails the request.
func (t *Transfer) claim() {
	e := t.engine
	if t.live.Err() != nil {
		return
	}
	for group, page := range e.config.Contract.Pages(t.request.Manifest) {
		if e.claimed[group][page] {
			t.unclaim()
			t.fail(e.self.failure(fmt.Errorf("%w: group %q: page %d is listed twice, or another open request writes it",
				kvplan.ErrOverlap, e.config.Contract.Groups[group].Name, page)))
			return
		}
		e.claimed[group][page] = true
		t.claims++
	}
}

func (t *Transfer) unclaim() {
	if t.claims == 0 {
		return
	}
	for group, page := range t.engine.config.Contract.Pages(t.request.Manifest) {
		t.engine.claimed[group][page] = false
		t.claims--
		if t.claims == 0 {
			return
		}
	}
}

// receive takes a range of a step off the channel. It discards the bytes of a
// request that has failed. An error is the link's.
func (l *link) receive(m *message) error {
	e := l.engine
	var wanted *leg
	e.mu.Lock()
	if t := e.find(l, m); t != nil && t.live.Err() == nil {
		wanted = t.legOn(l)
	}
	e.mu.Unlock()

	empty := func(_, _, _ int) {}
	if wanted != nil {
		empty = wanted.copy
	}
	if wanted != nil && m.Hash != nil {
		if err := wanted.accept(m); err != nil {
			wanted.transfer.abandon(err)
		}
	}
	if err := l.channel.begin(l.usable); err != nil {
		return err
	}
	if err := l.channel.receive(m.From, m.To, empty); err != nil {
		return err
	}
	return l.channel.giveBack()
}

// startTally begins the count of what has arrived, unless it has begun.
func (l *leg) startTally() (err error) {
	if l.tally == nil {
		l.tally, err = l.edge().NewTally(l.dst)
	}
	return err
}

// accept derives the step that m begins.
func (l *leg) accept(m *message) error {
	if err := l.startTally(); err != nil {
		return err
	}
	l.checksum = m.Checksum
	if m.Manifest != nil {
		l.src = m.Manifest.decode()
	}
	step, err := l.derive(Part{m.Fields, m.Selection})
	if err != nil {
		return err
	}
	if hash := step.Hash(); !bytes.Equal(hash[:], m.Hash) {
		return fmt.Errorf("%w: the two ends derived different plans", collective.ErrMismatch)
	}
	if err := l.tally.Add(step); err != nil {
		return err
	}
	l.begin(step, pack.Scatter)
	return nil
}

// verify answers a sender that has sent its last step.
func (l *leg) verify(m *message) {
	t := l.transfer
	err := l.startTally()
	if err == nil {
		err = l.tally.Complete()
	}
	if err == nil && l.sum != m.Sum {
		err = ErrChecksum
	}
	if err != nil {
		t.fail(t.engine.self.failure(fmt.Errorf("from %v: %w", l.link.place, err)))
		return
	}
	t.takeMetadata(m.Metadata)
	l.link.post(t.message(kindReceived, nil))
}

// takeMetadata keeps what a sender has attached, or a sibling has passed on.
func (t *Transfer) takeMetadata(metadata []byte) {
	switch {
	case len(metadata) == 0:
	case len(t.metadata) == 0:
		t.metadata = metadata
	case !bytes.Equal(t.metadata, metadata):
		t.fail(t.engine.self.failure(fmt.Errorf("%w: two senders give different metadata", collective.ErrMismatch)))
	}
}
