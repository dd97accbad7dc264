package ring

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device"
)

// A writer takes new state from the device to the records while the next blocks
// compute.
//
// A store first copies its tensors to the snapshot, which is quick and frees the
// slot for the next upload. From then on the store has happened: until the record
// has the state, the snapshot keeps it, so a write-back that fails is repeated.
type writer struct {
	snapshot *place // nil until the first write-back
	refused  bool   // the arena had no room for it

	// By tensor, the latest write-back from its part of the snapshot, or nil.
	latest []*writeBack
	// By block, recorded after the latest download to a pinned record.
	written map[int]device.Event
}

// A writeBack is the way of some tensors from the snapshot to a block's record.
type writeBack struct {
	job     *job
	block   int
	extents []extent
}

func (b *writeBack) unfinished(block int) bool {
	return b != nil && b.block == block && (!b.job.finished() || b.job.err != nil)
}

// unfinished reports whether a write-back of the block has yet to be queued in full.
func (w *writer) unfinished(block int) bool {
	return slices.ContainsFunc(w.latest, func(b *writeBack) bool { return b.unfinished(block) })
}

func (w *writer) drain() {
	for _, b := range w.latest {
		if b != nil {
			_ = b.job.await(context.Background()) // cannot fail
		}
	}
}

// close frees everything. The device is idle.
func (w *writer) close() (err error) {
	if w.snapshot != nil {
		err = w.snapshot.free()
	}
	for _, e := range w.written {
		err = errors.Join(err, e.Close())
	}
	*w = writer{}
	return err
}

// forgetWrites waits for the write-backs that are queued, and gives up any that failed.
func (r *Ring) forgetWrites() error {
	if r.writer.snapshot != nil {
		if err := r.pool.finish(r.schedule.transfer.back); err != nil {
			return err
		}
	}
	clear(r.writer.latest)
	r.writer.refused = false
	return nil
}

// complete waits until a write-back is queued in full, and repeats it if it failed.
func (r *Ring) complete(ctx context.Context, b *writeBack) error {
	for repeated := false; ; repeated = true {
		if err := r.stall(ctx, b.job); err != nil || b.job.err == nil {
			return err
		}
		if repeated {
			return fmt.Errorf("write-back of block %d: %w", b.block, b.job.err)
		}
		r.start(b)
	}
}

// flush completes the write-backs of a block.
func (r *Ring) flush(ctx context.Context, block int) error {
	for _, b := range r.writer.latest {
		if b.unfinished(block) {
			if err := r.complete(ctx, b); err != nil {
				return err
			}
		}
	}
	return nil
}

// awaitWritten waits until a block's record has its state.
func (r *Ring) awaitWritten(ctx context.Context, block int) error {
	if err := r.flush(ctx, block); err != nil {
		return err
	}
	if e := r.writer.written[block]; e != nil {
		return e.Sync(ctx)
	}
	return nil
}

// prepareWriteBack reports whether an update can be written back, and if so takes
// what that needs. A first store cannot, so that state which is only read costs no
// snapshot.
func (r *Ring) prepareWriteBack(block int, u update) (ok bool, err error) {
	w, t := &r.writer, &r.schedule.transfer
	if !r.stored[block] || r.synchronous(block) || w.refused || r.layout.size() == 0 {
		return false, nil
	}
	for _, p := range r.layout.pieces(u) {
		if p.host != nil {
			return false, nil
		}
	}
	if t.back == nil {
		back, err := r.pool.dev.NewStream()
		if err != nil {
			return false, err
		}
		t.back = back
	}
	if w.snapshot == nil {
		w.snapshot, err = r.newPlace()
		if errors.Is(err, arena.ErrOutOfMemory) || errors.Is(err, arena.ErrForbidden) {
			w.refused = true
			return false, nil
		} else if err != nil {
			return false, err
		}
		w.latest, w.written = make([]*writeBack, len(r.layout.columns)), map[int]device.Event{}
	}
	if r.records[block].pinned && w.written[block] == nil {
		e, err := r.pool.dev.NewEvent(device.Plain)
		if err != nil {
			return false, err
		}
		w.written[block] = e
	}
	return true, nil
}

// writeLater copies an update to the snapshot and to target, unless that is nil, and
// starts its write-back. It waits for s only if the caller may free a piece.
func (r *Ring) writeLater(ctx context.Context, s device.Stream, block int, u update, target *place) error {
	w, extents := &r.writer, r.layout.extents(u.first, u.end())
	if err := r.awaitSnapshotFree(ctx, s, u); err != nil {
		return err
	}
	own := r.follows(s, block)
	for _, p := range r.layout.pieces(u) {
		own = own && r.fetched.buffer.Contains(p.device)
	}
	err := r.takeSnapshot(s, u)
	switch {
	case err != nil || target == nil:
	case r.inPlace(u, target):
		err = target.markChanged(r.pool.dev, s)
	default:
		err = r.overwrite(target, w.snapshot, extents, s)
	}
	if err == nil {
		err = w.snapshot.markChanged(r.pool.dev, s)
	}
	if err != nil || !own {
		err = errors.Join(err, r.pool.finish(s))
	}
	if err != nil {
		return err
	}
	b := &writeBack{block: block, extents: extents}
	for i := u.first; i < u.end(); i++ {
		w.latest[i] = b
	}
	r.start(b)
	return nil
}

// awaitSnapshotFree makes s follow the write-backs from the part of the snapshot
// that an update needs.
func (r *Ring) awaitSnapshotFree(ctx context.Context, s device.Stream, u update) error {
	w := &r.writer
	for i := u.first; i < u.end(); i++ {
		b := w.latest[i]
		if b == nil || i > u.first && b == w.latest[i-1] {
			continue
		}
		if err := r.complete(ctx, b); err != nil {
			return err
		}
		if r.records[b.block].pinned { // any other has left the snapshot by now
			if err := s.Wait(w.written[b.block]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Ring) takeSnapshot(s device.Stream, u update) error {
	snapshot := r.writer.snapshot
	if err := snapshot.use(s); err != nil {
		return err
	}
	for e, p := range r.layout.pieces(u) {
		if err := s.Copy(e.in(snapshot.buffer), p.device); err != nil {
			return err
		}
	}
	return nil
}

// start gives a write-back its job.
func (r *Ring) start(b *writeBack) {
	if r.records[b.block].pinned {
		b.job = &job{err: r.downloadPinned(b)}
	} else {
		b.job = inBackground(nil, func() error { return r.downloadStaged(b) })
	}
}

func (r *Ring) downloadPinned(b *writeBack) error {
	w, back := &r.writer, r.schedule.transfer.back
	if err := back.Wait(w.snapshot.changed); err != nil {
		return err
	}
	defer r.noteWriteBack(b)()
	for _, e := range b.extents {
		if err := back.Download(e.of(r.records[b.block].bytes), e.in(w.snapshot.buffer)); err != nil {
			return err
		}
	}
	return back.Record(w.written[b.block])
}

func (r *Ring) downloadStaged(b *writeBack) error {
	// Waiting on the host keeps the copiers from holding stages, which uploads
	// need too, while the block still computes.
	snapshot := r.writer.snapshot
	if err := snapshot.changed.Sync(context.Background()); err != nil {
		return err
	}
	defer r.noteWriteBack(b)()
	return r.staging.download(r.schedule.transfer.back, snapshot, r, &r.records[b.block], b.extents)
}

// noteWriteBack counts and traces the copies that are queued until queued is called.
func (r *Ring) noteWriteBack(b *writeBack) (queued func()) {
	t, bytes := &r.schedule.transfer, bytesIn(b.extents)
	r.counters.writtenBack.Add(int64(bytes))
	return t.trace(t.back, Copy{Ring: r.options.Name, Block: b.block, Bytes: bytes, WriteBack: true})
}
