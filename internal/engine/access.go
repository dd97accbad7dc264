package engine

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/internal/engine/window"
	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/internal/reduce"
)

// Access describes a one-sided call that moves data, apart from its buffers.
//
//	Put, Accumulate             src has the data, and dst is empty
//	Get                         dst takes the data, and src is empty
//	GetAccumulate, FetchAndOp   dst takes the old data; src is as long, unless Op is Keep
//	CompareAndSwap              dst takes the old element; src has the expected one and the new one
type Access struct {
	Action window.Action
	Op     reduce.Op // of an atomic action; it must be defined on Type
	Type   datatype.Type
	Rank   int // the target, or NoRank
	Offset int // in bytes
	Err    error
}

// bytes is how much of the target's part the access covers.
func (a *Access) bytes(dst, src []byte) int {
	if a.Action.Answered() {
		return len(dst)
	}
	return len(src)
}

// check returns why an access cannot start, or nil.
func (w *Window) check(a *Access, dst, src []byte) error {
	if err := w.checkTarget(a.Rank); err != nil {
		return err
	}
	n, size, elem := a.bytes(dst, src), w.parts[a.Rank].size, a.Type.Size()
	switch {
	case a.Err != nil:
		return a.Err
	case a.Offset < 0 || a.Offset > size || n > size-a.Offset:
		return fault.Argumentf("%d x %v at index %d is outside the %d that rank %d has in the window", n/elem, a.Type, a.Offset/elem, size/elem, a.Rank)
	case !a.Action.Atomic():
	case elem > frame.MaxElement:
		return fault.Argumentf("an atomic call takes elements of up to %d bytes, and not %v", frame.MaxElement, a.Type)
	case a.Action == window.GetAccumulate && a.Op != window.Keep && len(dst) != len(src):
		return fault.Argumentf("dst has %d elements, and src has %d", len(dst)/elem, len(src)/elem)
	case memory.Overlap(dst, src):
		return fault.Argumentf("dst and src overlap")
	case w.parts[a.Rank].mapped && memory.Overlap(src, w.parts[a.Rank].Data[a.Offset:][:n]):
		return fault.Argumentf("src overlaps the elements that it updates")
	}
	return nil
}

func (w *Window) checkTarget(rank int) error {
	switch {
	case w.comm.err != nil:
		return w.comm.err
	case uint(rank) >= uint(len(w.parts)):
		return fault.Argumentf("rank %d is not among the window's %d", rank, len(w.parts))
	}
	return nil
}

// enter opens a one-sided call. One that can do without the links leaves them to the
// background goroutine, which then goes on serving the peers.
func (w *Window) enter(rank int) (began time.Duration) {
	e := w.comm.engine
	began = e.enterLocally()
	if uint(rank) < uint(len(w.parts)) && !w.parts[rank].mapped {
		e.background.CallBegins()
	}
	return began
}

// begin checks an access and starts it. It returns no op if the access has ended already.
func (w *Window) begin(a *Access, dst, src []byte) (*op, error) {
	if a.Rank == NoRank && w.comm.err == nil && a.Err == nil {
		return nil, nil
	}
	if err := w.check(a, dst, src); err != nil {
		return nil, w.comm.opError(a.Action.String(), a.Rank, err)
	}
	return w.comm.engine.origins.start(w, a, dst, src), nil
}

// Do makes an access. It returns when dst is filled and src is free again.
func (w *Window) Do(ctx context.Context, a *Access, dst, src []byte) error {
	began := w.enter(a.Rank)
	err := w.do(ctx, a, dst, src)
	w.conclude(a, began, max(len(dst), len(src)))
	return err
}

// Exchange is Do for a few elements. It works on copies, so that the caller's buffers can
// stay on its stack.
func (w *Window) Exchange(ctx context.Context, a *Access, dst, src []byte) error {
	began := w.enter(a.Rank)
	if w.exchangeWord(ctx, a, dst, src) {
		w.conclude(a, began, len(dst))
		return nil
	}
	copies := w.spare
	w.spare = nil // another goroutine may call while this one waits
	if len(copies) < len(dst)+len(src) {
		copies = make([]byte, len(dst)+len(src))
	}
	old, operand := copies[:len(dst)], copies[len(dst):][:len(src)]
	copy(operand, src)
	err := w.do(ctx, a, old, operand)
	if err == nil && a.Rank != NoRank {
		copy(dst, old)
	}
	w.spare = copies
	w.conclude(a, began, len(dst))
	return err
}

// exchangeWord is the short way for the commonest atomic call, a sum on one 64-bit integer of a
// mapped part. It reports false, with no effect, for any other and for any that would fail.
func (w *Window) exchangeWord(ctx context.Context, a *Access, dst, src []byte) bool {
	if len(dst) != 8 || uint(a.Rank) >= uint(len(w.parts)) || a.Err != nil || w.comm.err != nil {
		return false
	}
	p := &w.parts[a.Rank]
	if a.Offset < 0 || a.Offset > len(p.Data)-8 || p.deferred.Len() > 0 || len(src) != 8 || ctx.Err() != nil {
		return false
	}
	scalar := a.Type.Scalar()
	if a.Op != reduce.Sum || scalar != reduce.Int64 && scalar != reduce.Uint64 {
		return false
	}
	old, ok := p.Add(a.Offset, binary.NativeEndian.Uint64(src))
	if ok {
		binary.NativeEndian.PutUint64(dst, old)
		w.comm.engine.observer.stats.BytesSent += 8
		w.comm.engine.observer.stats.BytesReceived += 8
	}
	return ok
}

func (w *Window) conclude(a *Access, began time.Duration, bytes int) {
	w.comm.engine.conclude(accessLabels[a.Action].Text, began, a.Rank, bytes)
}

func (w *Window) do(ctx context.Context, a *Access, dst, src []byte) error {
	if ctx.Err() != nil {
		return w.comm.opError(a.Action.String(), a.Rank, fault.Cancellation(ctx))
	}
	unflushed := 0
	if uint(a.Rank) < uint(len(w.parts)) {
		unflushed = w.parts[a.Rank].unflushed
	}
	if unflushed > unflushedLimit && a.Action != window.Get && w.comm.err == nil {
		if err := w.flush(ctx, a.Rank); err != nil {
			return fmt.Errorf("%v: %w", a.Action, err)
		}
	}
	o, err := w.begin(a, dst, src)
	if o == nil {
		return err
	}
	p := &w.parts[a.Rank]
	upTo := p.flushed + p.unflushed
	if a.Action == window.Get {
		err = w.await(ctx, o)
	} else {
		w.comm.engine.background.CallBegins()
		w.comm.engine.complete(ctx, o)
		_, err = o.reap()
	}
	if err == nil && a.Action.Answered() && unflushed == 0 { // the answer says all that a flush would
		p.markFlushed(upTo)
	}
	return err
}

// await waits for an op that changes nothing at its target, and so can be given up if ctx
// ends first. It reaps the op.
func (w *Window) await(ctx context.Context, o *op) error {
	e := w.comm.engine
	if o.state != finished {
		e.background.CallBegins()
	}
	if o.state != finished && !e.await(ctx, o) {
		e.failures.abandon(func(other *op) bool { return other == o }, fault.Cancellation(ctx))
	}
	_, err := o.reap()
	return err
}

// Start begins an access.
func (w *Window) Start(a *Access, dst, src []byte) Request {
	began := w.enter(a.Rank)
	o, err := w.begin(a, dst, src)
	if o != nil {
		o.site.Capture()
	}
	return w.comm.handOut(o, err, accessLabels[a.Action].Text, began, a.Rank, max(len(dst), len(src)))
}
