package ring

import (
	"context"
	"errors"

	"github.com/rankwire/rankwire/device"
)

// write copies an update into the block's record and, unless it is nil, into target,
// and waits for that. A stored record is replaced only once nothing can fail any more.
func (r *Ring) write(ctx context.Context, s device.Stream, block int, u update, target *place) error {
	if err := r.awaitWritten(ctx, block); err != nil {
		return err
	}
	queues := target != nil
	for _, p := range r.layout.pieces(u) {
		queues = queues || p.host == nil
	}
	if target != nil {
		if err := r.exclude(target, s); err != nil {
			return err
		}
	}
	rec := &r.records[block]
	aside := rec.spilled || queues && r.stored[block]
	image, err := r.imageFor(rec, u, aside)
	if err != nil {
		return err
	}
	err = r.pack(s, image, u, target)
	if queues {
		err = errors.Join(err, r.pool.finish(s))
	}
	switch {
	case err != nil || !aside:
	case rec.spilled:
		err = r.spill.replace(rec, image, r.layout.all)
	case rec.pinned || u.partial:
		for _, e := range r.layout.extents(u.first, u.end()) {
			copy(e.of(rec.bytes), e.of(image))
		}
	default:
		rec.bytes, r.scratch = image, rec.bytes
	}
	return err
}

// imageFor returns the host memory that an update is packed into: the record
// itself, or if aside the ring's scratch.
func (r *Ring) imageFor(rec *record, u update, aside bool) ([]byte, error) {
	if rec.bytes == nil && !rec.spilled {
		rec.bytes = make([]byte, r.layout.size())
	}
	if rec.pinned {
		if err := r.pool.dev.Touch(rec.bytes, device.Write); err != nil {
			return nil, err
		}
	}
	if !aside {
		return rec.bytes, nil
	}
	if r.scratch == nil {
		r.scratch = make([]byte, r.layout.size())
	}
	if rec.spilled && u.partial { // the file replaces whole records
		for _, e := range r.layout.all {
			if err := r.readRecord(rec, e.of(r.scratch), e.off); err != nil {
				return nil, err
			}
		}
	}
	return r.scratch, nil
}

// pack puts each piece straight into its part of image, and of target.
func (r *Ring) pack(s device.Stream, image []byte, u update, target *place) error {
	aliased := false // a piece is somewhere else in target, which filling might overwrite first
	for e, p := range r.layout.pieces(u) {
		if p.host != nil {
			copy(e.of(image), p.host)
		} else if err := s.Download(e.of(image), p.device); err != nil {
			return err
		}
		aliased = aliased || target != nil && target.buffer.Overlaps(p.device) && p.device != e.in(target.buffer)
	}
	if target == nil {
		return nil
	}
	for e, p := range r.layout.pieces(u) {
		var err error
		if dst := e.in(target.buffer); p.host != nil || aliased {
			err = s.Upload(dst, e.of(image))
		} else if dst != p.device {
			err = s.Copy(dst, p.device)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
