package engine

import "github.com/rankwire/rankwire/transport"

// A blocking call usually wants the very next frame from a rank on its host. It
// looks for that frame where it will land, and so needs no op and no matching.
// Anything else there, or too long a wait, leaves the call to the general way.
const (
	snatchBytes  = 8 << 10
	snatchPolls  = 128 // a few microseconds
	snatchYields = 32  // when ranks outnumber cores
)

// snatch returns the peer and the payload of a message that is next in line and
// whole, or a nil peer. The caller may then consume it.
func (e *Engine) snatch(g *Group, from, tag int, check uint64) (*peer, []byte) {
	p := e.peers[g.members[from]]
	if p == nil || p.queue == nil || e.unfinished > 0 || e.dirty || g.mail > 0 && e.findMail(envelope{g, from, tag}) != nil {
		return nil, nil
	}
	h, payload := p.queue.Peek(p.rank, e.pace.snatchPolls)
	for i := 0; h == nil && i < e.pace.snatchYields && e.contenders.Load() == 0; i++ {
		yieldCore()
		e.spreadOut()
		h, payload = p.queue.Peek(p.rank, 0)
	}
	if h == nil || int(h.Len) != len(payload) || !g.heads(h, from, tag, check) {
		return nil, nil
	}
	return p, payload
}

// heads reports whether a header is that of an eager message with an envelope and a check.
func (g *Group) heads(h *transport.Header, from, tag int, check uint64) bool {
	return h.Context == g.id && h.Check == check && h.Tag == uint32(tag) &&
		h.Kind == eagerFrame|uint32(tag>>32)*collectiveBit|uint32(from)<<sourceShift
}

// snatchPosted finishes the oldest of all posted receives, if its message is next in
// line and nothing else needs doing. A stream of Irecvs is drained this way.
func (e *Engine) snatchPosted(o *op) bool {
	if e.fresh.len() == 0 || *e.fresh.at(0) != o || e.posted.count > 0 || o.entry.source|o.entry.tag < 0 || o.rare ||
		e.dirty || len(e.backlog)+e.pulls.len()+e.ready.len() > 0 {
		return false
	}
	g := o.group()
	p := e.peers[g.members[o.entry.source]]
	if p == nil || p.queue == nil {
		return false
	}
	h, in := p.queue.Peek(p.rank, e.pace.snatchPolls/16)
	if h == nil || int(h.Len) != len(in) || len(in) > len(o.buf) || !g.heads(h, o.entry.source, o.entry.tag, o.check) {
		return false
	}
	e.fresh.drop()
	place(o.buf, in)
	o.size, p.lenient = len(in), false
	e.consume(p, len(in))
	e.finish(o, nil)
	return true
}

func (e *Engine) consume(p *peer, n int) {
	p.queue.Skip(p.rank)
	e.stats.BytesReceived += int64(n)
	e.repay(p, n)
}
