package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/window"
)

// The calls here complete a window's accesses and lock its parts. One whose context ends
// has had no effect.

// Flush returns when all of this rank's earlier accesses to a member have taken effect.
func (w *Window) Flush(ctx context.Context, rank int) error {
	return w.onTarget(ctx, window.Flush, rank, (*Window).flush)
}

// Lock waits for the lock of a member's part.
func (w *Window) Lock(ctx context.Context, rank int) error {
	return w.onTarget(ctx, window.Lock, rank, func(w *Window, ctx context.Context, rank int) error { return w.lock(ctx, rank, window.Lock, 0) })
}

// LockShared is Lock for a hold that others may share.
func (w *Window) LockShared(ctx context.Context, rank int) error {
	return w.onTarget(ctx, window.LockShared, rank, func(w *Window, ctx context.Context, rank int) error { return w.lock(ctx, rank, window.LockShared, 0) })
}

// queuePatience is how long LockSharedSoon keeps its place in the queue.
const queuePatience = 50 * time.Millisecond

// LockSharedSoon is LockShared, but after a while it passes those who wait for an exclusive hold. Ranks
// that take shared locks in different orders would otherwise wait for each other through those.
func (w *Window) LockSharedSoon(ctx context.Context, rank int) error {
	return w.onTarget(ctx, window.LockShared, rank, func(w *Window, ctx context.Context, rank int) error {
		err := w.lock(ctx, rank, window.LockShared, queuePatience)
		if err != nil && w.comm.err == nil {
			return w.lock(ctx, rank, window.LockAhead, 0)
		}
		return err
	})
}

// Unlock flushes a member, and releases the lock of its part.
func (w *Window) Unlock(ctx context.Context, rank int) error {
	return w.onTarget(ctx, window.Unlock, rank, (*Window).unlock)
}

// onTarget runs a call that concerns one member.
func (w *Window) onTarget(ctx context.Context, action window.Action, rank int, call func(*Window, context.Context, int) error) error {
	began := w.enter(rank)
	err := w.checkTarget(rank)
	switch {
	case err == nil:
		err = call(w, ctx, rank)
	case rank == NoRank && w.comm.err == nil:
		err = nil
	default:
		err = w.comm.opError(action.String(), rank, err)
	}
	w.comm.engine.conclude(accessLabels[action].Text, began, rank, 0)
	return err
}

func (w *Window) flush(ctx context.Context, rank int) error {
	if w.parts[rank].unflushed == 0 {
		return nil
	}
	return w.finishFlush(ctx, w.startFlush(rank))
}

// flush is a Flush in progress. It covers the steps up to some total cost.
type flush struct {
	op         *op
	rank, upTo int
}

func (w *Window) startFlush(rank int) flush {
	p := &w.parts[rank]
	return flush{w.comm.engine.origins.control(w, rank, window.Flush), rank, p.flushed + p.unflushed}
}

func (w *Window) finishFlush(ctx context.Context, f flush) error {
	if err := w.await(ctx, f.op); err != nil {
		return err
	}
	w.parts[f.rank].markFlushed(f.upTo)
	return nil
}

// FlushAll is Flush for every member, at the same time.
func (w *Window) FlushAll(ctx context.Context) error { return w.flushEach(ctx, (*use).dirty) }

// flushEach flushes the members that need it.
func (w *Window) flushEach(ctx context.Context, needs func(*use) bool) (err error) {
	began := w.enter(NoRank)
	if w.comm.err != nil {
		err = w.comm.opError("FlushAll", -1, w.comm.err)
	} else {
		err = w.flushAll(ctx, needs)
	}
	w.comm.engine.conclude("FlushAll", began, -1, 0)
	return err
}

func (w *Window) flushAll(ctx context.Context, needs func(*use) bool) (err error) {
	flushes := w.flushes[:0]
	w.flushes = nil // another goroutine may call while this one waits
	w.touched = slices.DeleteFunc(w.touched, func(rank int) bool {
		w.parts[rank].listed = w.parts[rank].unflushed > 0
		return !w.parts[rank].listed
	})
	for _, rank := range w.touched {
		if needs(&w.parts[rank].use) {
			flushes = append(flushes, w.startFlush(rank))
		}
	}
	for _, f := range flushes {
		err = cmp.Or(err, w.finishFlush(ctx, f))
	}
	w.flushes = flushes
	return err
}

// lock gives up after some patience, unless that is zero.
func (w *Window) lock(ctx context.Context, rank int, action window.Action, patience time.Duration) error {
	p, og := &w.parts[rank], &w.comm.engine.origins
	switch {
	case ctx.Err() != nil:
		return w.comm.opError(action.String(), rank, fault.Cancellation(ctx))
	case p.lock != unlocked:
		return w.comm.opError(action.String(), rank, fault.Argumentf("this rank holds that lock already, or is waiting for it"))
	}
	p.lock = locking
	p.lockedAt.Capture()
	o := og.control(w, rank, action)
	if patience > 0 && o.state != finished {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, patience)
		defer stop()
	}
	err := w.await(ctx, o)
	if err == nil {
		p.lock = locked
		return nil
	}
	p.lock = unlocked
	if w.comm.err == nil { // this leaves the queue, or returns a grant that is on its way
		og.control(w, rank, window.Unlock)
	}
	return err
}

func (w *Window) unlock(ctx context.Context, rank int) error {
	p := &w.parts[rank]
	if err := w.flush(ctx, rank); err != nil {
		return err
	}
	switch {
	case w.comm.err != nil:
		return w.comm.opError("Unlock", rank, w.comm.err)
	case p.lock != locked:
		return w.comm.opError("Unlock", rank, fault.Argumentf("this rank does not hold that lock"))
	}
	p.lock = unlocked
	w.comm.engine.origins.control(w, rank, window.Unlock)
	if w.comm.engine.cfg.Crowded && rank == w.comm.rank { // the program may have looked at its own part
		w.noteRead(watched{rank: NoRank})
	}
	return nil
}

// awaited lists the world ranks for which an op of the window waits. That of a lock waits
// for the holders, where this rank can see them.
func (w *Window) awaited(o *op) (ranks []int) {
	p := &w.parts[o.entry.Source]
	if slices.Contains(accessLabels[window.LockShared:window.Unlock], o.label) && p.HasControl() {
		for _, holder := range p.Holders() {
			ranks = append(ranks, w.comm.members[holder])
		}
	}
	if ranks == nil {
		return w.comm.sources(o.entry.Source)
	}
	return ranks
}
