package engine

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
	if h == nil || h.Context != g.id || h.Check != check || h.Tag != uint32(tag) || int(h.Len) != len(payload) ||
		h.Kind != eagerFrame|uint32(tag>>32)*collectiveBit|uint32(from)<<sourceShift {
		return nil, nil
	}
	return p, payload
}

func (e *Engine) consume(p *peer, n int) {
	p.queue.Skip(p.rank)
	e.stats.BytesReceived += int64(n)
	e.repay(p, n)
}
