package engine

import (
	"bytes"
	"time"

	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/internal/engine/link"
	"github.com/rankwire/rankwire/internal/engine/queue"
	"github.com/rankwire/rankwire/internal/engine/wait"
	"github.com/rankwire/rankwire/internal/engine/window"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/transport"
)

const (
	// guardYields is how often a step gives way to the holder of a guard before it is
	// deferred, and retryPeriod how often it is then tried again.
	guardYields = 8
	retryPeriod = time.Millisecond
)

// targets takes the steps of one-sided calls on the parts of windows that this process
// maps. Peers ask for those on this rank's own parts, and this rank for those on any.
type targets struct {
	ops     *opTable
	comms   *commTable
	peers   *peerTable
	waiters *wait.Waiters

	// served counts the windows that some member reaches only through this rank.
	served int
	// stalled has the parts with deferred steps. No link rings when a guard is released,
	// so a timer calls onTimer, which calls retry.
	stalled map[*part]*Window
	onTimer func()

	grants []window.Grant
	old    []byte
	room   *staging
}

// part is one member's part of a window, as this rank sees it.
type part struct {
	window.Part
	size   int
	unit   int  // of WindowCard
	mapped bool // Data is there
	// attached is nil, except in this rank's own part of a dynamic window.
	attached *window.Attached
	// deferred has a step whose guard was not released, and all that came after it.
	deferred queue.Fifo[frame.Access]

	use
}

// ownPart returns the window and the part that a peer's access is for, or nil if the
// window has ended.
func (t *targets) ownPart(a *frame.Access) (*Window, *part) {
	c := t.comms.find(a.Comm)
	if c.window == nil || c.err != nil {
		return nil, nil
	}
	return c.window, &c.window.parts[c.rank]
}

// landing returns where the data of an arriving Put belongs, or nil for any other access.
func (t *targets) landing(h *transport.Header) (*Window, []byte) {
	a := frame.AccessOf(h, nil)
	if w, p := t.ownPart(&a); w != nil && a.Action == window.Put && !frame.IsSpread(h) && p.deferred.Len() == 0 && p.admits(a.Offset, a.Bytes, nil) {
		return w, p.Data[a.Offset:][:a.Bytes]
	}
	return nil, nil
}

// arrived handles a peer's access. If that is not allowed, it returns why its communicator must fail.
func (t *targets) arrived(a frame.Access) (*Comm, error) {
	w, p := t.ownPart(&a)
	if w == nil {
		return nil, nil
	}
	if err := p.decodeRuns(&a); err != nil {
		return w.comm, err
	}
	if a.Action < window.Flush && !p.admits(a.Offset, a.Bytes, a.Layout) {
		return w.comm, p.strayError(a.Origin, a.Action, a.Offset, a.Bytes)
	}
	t.submit(w, p, &a)
	return nil, nil
}

// submitOwn is submit for a step of this rank.
func (t *targets) submitOwn(w *Window, p *part, a *frame.Access) {
	_ = p.decodeRuns(a) // this rank has just encoded them
	t.submit(w, p, a)
}

func (p *part) decodeRuns(a *frame.Access) (err error) {
	if len(a.Runs) > 0 {
		a.Layout, err = layout.DecodeRuns(a.Runs, a.Bytes, p.size-a.Offset)
		a.Runs = nil
	}
	return err
}

// submit takes a step now, or else keeps a copy of it for retry.
func (t *targets) submit(w *Window, p *part, a *frame.Access) {
	if p.deferred.Len() == 0 {
		for range guardYields {
			if t.take(w, p, a) {
				return
			}
			t.waiters.YieldHolding()
		}
		if len(t.stalled) == 0 {
			time.AfterFunc(retryPeriod, t.onTimer)
		}
		t.stalled[p] = w
	}
	p.deferred.Push(*a).Operand = bytes.Clone(a.Operand)
}

// retry takes the deferred steps whose guards are free.
func (t *targets) retry() {
	for p, w := range t.stalled {
		for p.deferred.Len() > 0 && t.take(w, p, p.deferred.At(0)) {
			p.deferred.Pop()
		}
		if p.deferred.Len() == 0 {
			delete(t.stalled, p)
		}
	}
	if len(t.stalled) > 0 {
		time.AfterFunc(retryPeriod, t.onTimer)
	}
}

// take takes a step and answers it. It reports false, with no effect, if a guard is held.
func (t *targets) take(w *Window, p *part, a *frame.Access) (ok bool) {
	if a.Layout != nil {
		return t.takeSpread(w, p, a)
	}
	switch a.Action {
	case window.Put:
		place(p.Data[a.Offset:], a.Operand)
	case window.Get:
		t.answerInPlace(w, a, layout.Plain(p.Data[a.Offset:][:a.Bytes]))
	case window.Flush: // the answer must not pass the data of earlier Gets
		t.answerInPlace(w, a, layout.Plain(acknowledgement[:]))
	case window.Accumulate:
		return a.Bytes == 0 || p.Update(a.Step, a.Bytes, nil, a.Operand)
	case window.Lock, window.LockShared:
		t.grants, ok = p.Lock(a.Origin, a.Action == window.Lock, uint64(a.Answer.Recv), t.grants[:0])
		t.announceGrants(w)
		return ok
	case window.LockAhead:
		t.grants, ok = p.LockAhead(a.Origin, uint64(a.Answer.Recv), t.grants[:0])
		t.announceGrants(w)
		return ok
	case window.Unlock:
		t.grants, ok = p.Unlock(a.Origin, t.grants[:0])
		t.announceGrants(w)
		return ok
	default:
		return t.fetch(w, p, a)
	}
	return true
}

// acknowledgement is the answer to a Flush.
var acknowledgement [1]byte

// answerInPlace answers with data that the link may read later.
func (t *targets) answerInPlace(w *Window, a *frame.Access, data layout.Region) {
	if a.Origin == w.comm.rank {
		t.answerSelf(a.Answer, data)
	} else if origin := t.peers.get(w.comm.members[a.Origin]); origin.dead == nil {
		origin.SendRegion(a.Answer, data, (*reading)(w))
	}
}

// reading is a window as the owner of the data that links read from it.
type reading Window

func (*reading) Sent(int) {}

// fetch takes an atomic step that is answered with what it found.
func (t *targets) fetch(w *Window, p *part, a *frame.Access) bool {
	if cap(t.old) < a.Bytes {
		t.old = make([]byte, a.Bytes)
	}
	old := t.old[:a.Bytes]
	if !p.Update(a.Step, a.Bytes, old, a.Operand) {
		return false
	}
	t.answerWithCopy(w, a, old)
	return true
}

// answerWithCopy answers with data that may change once it returns.
func (t *targets) answerWithCopy(w *Window, a *frame.Access, data []byte) {
	if a.Origin == w.comm.rank {
		t.answerSelf(a.Answer, layout.Plain(data))
	} else {
		t.peers.get(w.comm.members[a.Origin]).Send(a.Answer.FrameWithCopy(data))
	}
}

func (t *targets) answerSelf(to frame.Data, data layout.Region) {
	o := t.ops.unfinished(to.Recv)
	if o == nil {
		return
	}
	if o.strided() {
		layout.Copy(o.region, data)
	} else {
		layout.Copy(layout.Plain(o.buf[to.Offset:]), data)
	}
	o.count(data.Len)
}

// announceGrants tells ranks that they hold a lock. Whoever changed the lock's queue does
// so, which need not be its owner.
func (t *targets) announceGrants(w *Window) {
	for _, g := range t.grants {
		if g.Rank == w.comm.rank {
			t.answerSelf(frame.Data{Recv: frame.OpID(g.Token)}, layout.Plain(acknowledgement[:]))
		} else {
			t.peers.get(w.comm.members[g.Rank]).Send(frame.Copied{Op: frame.OpID(g.Token), Bytes: len(acknowledgement)}.Frame())
		}
	}
}

// end makes sure that no link and no deferred step touches a window's memory again.
func (t *targets) end(w *Window) {
	for p := range t.peers.all() {
		p.Detach(func(owner link.Owner) bool { return owner == (*reading)(w) })
		if p.arriving.window == w {
			p.arriving.window, p.arriving.held = nil, nil
		}
	}
	for i := range w.parts {
		w.parts[i].deferred = queue.Fifo[frame.Access]{}
		delete(t.stalled, &w.parts[i])
	}
	if w.served {
		w.served = false
		t.served--
	}
}
