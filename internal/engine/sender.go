package engine

import (
	"github.com/rankwire/rankwire/internal/activity"
	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/internal/engine/match"
	"github.com/rankwire/rankwire/internal/engine/wait"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/transport"
)

const (
	// smallBytes is the largest message that is eager on every built-in transport.
	smallBytes = 16 << 10
	// lendBytes is the size above which a direct link lends a message that it offers.
	lendBytes = 4 << 10
	// A registered buffer is read with no system call, so its eager limit is only where one copy
	// and a handshake beat two copies. That is later in a collective, whose rounds wait for each handshake.
	registeredEagerBytes, registeredStepBytes = 16 << 10, 48 << 10
)

// sender is the sending side of messages.
type sender struct {
	ops    *opTable
	clock  *wait.Clock
	stats  *activity.Stats
	heat   *memory.Heat
	strict bool // only a collective's messages are eager
	direct []transport.Direct
	idle   bool // as their peers have been told
}

// send starts a message to a peer, which has rank `to` in c. It returns nil if buf is
// free again already.
func (s *sender) send(c *Comm, p *peer, to, tag int, signature uint64, buf []byte) *op {
	return s.sendAs(c, p, to, tag, signature, buf, false)
}

// sendAs is send with the choice to copy even a registered buffer, if it fits the queue.
func (s *sender) sendAs(c *Comm, p *peer, to, tag int, signature uint64, buf []byte, copied bool) *op {
	s.stats.BytesSent += int64(len(buf))
	m := c.message(tag, signature)
	if !p.FitsEager(len(buf)) || s.strict && !m.Collective() || len(buf) > registeredEagerBytes && !copied && lendsRegistered(p, m, buf) {
		return s.offer(c, p, to, m, layout.Plain(buf), false)
	}
	rest := p.SendEager(m, buf)
	if rest == nil {
		return nil
	}
	o := s.ops.start(sendOp, c, to, tag)
	o.state, o.peer, o.buf, o.size = moving, p, buf, len(buf)
	rest.Owner = o
	return o
}

func lendsRegistered(p *peer, m frame.Message, buf []byte) bool {
	return p.Direct != nil && (len(buf) > registeredStepBytes || !m.Collective()) && p.Direct.Registered(buf)
}

// sendOffered is send for data that its receiver is to copy, however small.
func (s *sender) sendOffered(c *Comm, p *peer, to, tag int, signature uint64, buf []byte) *op {
	s.stats.BytesSent += int64(len(buf))
	return s.offer(c, p, to, c.message(tag, signature), layout.Plain(buf), false)
}

// sendRegion is send for data that may be strided. A synchronous message is always
// offered, so that its send ends only after a receive has matched it.
func (s *sender) sendRegion(c *Comm, p *peer, to, tag int, signature uint64, data layout.Region, synchronous bool) *op {
	if data.Layout == nil && !synchronous {
		return s.send(c, p, to, tag, signature, data.Memory)
	}
	s.stats.BytesSent += int64(data.Len)
	m := c.message(tag, signature)
	if synchronous || data.Len > p.PackLimit() || !p.FitsEager(data.Len) || s.strict && !m.Collective() {
		return s.offer(c, p, to, m, data, synchronous)
	}
	p.SendEagerPacked(m, &data)
	return nil
}

func (m *membership) message(tag int, signature uint64) frame.Message {
	return frame.Message{Comm: m.id, Envelope: match.Envelope{Source: m.rank, Tag: tag}, Signature: signature}
}

func (s *sender) offer(c *Comm, p *peer, to int, m frame.Message, data layout.Region, synchronous bool) *op {
	o := s.ops.start(sendOp, c, to, m.Tag)
	o.peer, o.size = p, data.Len
	o.setRegion(data)
	if synchronous && !s.strict { // in a strict job every send is, and a cycle of them is reported
		o.hasRare, o.synchronous = true, true
	}
	offer := frame.Offer{Size: data.Len, Send: o.id, Synchronous: synchronous}
	if p.Direct != nil && data.Len > lendBytes && data.Layout == nil {
		offer.Loan = o.lend(data.Memory, transport.Readable)
		offer.SmallPages = !s.heat.Huge(data.Memory)
	}
	p.Send(offer.Frame(m))
	return o
}

// serve answers a receiver's request. It writes into the receiver's buffer as far as it
// can, and sends the rest in data frames.
func (s *sender) serve(p *peer, r frame.Request) {
	o := s.ops.unfinished(r.Send)
	if o == nil {
		return
	}
	o.state = moving
	if o.strided() {
		p.SendRegion(frame.Data{Recv: r.Recv, Offset: r.Start}, o.region.Slice(r.Start, r.End-r.Start), o)
		return
	}
	data, written := o.buf[r.Start:r.End], 0
	if r.Into != (transport.Loan{}) {
		began := s.clock.Elapsed()
		written = writeInto(p, r.Into, data)
		if written > 0 {
			p.Send(frame.Copied{Op: r.Recv, Bytes: written, Took: s.clock.Elapsed() - began}.Frame())
		}
	}
	if written < len(data) {
		p.SendData(frame.Data{Recv: r.Recv, Offset: r.Start + written}, data[written:], o)
	}
	if written > 0 {
		o.count(written)
	}
}

// writeInto copies data into a peer's loan, and returns how much it could.
func writeInto(p *peer, loan transport.Loan, data []byte) (written int) {
	for written < len(data) && p.Direct.Borrow(p.Rank, loan) {
		piece := data[written:min(len(data), written+copyBytes)]
		n := p.Direct.Write(p.Rank, loan, written, piece)
		if torn := p.Direct.Return(p.Rank); torn != nil {
			break
		}
		written += n
		if n < len(piece) {
			break
		}
	}
	return written
}

// setIdle tells the receivers of lent buffers whether this rank has time to write a
// share of them.
func (s *sender) setIdle(idle bool) {
	if idle != s.idle {
		s.publishIdle(idle)
	}
}

func (s *sender) publishIdle(idle bool) {
	s.idle = idle
	for _, d := range s.direct {
		d.SetIdle(idle)
	}
}
