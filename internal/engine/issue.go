package engine

import (
	"context"
	"time"

	"github.com/rankwire/rankwire/internal/engine/window"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/internal/memory"
)

// The calls here start accesses as MPI makes them: they need not end before a flush, and their
// data may be strided on either side.

// Transfer is an access with its buffers. Its caller has checked that it lies within the part of a
// member, and that its operator suits its type.
type Transfer struct {
	Access
	// Layout is where the bytes lie in the part, from Offset on. Nil stands for one run.
	Layout *layout.Layout
	// Dst and Src are those of Access. The Src of a GetAccumulate may be the shorter, and the elements
	// beyond it are only read. Of a CompareAndSwap, Src is the new element and Expected the other.
	Dst, Src layout.Region
	Expected []byte
	// InTurn is that of window.Step.
	InTurn bool
}

// bytes is how much of the target's part the transfer covers.
func (t *Transfer) bytes() int { return max(t.Dst.Len, t.Src.Len) }

// plain reports whether the transfer can start as Do's would. A huge GetAccumulate does not, because
// the copies of all its steps would then be made at once.
func (t *Transfer) plain() bool {
	if t.Action == window.GetAccumulate && (t.Dst.Len > unflushedLimit || t.Src.Len > 0 && t.Src.Len < t.Dst.Len) {
		return false
	}
	return t.Layout == nil && t.Dst.Layout == nil && t.Src.Layout == nil
}

// Issue starts a transfer, whose buffers are in use until a flush of its target.
func (w *Window) Issue(ctx context.Context, t *Transfer) error {
	began := w.enter(t.Rank)
	o, err := w.issue(ctx, t)
	o.detach()
	w.concludeIssue(t, began)
	return err
}

// IssueRequest is Issue with a request, which ends when the buffers are free.
func (w *Window) IssueRequest(ctx context.Context, t *Transfer) Request {
	began := w.enter(t.Rank)
	o, err := w.issue(ctx, t)
	if o != nil {
		o.site.Capture()
	}
	return w.comm.handOut(o, err, accessLabels[t.Action].Text, began, t.Rank, t.bytes())
}

// issuesPerPoll keeps the links moving through a long series of transfers.
const issuesPerPoll = 128

// concludeIssue leaves what a transport holds back for the flush, which sends it all at once.
func (w *Window) concludeIssue(t *Transfer, began time.Duration) {
	e := w.comm.engine
	if w.parts[t.Rank].mapped {
		w.conclude(&t.Access, began, t.bytes())
		return
	}
	if e.observer.stats.Calls%issuesPerPoll == 0 {
		e.waiters.CatchUp(64)
	}
	if began != 0 {
		e.observer.callEnded(accessLabels[t.Action].Text, began, t.Rank, t.bytes())
	}
	e.leave()
}

// issue returns the op that ends last, or nil if the buffers are free already.
func (w *Window) issue(ctx context.Context, t *Transfer) (o *op, err error) {
	p := &w.parts[t.Rank]
	w.notePolling(t)
	if err := w.throttle(ctx, t); err != nil {
		return nil, err
	}
	if !p.admits(t.Offset, t.bytes(), t.Layout) {
		return nil, w.comm.opError(t.Action.String(), t.Rank, p.strayError(t.Rank, t.Action, t.Offset, t.bytes()))
	}
	if t.plain() {
		o = w.comm.engine.origins.start(w, &t.Access, t.Dst.Memory, w.operand(p, t))
	} else {
		o, err = w.issueSpread(ctx, t)
	}
	if o != nil && o.state != finished {
		p.borrowing = p.flushed + p.unflushed
	}
	return o, err
}

// throttle waits while a target is far behind. It fails if the window has.
func (w *Window) throttle(ctx context.Context, t *Transfer) error {
	if w.comm.err == nil && w.parts[t.Rank].unflushed > unflushedLimit {
		if err := w.flush(ctx, t.Rank); err != nil {
			return err
		}
	}
	if w.comm.err != nil {
		return w.comm.opError(t.Action.String(), t.Rank, w.comm.err)
	}
	return nil
}

// operand returns the source of a plain transfer, or a copy if the access would write over it. Steps
// that are answered copy their operands as they start, so a small copy can be used again.
func (w *Window) operand(p *part, t *Transfer) []byte {
	src := t.Src.Memory
	switch {
	case !t.Action.Atomic():
	case t.Action == window.CompareAndSwap || len(src) <= smallOperand && memory.Overlap(t.Dst.Memory, src):
		w.spare = append(append(w.spare[:0], t.Expected...), src...)
		return w.spare
	case memory.Overlap(t.Dst.Memory, src) || p.mapped && memory.Overlap(p.Data[t.Offset:][:len(src)], src):
		return append([]byte(nil), src...)
	}
	return src
}

const smallOperand = 64

// detach lets the op of an access, if any, end with nobody waiting. It can fail only with its window,
// which the next call reports.
func (o *op) detach() {
	switch {
	case o == nil:
	case o.state == finished:
		o.release()
	default:
		o.hasRare, o.detached = true, true
	}
}

// FlushLocal returns when the buffers of this rank's earlier transfers to a member are free.
func (w *Window) FlushLocal(ctx context.Context, rank int) error {
	return w.onTarget(ctx, window.Flush, rank, func(w *Window, ctx context.Context, rank int) error {
		if !w.parts[rank].borrows() {
			return nil
		}
		return w.flush(ctx, rank)
	})
}

// FlushLocalAll is FlushLocal for every member, at the same time.
func (w *Window) FlushLocalAll(ctx context.Context) error { return w.flushEach(ctx, (*use).borrows) }
