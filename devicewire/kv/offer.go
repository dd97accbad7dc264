package kv

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire/kv/internal/pack"
	"github.com/rankwire/rankwire/partition/kvplan"
)

// A Part is what one push sends. The zero Part is the whole request.
type Part struct {
	// Fields names the fields that are ready, such as one layer's. Nil means all.
	Fields []string
	// Selection lists the blocks that are ready. Nil means the whole manifest.
	Selection kvplan.Selection
}

// An Offer is a request on a sending rank.
type Offer struct{ *Transfer }

// Offer starts a sending rank's half of a request. It does not block, and errors
// surface in Push and Wait. The caller pushes each block of each field once, and
// then calls Finish. On a rank that the request does not need, the offer sends
// nothing and succeeds.
func (e *Engine) Offer(r Request) Offer {
	var problem error
	r.Manifest, problem = r.manifest(e.config.Contract)
	if r.Manifest != nil {
		problem = e.config.Contract.CheckManifest(r.Manifest)
	}
	d := sending
	if sends, receives := e.rolesOn(r.Path); receives && !sends {
		// Failing the half that this rank does have tells the others.
		d, problem = receiving, argumentf("this rank only receives on path %d", r.Path)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	t := e.start(r, d, cmp.Or(problem, checkMetadata(r.Metadata)))
	t.metadata = bytes.Clone(r.Metadata)
	return Offer{t}
}

func checkMetadata(metadata []byte) error {
	if len(metadata) > maxMetadataBytes {
		return argumentf("the metadata has %d bytes; the limit is %d", len(metadata), maxMetadataBytes)
	}
	return nil
}

// SetMetadata replaces [Request.Metadata] with a copy of metadata, such as the
// first token, which is known only after the last layer. It comes before Finish.
// A mistake fails the request, and is returned.
func (o Offer) SetMetadata(metadata []byte) error {
	e := o.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	err := checkMetadata(metadata)
	if o.finished {
		err = argumentf("SetMetadata was called after Finish")
	}
	if err != nil {
		o.fail(e.self.failure(err))
		return err
	}
	o.metadata = bytes.Clone(metadata)
	return nil
}

// Send offers a request, pushes all of it and finishes.
func (e *Engine) Send(s device.Stream, r Request) *Transfer {
	o := e.Offer(r)
	_ = o.Push(s, Part{}) // Wait reports it
	o.Finish()
	return o.Transfer
}

// Push sends a part once the work queued so far on s is done and the receiver
// has asked for the request. With a nil stream, as for host memory, the part must
// be ready now. Push does not block, and holds up no later work on s, so the next
// layer is computed while this one travels. The part's bytes must not change
// until the request has ended.
//
// An error means that the request has failed, and is the one that Wait returns.
func (o Offer) Push(s device.Stream, part Part) error {
	t, e := o.Transfer, o.engine
	empty := part.Fields != nil && len(part.Fields) == 0 || part.Selection != nil && len(part.Selection) == 0
	part = Part{slices.Clone(part.Fields), part.Selection.Clone()}
	event, err := e.mark(s)

	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case t.finished && t.err == nil:
		err = argumentf("Push was called after Finish")
	case part.Selection == nil && t.request.Manifest == nil && (t.target.peer != "" || len(t.legs) > 0):
		err = argumentf("the request has no blocks, so each part needs a selection")
	}
	if err != nil {
		t.fail(e.self.failure(err))
	}
	t.awaited++
	t.after(event, func() {
		t.awaited--
		if !empty {
			t.parts = append(t.parts, part)
		}
		t.proceed()
	})
	if t.err != nil {
		return t.err
	}
	return err
}

// Finish says that every part has been pushed. It does not block. If a block of
// a field is missing, the request fails with kvplan.ErrIncomplete.
func (o Offer) Finish() {
	o.engine.mu.Lock()
	defer o.engine.mu.Unlock()
	o.finished = true
	o.proceed()
}

// proceedSending hands the legs that can go on to their links.
func (t *Transfer) proceedSending() {
	for _, l := range t.legs {
		// The receiver may have failed the request before this link was made, and
		// then only answers if it is asked.
		if l.link.dial != nil && !l.wanted && !l.offered {
			l.offered = true
			l.link.post(t.message(kindOffer, nil))
		}
		l.schedule()
	}
	if t.finished && t.awaited == 0 && t.allSealed() {
		t.end(nil)
	}
}

func (l *leg) pulled(m *message) {
	if l.wanted {
		l.transfer.fail(l.link.place.failure(ErrDuplicate))
		return
	}
	l.wanted, l.dst, l.checksum = true, m.Manifest.decode(), m.Checksum
	l.schedule()
}

func (l *leg) schedule() {
	if l.queued {
		return
	}
	_, _, l.queued = l.nextPart()
	if l.queued {
		l.link.queue = append(l.link.queue, l)
		l.link.legs.Signal()
	}
}

func (l *leg) midStep() bool { return l.table != nil && l.offset < l.table.Bytes() }

// nextPart reports whether the leg has something to send: more of its step, a new
// part, or, last, word that there are no more.
func (l *leg) nextPart() (part Part, last, ok bool) {
	t := l.transfer
	switch {
	case !l.wanted || l.drained || !t.path.ready || t.live.Err() != nil:
		return Part{}, false, false
	case l.midStep():
		return Part{}, false, true
	case l.steps < len(t.parts):
		return t.parts[l.steps], false, true
	}
	return Part{}, true, t.finished && t.awaited == 0
}

// send sends what nextPart found. An error is the link's.
func (l *leg) send(part Part, last bool) error {
	t, ch := l.transfer, l.link.channel
	if last {
		m := t.message(kindFinish, nil)
		m.Sum, m.Metadata = l.sum, t.metadata
		l.drained = true
		return l.link.send(m)
	}
	m := t.message(kindData, nil)
	if !l.midStep() {
		l.steps++
		if l.steps == 1 {
			l.src, l.checksum = t.request.Manifest, l.checksum || t.request.Checksum
			m.Manifest = encodeManifest(l.src)
		}
		step, err := l.derive(part)
		if err != nil {
			t.abandon(err)
			return nil
		}
		hash := step.Hash()
		m.Fields, m.Selection, m.Hash, m.Checksum = part.Fields, part.Selection, hash[:], l.checksum
		l.begin(step, pack.Gather)
	}
	m.From, m.To = l.offset, min(l.offset+ch.batchBytes, l.table.Bytes())
	l.offset = m.To
	if err := ch.begin(l.link.usable); err != nil {
		return err
	}
	if err := l.link.send(m); err != nil {
		return err
	}
	return ch.send(m.From, m.To, l.copy)
}

// seal answers a receiver that has all the leg's bytes. They count only if the
// lease still holds, for only then were the blocks the request's throughout.
func (l *leg) seal() {
	t := l.transfer
	t.checkLease()
	if t.live.Err() == nil {
		l.sealed = true
		l.link.post(t.message(kindSealed, nil))
		t.proceed()
	}
}
