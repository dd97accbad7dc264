package ring

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rankwire/rankwire/device"
)

const (
	// A stage is large enough for a GPU to copy at full speed, and small enough
	// that a record of a few MiB keeps several copiers busy.
	maxStage  = 2 << 20
	minStage  = 4 << 10
	perCopier = 2 // one to fill while the device reads the other
)

// staging is the pinned buffers through which pageable and spilled records
// reach the device and come back.
type staging struct {
	pool   *Pool
	size   int      // of each buffer
	pinned [][]byte // the buffers

	mu       sync.RWMutex // held for reading while stages are in use
	up, down stages       // down has none until the first write-back
}

// stages are the parts of the buffers that serve one direction.
type stages struct {
	size int
	all  []*stage
	idle chan *stage // the longest unused first
}

func (ss *stages) add(s *stage) {
	ss.all = append(ss.all, s)
	ss.idle <- s
}

type stage struct {
	bytes  []byte
	copied device.Event // recorded after the latest copy from or to it
}

// useStaging returns the pool's staging, or nil if nothing can be pinned. It
// takes at most half the budget, and as much of that as the device will pin.
func (p *Pool) useStaging() *staging {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stagers++
	if p.staging != nil {
		return p.staging
	}
	room, want := min(p.cfg.PinnedBytes/2, p.cfg.PinnedBytes-p.pinned), perCopier*p.cfg.Copiers
	st := &staging{pool: p, size: min(max(room/want/minStage, 1)*minStage, maxStage)}
	st.up = stages{size: st.size, idle: make(chan *stage, want)}
	st.down = stages{size: st.size / 2, idle: make(chan *stage, want)}
	for range min(want, room/st.size) {
		copied, err := p.dev.NewEvent(device.Plain)
		if err != nil {
			p.pinErr = err
			break
		}
		s := &stage{p.pin(st.size), copied}
		if s.bytes == nil {
			p.pinErr = errors.Join(p.pinErr, copied.Close())
			break
		}
		st.pinned = append(st.pinned, s.bytes)
		st.up.add(s)
		p.staging = st
	}
	return p.staging
}

// dropStaging undoes useStaging, with the pool locked and the device idle.
func (p *Pool) dropStaging() error {
	p.stagers--
	if p.stagers > 0 || p.staging == nil {
		return nil
	}
	var errs []error
	for _, bytes := range p.staging.pinned {
		errs = append(errs, p.unpin(bytes))
	}
	for _, s := range slices.Concat(p.staging.up.all, p.staging.down.all) {
		errs = append(errs, s.copied.Close())
	}
	p.staging = nil
	return errors.Join(errs...)
}

// share gives the second half of each buffer to write-backs, if they do not have it
// yet. With common stages, each direction would wait for the other's copies.
func (st *staging) share() error {
	st.mu.RLock()
	done := len(st.down.all) == len(st.pinned)
	st.mu.RUnlock()
	if done {
		return nil
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	half := st.down.size
	st.up.size = half
	for i := len(st.down.all); i < len(st.pinned); i++ {
		if err := st.up.all[i].copied.Sync(context.Background()); err != nil {
			return err
		}
		copied, err := st.pool.dev.NewEvent(device.Plain)
		if err != nil {
			return err
		}
		st.down.add(&stage{st.pinned[i][half:], copied})
	}
	return nil
}

// each has the copiers take the parts of some extents in turn, each with a stage
// that the device is done with. It returns when all calls of f have.
func (st *staging) each(ss *stages, extents []extent, f func(e extent, stage *stage) error) error {
	st.mu.RLock()
	defer st.mu.RUnlock()
	parts := cut(extents, ss.size)
	errs := make([]error, min(st.pool.cfg.Copiers, len(ss.all), len(parts)))
	var next atomic.Int64
	var copiers sync.WaitGroup
	for i := range errs {
		copiers.Go(func() {
			for errs[i] == nil {
				n := int(next.Add(1)) - 1
				if n >= len(parts) {
					return
				}
				stage := <-ss.idle
				errs[i] = stage.copied.Sync(context.Background())
				if errs[i] == nil {
					errs[i] = f(parts[n], stage)
				}
				ss.idle <- stage
			}
		})
	}
	copiers.Wait()
	return errors.Join(errs...)
}

// upload queues the copy of a record on s, and returns when its last byte has
// been read.
func (st *staging) upload(s device.Stream, dst *place, r *Ring, rec *record) error {
	return st.each(&st.up, r.layout.all, func(e extent, stage *stage) error {
		bytes := stage.bytes[:e.len]
		if err := st.pool.dev.Touch(bytes, device.Write); err != nil {
			return err
		}
		if err := r.readRecord(rec, bytes, e.off); err != nil {
			return err
		}
		if err := s.Upload(e.in(dst.buffer), bytes); err != nil {
			return err
		}
		return st.mark(s, stage)
	})
}

// download copies extents of src into a record, on s, and returns when they are there.
func (st *staging) download(s device.Stream, src *place, r *Ring, rec *record, extents []extent) error {
	if err := st.share(); err != nil {
		return err
	}
	return st.each(&st.down, extents, func(e extent, stage *stage) error {
		bytes := stage.bytes[:e.len]
		if err := s.Download(bytes, e.in(src.buffer)); err != nil {
			return err
		}
		if err := st.mark(s, stage); err != nil {
			return err
		}
		if err := stage.copied.Sync(context.Background()); err != nil {
			return err
		}
		if err := st.pool.dev.Touch(bytes, device.Read); err != nil {
			return err
		}
		return r.writeRecord(rec, bytes, e.off)
	})
}

// mark records the end of the copy that was just queued for a stage.
func (st *staging) mark(s device.Stream, stage *stage) error {
	if err := s.Record(stage.copied); err != nil {
		return errors.Join(err, st.pool.finish(s)) // nothing else says when the stage is free
	}
	return nil
}
