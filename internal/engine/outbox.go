package engine

import (
	"bytes"

	"github.com/rankwire/rankwire/internal/codec"
	"github.com/rankwire/rankwire/transport"
)

// frame is one that its link has not yet taken whole.
type frame struct {
	header  transport.Header
	payload []byte // or else words, if the header has a length
	words   words
	begun   bool
	taken   int
	op      *op // whose buffer the payload is
}

func (f *frame) rest() []byte {
	if f.payload == nil {
		return f.words[f.taken:f.header.Len]
	}
	return f.payload[f.taken:]
}

// dataRange is part of a message that a receiver has asked for. It turns into
// frames one at a time, so that other frames can pass.
type dataRange struct {
	local, remote opID
	at, end       int
}

// send starts a message. It returns nil if buf is free again already.
func (e *Engine) send(g *Group, to, tag int, check uint64, buf []byte) *op {
	p, h := e.peer(g.members[to]), &e.header
	e.stats.BytesSent += int64(len(buf))
	cost := charge(len(buf))
	if len(buf) > p.eager || cost > p.credit || e.Strict && tag < collectiveTag ||
		len(buf) > mappedEager && p.direct != nil && p.direct.Mapped(buf) {
		return e.offer(g, p, to, tag, check, buf)
	}
	p.credit -= cost
	g.address(h, eagerFrame, tag)
	h.Check, h.Len = check, uint32(len(buf))
	taken, begun := 0, false
	if !p.waiting {
		taken, begun = p.link.Begin(p.rank, h, buf)
		e.dirty, p.sent = e.dirty || p.stream, true
		if begun && taken == len(buf) {
			return nil
		}
	}
	o := e.newOp(sendOp, g, to, tag)
	o.state, o.peer, o.size = moving, p, len(buf)
	p.frames.push(frame{header: *h, payload: buf, begun: begun, taken: taken, op: o})
	e.enlist(p)
	return o
}

func (e *Engine) enlist(p *peer) {
	if !p.waiting {
		p.waiting = true
		e.backlog = append(e.backlog, p)
	}
}

// emit sends a frame of the engine's own, now or as soon as it can.
func (e *Engine) emit(p *peer, f frame) {
	if p.err != nil {
		return
	}
	queued := p.frames.push(f)
	if !p.waiting && e.write(p, queued) {
		p.frames.pop()
	} else {
		e.enlist(p)
	}
}

func (e *Engine) signal(p *peer, h transport.Header) { e.emit(p, frame{header: h}) }

func (e *Engine) emitWords(p *peer, h transport.Header, w words) {
	h.Len = uint32(len(w))
	e.emit(p, frame{header: h, words: w})
}

// emitValue sends one of the engine's message structs.
func emitValue[T any](e *Engine, p *peer, h transport.Header, value T) {
	payload, err := codec.Marshal(value)
	if err != nil {
		panic(err) // they have only plain fields
	}
	h.Len = uint32(len(payload))
	e.emit(p, frame{header: h, payload: payload})
}

// write offers the link what is left of a frame, and reports whether it took all.
func (e *Engine) write(p *peer, f *frame) bool {
	e.dirty, p.sent = e.dirty || p.stream, true
	if f.begun {
		f.taken += p.link.Continue(p.rank, f.rest())
	} else {
		f.taken, f.begun = p.link.Begin(p.rank, &f.header, f.rest())
	}
	return f.begun && f.taken == int(f.header.Len)
}

func (e *Engine) pumpAll() (busy bool) {
	for i := 0; i < len(e.backlog); {
		p := e.backlog[i]
		if e.pump(p) {
			busy = true
		}
		if p.waiting = p.frames.len()+p.ranges.len() > 0; p.waiting {
			i++
			continue
		}
		last := len(e.backlog) - 1
		e.backlog[i], e.backlog = e.backlog[last], e.backlog[:last]
	}
	return busy
}

// pump writes a peer's queued frames, and at most one new data frame.
func (e *Engine) pump(p *peer) (busy bool) {
	if p.frames.len() == 0 && p.ranges.len() > 0 {
		e.cut(p)
		busy = true
	}
	for p.frames.len() > 0 {
		f := p.frames.at(0)
		if before := f.taken; !e.write(p, f) {
			return busy || f.taken > before
		}
		busy = true
		if done := p.frames.pop(); done.op != nil {
			e.count(done.op, int(done.header.Len))
		}
	}
	return busy
}

// cut makes the next data frame of the oldest range.
func (e *Engine) cut(p *peer) {
	r := p.ranges.at(0)
	o := e.lookup(r.local)
	if o != nil {
		n := min(r.end-r.at, transport.MaxPayload)
		h := transport.Header{Kind: dataFrame, Context: uint64(r.remote), Check: uint64(r.at), Len: uint32(n)}
		p.frames.push(frame{header: h, payload: o.buf[r.at:][:n], op: o})
		r.at += n
	}
	if o == nil || r.at == r.end {
		p.ranges.pop()
	}
}

// detach makes the frames of doomed ops independent of their buffers. They still
// go out, as the link may have begun one and the credit is spent.
func (p *peer) detach(doomed func(*op) bool) {
	for i := range p.frames.len() {
		if f := p.frames.at(i); f.op != nil && doomed(f.op) {
			f.payload, f.op = bytes.Clone(f.payload), nil
		}
	}
	if p.in.op != nil && doomed(p.in.op) {
		p.in.op = nil
	}
}
