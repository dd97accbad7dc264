// Package link sends frames to peers. A transport may take part of a frame or refuse
// it, so a [Link] queues what is left, and keeps eager messages within their
// receiver's credit. A [Set] drives all of a rank's links and transports.
package link

import (
	"bytes"

	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/internal/engine/queue"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/transport"
)

// Owner is a send whose buffer a link reads after the call that gave it.
type Owner interface {
	// Sent says that the link is done with n more bytes of the buffer.
	Sent(n int)
}

// Link is the way to one peer. Frames leave in the order given, except that they
// pass the data of SendData.
type Link struct {
	Rank      int // the peer's, in the world
	Transport transport.Transport
	Direct    transport.Direct // Transport, if it is one
	Queue     transport.Queue  // likewise
	// EagerLimit is the largest message that may be sent before it is requested.
	EagerLimit int

	set      *Set
	buffered bool // the transport holds frames back until Flush
	credit   credit
	frames   queue.Fifo[Pending]
	parts    queue.Fifo[part]
	backlog  bool // it has some of those, and is on the set's list
	used     bool
	dropped  bool
}

// Pending is a frame that its transport has not yet taken whole.
type Pending struct {
	frame.Frame
	Owner Owner // of its payload, or nil
	begun bool
	taken int
	// packed says that the payload is a copy, which goes back to the set's pool.
	packed bool
}

func (p *Pending) rest() []byte {
	if p.Payload == nil {
		return p.Words[p.taken:p.Header.Len]
	}
	return p.Payload[p.taken:]
}

// part is data that a receiver has asked for. It is cut into frames one at a time,
// so that other frames can pass.
type part struct {
	frame.Data
	rest  layout.Region
	owner Owner
}

// Used reports whether anything was ever sent.
func (l *Link) Used() bool { return l.used }

// Backlogged reports whether frames wait for the transport.
func (l *Link) Backlogged() bool { return l.backlog }

// FitsEager reports whether a message of n bytes may be sent eagerly now.
func (l *Link) FitsEager(n int) bool { return n <= l.EagerLimit && cost(n) <= l.credit.available }

// SendEager sends a message that FitsEager. It returns nil if buf is free again.
// Otherwise the caller sets the result's Owner.
func (l *Link) SendEager(m frame.Message, buf []byte) *Pending {
	l.credit.available -= cost(len(buf))
	h := &l.set.header
	m.Fill(h, frame.KindEager, len(buf))
	taken, begun := 0, false
	if !l.backlog {
		taken, begun = l.Transport.Begin(l.Rank, h, buf)
		l.wrote()
		if begun && taken == len(buf) {
			return nil
		}
	}
	return l.queueEager(buf, taken, begun)
}

func (l *Link) queueEager(buf []byte, taken int, begun bool) *Pending {
	l.joinBacklog()
	return l.frames.Push(Pending{Frame: frame.Frame{Header: l.set.header, Payload: buf}, begun: begun, taken: taken})
}

// PackLimit is the most strided data that goes into one frame.
func (l *Link) PackLimit() int {
	if l.Queue != nil {
		return min(l.EagerLimit, queuePackBytes)
	}
	return min(l.EagerLimit, packBytes)
}

const (
	// packBytes is worth a system call, and stays in cache until the transport has taken it.
	packBytes = 256 << 10
	// queuePackBytes stays in a near cache on its way into a queue.
	queuePackBytes = 32 << 10
)

// SendEagerPacked is SendEager for strided data, which is free again at once.
func (l *Link) SendEagerPacked(m frame.Message, data *layout.Region) {
	buf := l.set.packing.Get(data.Len)
	data.Pack(buf, 0)
	if rest := l.SendEager(m, buf); rest != nil {
		rest.packed = true
	} else {
		l.set.packing.Put(buf)
	}
}

// Consumed says that an eager message of n bytes from the peer takes no more memory.
func (l *Link) Consumed(n int) {
	l.credit.owed += cost(n)
	if l.credit.owed >= l.credit.window/4 {
		l.returnCredit()
	}
}

func (l *Link) returnCredit() {
	l.Send(frame.Credit{Bytes: l.credit.owed}.Frame())
	l.credit.owed = 0
}

// AddCredit takes a frame from the peer.
func (l *Link) AddCredit(c frame.Credit) { l.credit.available += c.Bytes }

// Send sends a frame that carries no user data, now or as soon as it can.
func (l *Link) Send(f frame.Frame) { l.Post(f) }

// Post is Send for a frame whose payload may be a user's. It returns nil if that is free
// again. Otherwise the caller sets the result's Owner.
func (l *Link) Post(f frame.Frame) *Pending {
	if l.dropped {
		return nil
	}
	pending := l.frames.Push(Pending{Frame: f})
	if !l.backlog && l.write(pending) {
		l.frames.Pop()
		return nil
	}
	l.joinBacklog()
	return pending
}

// SendData sends data of any length that a receiver has requested.
func (l *Link) SendData(to frame.Data, data []byte, owner Owner) {
	l.SendRegion(to, layout.Plain(data), owner)
}

// SendRegion is SendData for data that may be strided. Such data is packed one frame at a
// time, so the receiver unpacks one piece while this rank packs the next.
func (l *Link) SendRegion(to frame.Data, data layout.Region, owner Owner) {
	l.parts.Push(part{to, data, owner})
	l.joinBacklog()
}

func (l *Link) joinBacklog() {
	if !l.backlog {
		l.backlog = true
		l.set.backlog = append(l.set.backlog, l)
	}
}

func (l *Link) wrote() {
	l.used = true
	if l.buffered {
		l.set.unflushed = true
	}
}

// write offers the transport what is left of a frame, and reports whether it took all.
func (l *Link) write(p *Pending) bool {
	l.wrote()
	if p.begun {
		p.taken += l.Transport.Continue(l.Rank, p.rest())
	} else {
		p.taken, p.begun = l.Transport.Begin(l.Rank, &p.Header, p.rest())
	}
	return p.begun && p.taken == int(p.Header.Len)
}

// drain writes the queued frames and at most one new data frame, and reports whether
// the transport took anything.
func (l *Link) drain() (busy bool) {
	if l.frames.Len() == 0 && l.parts.Len() > 0 {
		l.cutFrame()
		busy = true
	}
	for l.frames.Len() > 0 {
		p := l.frames.At(0)
		if before := p.taken; !l.write(p) {
			return busy || p.taken > before
		}
		busy = true
		done := l.frames.Pop()
		if done.packed {
			l.set.packing.Put(done.Payload)
		}
		if done.Owner != nil {
			done.Owner.Sent(int(done.Header.Len))
		}
	}
	return busy
}

// cutFrame makes the next data frame of the oldest part.
func (l *Link) cutFrame() {
	p := l.parts.At(0)
	piece, packed := p.rest.Memory[:min(len(p.rest.Memory), transport.MaxPayload)], p.rest.Layout != nil
	if packed {
		piece = l.set.packing.Get(min(p.rest.Len, l.PackLimit()))
		p.rest.Pack(piece, 0)
	}
	if n := len(piece); n > 0 {
		l.frames.Push(Pending{Frame: p.Frame(piece), Owner: p.owner, packed: packed})
		p.rest = p.rest.Slice(n, p.rest.Len-n)
		p.Offset += n
	}
	if p.rest.Len == 0 {
		l.parts.Pop()
	}
}

// Detach stops reading the buffers of the owners that a test picks. Their queued
// frames still go out, from a copy, because the transport may have begun one and
// their credit is spent. The rest of their data does not, and nor does that of
// a one-sided call.
func (l *Link) Detach(pick func(Owner) bool) {
	for i := range l.frames.Len() {
		switch p := l.frames.At(i); {
		case p.Owner == nil || !pick(p.Owner):
		case !p.begun && frame.KindOf(&p.Header) == frame.KindAccess:
			p.Header.Len, p.Payload, p.Owner = 0, nil, nil
		default:
			p.Payload, p.Owner, p.packed = bytes.Clone(p.Payload), nil, false
		}
	}
	for i := range l.parts.Len() {
		if p := l.parts.At(i); p.owner != nil && pick(p.owner) {
			p.rest, p.owner = layout.Region{}, nil
		}
	}
}

// Drop discards what waits for a peer that is dead, and all that Send is given later.
func (l *Link) Drop() {
	l.frames, l.parts, l.dropped = queue.Fifo[Pending]{}, queue.Fifo[part]{}, true
}
