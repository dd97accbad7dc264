package engine

import (
	"cmp"
	"math"
	"unsafe"

	"github.com/rankwire/rankwire/transport"
)

// A message that is large, or that the receiver has no room to keep, is offered
// first. On a direct link the receiver then copies it from the sender's memory,
// and asks a sender that is idle to write a share of it. Whatever cannot be
// copied that way is requested, and comes in data frames.
const (
	// pullBytes bounds the time for which one copy keeps the lock.
	pullBytes = 1 << 20
	// foldBytes is what a reducing receive copies at a time, to find it in cache.
	foldBytes = 256 << 10
	// helpBytes is the smallest message for which two copiers beat one.
	helpBytes = 48 << 10
)

func (e *Engine) offer(g *Group, p *peer, to, tag int, check uint64, buf []byte) *op {
	// Credit may have come back unseen. A collective cannot poll between its steps.
	if cost := charge(len(buf)); len(buf) <= p.eager && cost > p.credit && tag < collectiveTag {
		e.catchUp(64)
		if err := cmp.Or(g.err, p.err); err != nil {
			o := e.newOp(sendOp, g, to, tag)
			e.finish(o, err)
			return o
		}
		if cost <= p.credit {
			e.stats.BytesSent -= int64(len(buf)) // send counts them again
			return e.send(g, to, tag, check, buf)
		}
	}
	o := e.newOp(sendOp, g, to, tag)
	o.peer, o.buf, o.size = p, buf, len(buf)
	var loan transport.Loan
	if p.direct != nil && len(buf) > mappedEager {
		loan, o.lent = p.direct.Lend(p.rank, buf), true
		e.lending++
	}
	h := transport.Header{Check: check}
	g.address(&h, offerFrame, tag)
	e.emitWords(p, h, pack(uint64(len(buf)), uint64(o.id), loan))
	return o
}

func (e *Engine) offered(p *peer, h *transport.Header, w *words) {
	if p.err != nil { // the data died with it
		return
	}
	g := e.find(h.Context)
	if o := e.matchPosted(g, sourceOf(h), tagOf(h)); o != nil {
		e.takeOffer(o, p, sourceOf(h), tagOf(h), h.Check, w)
		return
	}
	m := e.newMessage(g, p, h, nil)
	size, _, _ := w.unpack()
	m.size, m.offered, m.charged, m.words = int(size), true, false, *w
	if e.store(m) && p.lenient && tagOf(h) < collectiveTag {
		e.fill(m)
	}
}

func (e *Engine) takeOffer(o *op, p *peer, source, tag int, check uint64, w *words) {
	size, remote, loan := w.unpack()
	collective := o.parent != nil
	wanted := e.accept(o, p, source, tag, check, int(size))
	switch {
	case wanted && size > 0:
		e.fetch(o, opID(remote), loan)
	case wanted || !collective: // a refused message counts as received
		e.signal(p, transport.Header{Kind: movedFrame, Context: remote, Check: size})
		if wanted {
			e.finish(o, nil)
		}
	}
}

// fetch starts getting an offered message into a receive's buffer.
func (e *Engine) fetch(o *op, remote opID, loan transport.Loan) {
	o.rare, o.remote, o.loan, o.end = true, remote, loan, o.size
	if loan == (transport.Loan{}) {
		e.request(o, 0, o.size, loan)
	} else {
		e.pulls.push(o.id)
	}
}

func (e *Engine) request(o *op, at, end int, into transport.Loan) {
	h := transport.Header{Kind: requestFrame, Context: uint64(o.remote), Check: uint64(o.id)}
	e.emitWords(o.peer, h, pack(uint64(at), uint64(end), into))
}

// pull copies the next part of the oldest receive that has a loan.
func (e *Engine) pull() {
	o := e.lookup(*e.pulls.at(0))
	if o == nil {
		e.pulls.pop()
		return
	}
	p := o.peer
	if o.at == 0 && o.size >= helpBytes && o.with == nil && e.lending == 0 && !e.Crowded && p.direct.Idle(p.rank) {
		o.end = (o.size - o.size/256*p.share) &^ 4095
		o.lent, o.helped, o.began = true, true, int64(now())
		e.request(o, o.end, o.size, p.direct.Lend(p.rank, o.buf[o.end:o.size]))
	}
	n, err := e.borrow(o)
	if err != nil {
		e.revoke(o.group(), err)
		return
	}
	if o.at += n; n > 0 && o.at < o.end {
		return
	}
	e.pulls.pop()
	if o.at < o.end {
		e.request(o, o.at, o.end, transport.Loan{})
	}
	if o.at > 0 {
		e.signal(p, transport.Header{Kind: movedFrame, Context: uint64(o.remote), Check: uint64(o.at)})
		if o.helped {
			o.began = int64(now()) - o.began
			o.balance()
		}
		e.count(o, o.at)
	}
}

// borrow reads on in a receive's loan, and returns how far. Zero means that it
// cannot. A torn copy is no error: the lender may have recalled its loans for the
// sake of another group.
func (e *Engine) borrow(o *op) (n int, err error) {
	d, from := o.peer.direct, o.peer.rank
	if !d.Borrow(from, o.loan) {
		return 0, nil
	}
	n = min(o.end-o.at, pullBytes)
	piece := o.buf[o.at : o.at+n : o.size]
	if o.with != nil {
		if view := d.View(from, o.loan, o.at, n); view != nil {
			o.fold(o.at, view)
			return n, d.Return(from)
		}
		n = min(n, foldBytes)
		piece = piece[:n]
		if unsafe.SliceData(o.buf) == unsafe.SliceData(o.with) || foldBytes%o.parent.elemSize != 0 {
			if e.staging == nil {
				e.staging = make([]byte, foldBytes)
			}
			piece = e.staging[:n]
		}
	}
	read := d.Read(from, o.loan, o.at, piece)
	if intact := d.Return(from) == nil; !read || !intact {
		return 0, nil
	}
	if o.with != nil {
		o.fold(o.at, piece)
	}
	return n, nil
}

// requested serves a receiver's request: by writing into its buffer if it lent
// one, and else with data frames.
func (e *Engine) requested(p *peer, h *transport.Header, w *words) {
	o := e.lookup(opID(h.Context))
	if o == nil {
		return
	}
	o.state = moving
	first, last, into := w.unpack()
	start, at, end := int(first), int(first), int(last)
	if into != (transport.Loan{}) {
		began := now()
		for at < end && p.direct.Borrow(p.rank, into) {
			n := min(end-at, pullBytes)
			wrote := p.direct.Write(p.rank, into, at-start, o.buf[at:][:n])
			if p.direct.Return(p.rank) != nil || !wrote {
				break
			}
			at += n
		}
		if at > start {
			took := uint32(min(now()-began, math.MaxUint32))
			e.signal(p, transport.Header{Kind: movedFrame, Context: h.Check, Check: uint64(at - start), Tag: took})
		}
	}
	if at < end {
		p.ranges.push(dataRange{local: o.id, remote: opID(h.Check), at: at, end: end})
		e.enlist(p)
	}
	if at > start {
		e.count(o, at-start)
	}
}

func (e *Engine) movedDirectly(h *transport.Header) {
	o := e.lookup(opID(h.Context))
	if o == nil {
		return
	}
	o.state = moving
	if o.helped {
		o.took = int64(h.Tag)
		o.balance()
	}
	e.count(o, int(h.Check))
}

// balance moves the sender's share of later copies toward where both would end
// together, once both parts of this one are timed. Writing into another core's
// cache can be several times slower than reading from it.
func (o *op) balance() {
	if o.took == 0 || o.at < o.end {
		return
	}
	ours, theirs := float64(o.end)/float64(o.began+1), float64(o.size-o.end)/float64(o.took)
	o.peer.share = min(max((3*o.peer.share+int(256*theirs/(ours+theirs)))/4, 8), 128)
}

// fill fetches an offered message into the engine's own memory.
func (e *Engine) fill(m *message) {
	_, remote, loan := m.words.unpack()
	m.offered, m.data = false, e.buffers.get(m.size)
	if m.size == 0 {
		e.signal(m.from, transport.Header{Kind: movedFrame, Context: remote})
		return
	}
	k := m.envelope()
	o := e.newOp(recvOp, k.group, k.source, k.tag)
	o.state, o.peer, o.buf, o.size, o.mail, m.filling = moving, m.from, m.data, m.size, m, o
	e.fetch(o, opID(remote), loan)
}

// filled ends a fill, and hands the message on if its receive came meanwhile.
func (e *Engine) filled(o *op) {
	m, failed := o.mail, o.err != nil
	e.release(o)
	m.filling = nil
	if heir := e.lookup(m.heir); heir != nil && !failed {
		e.absorb(heir, 0, m.data)
	}
	if failed && m.heir == 0 {
		e.unindex(m)
	}
	if failed || m.heir != 0 {
		e.discard(m)
	}
}
