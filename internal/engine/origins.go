package engine

import (
	"cmp"

	"github.com/rankwire/rankwire/internal/activity"
	"github.com/rankwire/rankwire/internal/engine/callsite"
	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/engine/window"
	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/transport"
)

const (
	// stepOverhead is what a target needs to keep a deferred step, apart from its operand.
	stepOverhead = 128
	// unflushedLimit bounds what a target keeps for one origin while a guard stays held.
	unflushedLimit = 16 << 20
)

// origins is the calling side of one-sided calls. It cuts each into steps, and takes them
// itself where it maps the part. The others go to the part's owner as frames.
type origins struct {
	ops     *opTable
	peers   *peerTable
	targets *targets
	stats   *activity.Stats
}

// use is how this rank is using a part.
type use struct {
	// unflushed is the cost of the steps that may not have been taken yet, and flushed
	// that of all steps before them.
	unflushed, flushed int
	listed             bool // in Window.touched
	// borrowing is the total cost up to the last step that still used a buffer of an Issue.
	borrowing int

	lock     lockUse
	lockedAt callsite.Stack
}

func (u *use) dirty() bool   { return u.unflushed > 0 }
func (u *use) borrows() bool { return u.borrowing > u.flushed }

// markFlushed records that the steps up to some total cost have been taken. Other goroutines
// may have added steps since, or flushed more.
func (u *use) markFlushed(upTo int) {
	if upTo > u.flushed {
		u.unflushed, u.flushed = u.unflushed-(upTo-u.flushed), upTo
	}
}

type lockUse uint8

const (
	unlocked lockUse = iota
	locking
	locked
)

// accessLabels names the ops of one-sided calls.
var accessLabels = func() (labels [window.Actions]*mismatch.Label) {
	for a := range window.Actions {
		labels[a] = mismatch.NewLabel(a.String())
	}
	return labels
}()

// start begins a valid access. It returns nil if that has ended already.
func (og *origins) start(w *Window, a *Access, dst, src []byte) *op {
	p, n, done := &w.parts[a.Rank], a.bytes(dst, src), 0
	og.stats.BytesSent += int64(len(src))
	og.stats.BytesReceived += int64(len(dst))
	if p.mapped && p.deferred.Len() == 0 {
		done = takeDirectly(p, a, n, dst, src)
	}
	if done == n || a.Action == window.Accumulate && a.Op == window.Keep {
		return nil
	}
	o := og.open(w, a.Rank, a.Action, n-done)
	o.buf = dst
	if !a.Action.Answered() {
		o.buf = src
	}
	for step := (frame.Access{Step: a.step()}); done < n; done += step.Bytes {
		step.Offset, step.Bytes = a.Offset+done, a.stepBytes(done, n)
		step.Answer, step.Operand = frame.Data{Recv: o.id, Offset: done}, a.operand(src, done, step.Bytes)
		og.submit(w, a.Rank, &step, o)
	}
	return o
}

// takeDirectly does as much of an access of n bytes as the guards allow, and returns how much.
func takeDirectly(p *part, a *Access, n int, dst, src []byte) (done int) {
	switch data := p.Data[a.Offset:][:n]; a.Action {
	case window.Put:
		move(data, src)
		return n
	case window.Get:
		move(dst, data)
		return n
	}
	for step := a.step(); done < n; step.Offset = a.Offset + done {
		bytes := a.stepBytes(done, n)
		if !p.Update(step, bytes, dst[min(done, len(dst)):], a.operand(src, done, bytes)) {
			break
		}
		done += bytes
	}
	return done
}

// move copies between buffers that may overlap.
func move(dst, src []byte) {
	if memory.Overlap(dst, src) {
		copy(dst, src)
	} else {
		memory.Move(dst, src, len(src))
	}
}

func (a *Access) step() window.Step {
	return window.Step{Action: a.Action, Op: a.Op, Scalar: cmp.Or(a.Type.Scalar(), a.Type.Field()), Offset: a.Offset}
}

// stepBytes is the length of the next step of an access of n bytes.
func (a *Access) stepBytes(done, n int) int {
	switch a.Action {
	case window.Get:
		return n
	case window.Put:
		return min(n-done, transport.MaxPayload)
	}
	return window.AtomicBytes(a.Offset+done, n-done, a.Type.Size())
}

// operand is the part of an access's source that goes with one step.
func (a *Access) operand(src []byte, done, n int) []byte {
	switch {
	case a.Action == window.CompareAndSwap:
		return src
	case a.Action == window.Get || a.Op == window.Keep:
		return nil
	}
	return src[done:][:n]
}

// open returns the op of a call that ends when n bytes have been sent or answered.
func (og *origins) open(w *Window, rank int, action window.Action, n int) *op {
	o := og.ops.start(accessOp, w.comm, rank, AnyTag)
	o.state, o.label, o.size = moving, accessLabels[action], n
	if !w.parts[rank].mapped {
		o.peer = og.peers.get(w.comm.members[rank])
	}
	return o
}

// control starts a step that moves no data, and returns its op if it is answered.
func (og *origins) control(w *Window, rank int, action window.Action) (o *op) {
	step := frame.Access{Step: window.Step{Action: action}}
	if action.Answered() {
		o = og.open(w, rank, action, len(acknowledgement))
		o.buf, step.Answer.Recv = w.acknowledged[:], o.id
	}
	og.submit(w, rank, &step, o)
	return o
}

// submit hands a step to whoever takes it. One that is not answered counts for its op once
// its operand is free again.
func (og *origins) submit(w *Window, rank int, step *frame.Access, o *op) {
	p := &w.parts[rank]
	step.Comm, step.Origin = w.comm.id, w.comm.rank
	isLock, sent := step.Action > window.Flush, true
	if step.Action < window.Flush {
		if !p.listed {
			p.listed, w.touched = true, append(w.touched, rank)
		}
		p.unflushed += stepOverhead + len(step.Runs)
		if step.Action != window.Get { // which is answered in place
			p.unflushed += step.Bytes
		}
	}
	if p.mapped || isLock && p.HasControl() {
		og.targets.submitOwn(w, p, step)
	} else if rest := og.peers.get(w.comm.members[rank]).Post(step.Frame()); rest != nil && step.Borrows() {
		rest.Owner, sent = o, false
	}
	if sent && o != nil && !step.Action.Answered() {
		o.count(step.Bytes)
	}
}
