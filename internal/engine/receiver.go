package engine

import (
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/internal/activity"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/internal/engine/link"
	"github.com/rankwire/rankwire/internal/engine/queue"
	"github.com/rankwire/rankwire/internal/engine/wait"
	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/internal/schedule"
)

// receiver is the receiving side of messages: it pairs them with receives, and keeps
// those that are unexpected.
type receiver struct {
	ops      *opTable
	comms    *commTable
	peers    *peerTable
	fetcher  *fetcher
	disputes *disputes
	links    *link.Set
	waiters  *wait.Waiters
	buffers  *queue.Buffers
	stats    *activity.Stats
	heat     *memory.Heat

	spares queue.Spares[message]
}

// post matches a new receive with the oldest message that suits it, or leaves it to wait
// for one.
func (r *receiver) post(o *op) {
	c := o.comm
	if c.unexpected.Len() > 0 {
		if m := c.unexpected.Find(o.entry.Envelope); m != nil {
			c.unexpected.Remove(m)
			r.deliver(o, m)
			return
		}
	}
	c.posted.Add(&o.entry)
}

// withdraw takes a receive or a probe out of the queues that messages are matched with.
func (r *receiver) withdraw(o *op) {
	switch o.kind {
	case probeOp:
		o.comm.probes = slices.DeleteFunc(o.comm.probes, func(p *op) bool { return p == o })
	case recvOp:
		o.comm.posted.Remove(&o.entry)
	}
}

// beginEager returns the receive that takes the data of an arriving eager message, or nil
// if the data is not wanted. Expected is false if no receive is posted for it.
func (r *receiver) beginEager(p *peer, m frame.Message, size int) (o *op, expected bool) {
	o = r.comms.find(m.Comm).posted.Take(m.Envelope)
	if o == nil {
		return nil, false
	}
	p.Consumed(size)
	if !r.accept(o, p, m, size) {
		return nil, true
	}
	return o, true
}

// offered handles the offer of a message.
func (r *receiver) offered(p *peer, m frame.Message, offer frame.Offer) {
	if p.dead != nil { // the data died with it
		return
	}
	c := r.comms.find(m.Comm)
	if o := c.posted.Take(m.Envelope); o != nil {
		r.takeOffer(o, p, m, offer)
		return
	}
	kept := r.spares.Get()
	kept.Body = messageBody{from: p, head: m, size: offer.Size, offered: true, offer: offer}
	if r.keep(c, kept) && p.prefetch && !m.Collective() {
		r.prefetch(c, kept)
	}
}

func (r *receiver) takeOffer(o *op, p *peer, m frame.Message, offer frame.Offer) {
	collective := o.parent != nil
	wanted := r.accept(o, p, m, offer.Size)
	switch {
	case wanted && offer.Size > 0:
		r.fetcher.start(o, offer)
	case wanted:
		p.Send(frame.Copied{Op: offer.Send}.Frame())
		o.finish(nil)
	case !collective: // a message that its receive refuses still counts as received
		p.Send(frame.Copied{Op: offer.Send, Bytes: offer.Size}.Frame())
	}
}

// accept pairs a receive with a message, and reports whether it wants the data. If not,
// the receive has failed, or will with its collective.
func (r *receiver) accept(o *op, p *peer, m frame.Message, size int) bool {
	o.state, o.peer, o.size = moving, p, size
	if o.parent != nil {
		if o.hasRare && o.part != nil && m.Signature == o.signature {
			o.buf = o.part.resize(size/o.parent.elemSize, o.parent.elemSize)
		}
		if m.Signature != o.signature || size != o.room() && !o.toleratesShort() {
			r.disputeStep(o, m)
			return false
		}
		r.stats.BytesReceived += int64(size)
		return true
	}
	o.entry.Envelope = m.Envelope
	p.prefetch = false
	if m.Signature != o.signature || size > o.room() {
		if err := o.adapt(datatype.Type(m.Signature)); err != nil {
			o.finish(err)
			return false
		}
	}
	r.stats.BytesReceived += int64(size)
	if !o.strided() {
		r.heat.Note(o.buf[:size])
	}
	return true
}

// toleratesShort reports whether a step of a collective takes a message that does not fill it.
func (o *op) toleratesShort() bool { return o.parent.lenient && o.size > 0 && o.size < o.room() }

// disputeStep handles a message that does not fit the step of a collective that it matched.
func (r *receiver) disputeStep(o *op, m frame.Message) {
	detail := ""
	if m.Signature == o.signature {
		detail = fmt.Sprintf("rank %d sent %d bytes where rank %d expects %d", o.peer.Rank, o.size, o.comm.members[o.comm.rank], o.room())
	}
	r.disputes.open(o.comm, o.peer, m.Tag, detail)
}

// adapt sees whether a receive can take a message that is not just what it named.
func (o *op) adapt(sent datatype.Type) error {
	want := datatype.Type(o.signature)
	if sent != want && sent != datatype.Bytes && want != datatype.Bytes || o.size%want.Size() != 0 {
		return fmt.Errorf("%w: the message has %d x %v, and the buffer is of %v", fault.ErrMismatch, sent.Count(o.size), sent, want)
	}
	if o.alloc != nil {
		o.buf = o.alloc(o.size)
	}
	if o.size > o.room() && want == datatype.Bytes {
		return fmt.Errorf("%w: it has %d bytes, and the buffer has room for %d", fault.ErrTruncated, o.size, o.room())
	}
	if o.size > o.room() {
		return fmt.Errorf("%w: it has %d x %v, and the buffer's length is %d", fault.ErrTruncated, want.Count(o.size), want, want.Count(o.room()))
	}
	return nil
}

// absorb gives a receive the bytes of its message from an offset on.
func (o *op) absorb(at int, piece []byte) {
	o.store(at, piece)
	o.peer.received += int64(len(piece))
	o.count(len(piece))
}

func (o *op) store(at int, piece []byte) {
	switch {
	case o.operand != nil:
		o.reducePiece(at, piece)
	case o.strided():
		o.region.Unpack(at, piece)
	default:
		placePart(o.buf[at:], piece, o.amid())
	}
}

// amid is how much the call that waits for a receive writes in all. That of many receives
// counts half, because no source of their size competes for the cache.
func (o *op) amid() int {
	if o.parent != nil {
		return max(o.size, len(o.parent.buffers[schedule.Dst]))
	}
	return max(o.size, o.table.awaitedBytes/2)
}

// place copies a piece, unless the transport has read it into place.
func place(dst, piece []byte) { placePart(dst, piece, len(piece)) }

// placePart is place for a piece of a message of some size.
func placePart(dst, piece []byte, size int) {
	if len(piece) == 8 {
		*(*[8]byte)(dst) = [8]byte(piece)
	} else if memory.Address(dst) != memory.Address(piece) {
		memory.Move(dst, piece, size)
	}
}
