package engine

import (
	"time"

	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/internal/engine/queue"
	"github.com/rankwire/rankwire/internal/engine/wait"
	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/transport"
)

const (
	// copyBytes bounds one copy from or to a peer's memory, and so the time for which it
	// keeps the lock, and for which a recall must wait.
	copyBytes = 1 << 20
	// firstBytes is the first copy through the kernel from a sender that is busy.
	firstBytes = 32 << 10
	// reduceBytes is what a reducing receive copies at a time, to find it in cache.
	reduceBytes = 256 << 10
	// helpBytes is the smallest message for which two copiers beat one.
	helpBytes = 48 << 10
	// crowdedHelpBytes is the same where the sender must first get a core.
	crowdedHelpBytes = 2 << 20
	// maxHelpBytes bounds a sender's share, for which it answers nobody.
	maxHelpBytes = 256 << 20
)

// fetcher gets the data of offered messages. If the offer has a loan, it pulls the data
// from the sender's memory, and asks a sender that is idle to write the last part.
// Whatever cannot be copied so, or only slowly, is requested and comes in data frames.
type fetcher struct {
	ops        *opTable
	clock      *wait.Clock
	heat       *memory.Heat
	crowded    bool // ranks outnumber cores
	fastQueues bool
	pulls      queue.Fifo[frame.OpID]
	staging    []byte
}

// fetch is the progress of one receive in the fetcher.
type fetch struct {
	offer   frame.Offer
	pulling bool
	at, end int // it has yet to pull these bytes

	helped bool
	// The times of the two copies. Until this rank's has ended, pulled is its start.
	pulled, written time.Duration
}

// start begins to get an offered message into a receive's buffer.
func (f *fetcher) start(o *op, offer frame.Offer) {
	o.hasRare, o.offer, o.end = true, offer, o.size
	if offer.Loan == (transport.Loan{}) || o.strided() {
		o.requestRange(0, o.size, transport.Loan{})
		return
	}
	o.pulling = true
	f.pulls.Push(o.id)
}

func (o *op) requestRange(start, end int, into transport.Loan) {
	o.peer.Send(frame.Request{Send: o.offer.Send, Recv: o.id, Start: start, End: end, Into: into}.Frame())
}

// pull copies the next piece of the oldest receive that has a loan. An error means that
// this receive has reduced data that was being withdrawn.
func (f *fetcher) pull() (*op, error) {
	o := f.ops.unfinished(*f.pulls.At(0))
	if o == nil {
		f.pulls.Pop()
		return nil, nil
	}
	n, err := f.read(o)
	if err != nil {
		return o, err
	}
	o.at += n
	if n > 0 && o.at < o.end {
		return o, nil
	}
	f.pulls.Pop()
	o.pulling = false
	if o.at < o.end {
		o.requestRange(o.at, o.end, transport.Loan{})
	}
	if o.at > 0 {
		o.peer.Send(frame.Copied{Op: o.offer.Send, Bytes: o.at}.Frame())
		if o.helped {
			o.pulled = f.clock.Elapsed() - o.pulled
			o.balance()
		}
		o.peer.received += int64(o.at)
		o.count(o.at)
	}
	return o, nil
}

// coresAreTaken reports whether a sender could work on a receive only in place of another rank.
func (f *fetcher) coresAreTaken(o *op) bool { return f.crowded && o.parent != nil }

// askForHelp has an idle sender write the last part of a large message, from the start
// of a page on. A rank with loans of its own is about to be asked the same.
func (f *fetcher) askForHelp(o *op) {
	p := o.peer
	if o.size < helpBytes || o.operand != nil || f.ops.lentSends > 0 || f.coresAreTaken(o) || f.crowded && o.size < crowdedHelpBytes || !p.Direct.Idle(p.Rank) {
		return
	}
	split := o.size - min(o.size/256*p.helpShare, maxHelpBytes)
	split -= int(memory.Address(o.buf[split:])) & (memory.PageBytes - 1)
	if split > 0 {
		o.end, o.helped, o.pulled = split, true, f.clock.Elapsed()
		o.requestRange(split, o.size, o.lend(o.buf[split:o.size], transport.Writable))
	}
}

// read copies or reduces the next piece of a receive's loan, and returns its length.
// Zero means that the rest is to come in frames.
func (f *fetcher) read(o *op) (n int, err error) {
	d, from := o.peer.Direct, o.peer.Rank
	if !d.Borrow(from, o.offer.Loan) {
		return 0, nil
	}
	view := d.View(from, o.offer.Loan, o.at, min(o.end-o.at, copyBytes))
	if o.at == 0 && (view != nil || !f.kernelIsSlower(o)) {
		f.askForHelp(o)
	}
	n = min(o.end-o.at, copyBytes)
	switch {
	case view == nil:
		return f.readUnmapped(o, n), nil
	case o.operand != nil:
		o.reducePiece(o.at, view[:n])
		return n, d.Return(from)
	}
	placePart(o.buf[o.at:], view[:n], o.amid())
	if torn := d.Return(from); torn != nil {
		return 0, nil
	}
	return n, nil
}

// readUnmapped is read for at most n bytes of a borrowed loan that only the kernel can reach.
func (f *fetcher) readUnmapped(o *op, n int) int {
	d, from := o.peer.Direct, o.peer.Rank
	if !o.helped && !f.coresAreTaken(o) && f.prefersQueue(o) {
		if d.Idle(from) {
			_ = d.Return(from) // nothing was read
			return 0
		}
		n = min(n, max(o.at, firstBytes)) // it may be about to wait
	}
	piece := o.buf[o.at:][:n]
	if o.operand != nil {
		piece = f.landing(o, piece[:min(n, reduceBytes)])
	}
	read := d.Read(from, o.offer.Loan, o.at, piece)
	if torn := d.Return(from); torn != nil || !read {
		return 0
	}
	if o.operand != nil {
		o.reducePiece(o.at, piece)
	}
	return len(piece)
}

// prefersQueue reports whether a receive is faster through a queue that its sender has time to
// fill. The kernel has no streaming stores for a large result.
func (f *fetcher) prefersQueue(o *op) bool {
	return f.kernelIsSlower(o) || o.operand == nil && o.amid() >= memory.CacheBytes
}

// kernelIsSlower reports whether the queue beats even two cores that copy through the kernel.
// That pins small pages one by one.
func (f *fetcher) kernelIsSlower(o *op) bool { return o.offer.SmallPages || f.fastQueues }

// landing returns where a piece to be reduced is read to: its own place, unless that
// holds the other operand or the piece may cut an element.
func (f *fetcher) landing(o *op, place []byte) []byte {
	if memory.Address(o.buf) != memory.Address(o.operand) && firstBytes%o.parent.elemSize == 0 {
		return place
	}
	if f.staging == nil {
		f.staging = make([]byte, reduceBytes)
	}
	return f.staging[:len(place)]
}

// copied takes a peer's word that it has read some of a send, or written some of a receive.
func (f *fetcher) copied(c frame.Copied) {
	o := f.ops.unfinished(c.Op)
	if o == nil {
		return
	}
	o.state = moving
	if o.helped {
		o.written = c.Took
		o.peer.received += int64(c.Bytes)
		o.balance()
	} else if o.kind == sendOp && o.lent() {
		f.heat.NoteRead(o.buf[:c.Bytes])
	}
	o.count(c.Bytes)
}

// balance moves the sender's share of later messages toward where both copies would end
// together, once both of this one are timed. Writing into another core's cache can be
// several times slower than reading from it.
func (o *op) balance() {
	if o.written == 0 || o.at < o.end {
		return
	}
	ours, theirs := float64(o.end)/float64(o.pulled+1), float64(o.size-o.end)/float64(o.written)
	o.peer.helpShare = min(max((3*o.peer.helpShare+int(256*theirs/(ours+theirs)))/4, 8), 128)
}
