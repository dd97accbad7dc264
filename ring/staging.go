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

// staging is the pinned buffers through which pageable records reach the device.
type staging struct {
	pool   *Pool
	size   int // of each stage
	stages []*stage
	idle   chan *stage // the longest unused first
}

type stage struct {
	bytes []byte
	sent  device.Event // recorded after the latest copy from it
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
	st := &staging{pool: p, size: min(max(room/want/minStage, 1)*minStage, maxStage), idle: make(chan *stage, want)}
	for range min(want, room/st.size) {
		sent, err := p.dev.NewEvent(device.Plain)
		if err != nil {
			p.pinErr = err
			break
		}
		s := &stage{p.pin(st.size), sent}
		if s.bytes == nil {
			p.pinErr = errors.Join(p.pinErr, sent.Close())
			break
		}
		st.stages = append(st.stages, s)
		st.idle <- s
		p.staging = st
	}
	return p.staging
}

// dropStaging undoes useStaging, with the pool locked and the device idle.
func (p *Pool) dropStaging() error {
	if p.stagers--; p.stagers > 0 || p.staging == nil {
		return nil
	}
	var errs []error
	for _, s := range p.staging.stages {
		errs = append(errs, p.unpin(s.bytes), s.sent.Close())
	}
	p.staging = nil
	return errors.Join(errs...)
}

// upload queues the copy of a pageable record on s. The copiers take its chunks
// in turn, and it returns when the last has left the record.
func (st *staging) upload(s device.Stream, dst device.Buffer, record []byte, l *layout) error {
	chunks := slices.Collect(l.extents(st.size))
	errs := make([]error, min(st.pool.cfg.Copiers, len(st.stages), len(chunks)))
	var next atomic.Int64
	var copiers sync.WaitGroup
	for i := range errs {
		copiers.Go(func() {
			for errs[i] == nil {
				n := int(next.Add(1)) - 1
				if n >= len(chunks) {
					return
				}
				errs[i] = st.send(s, dst.Slice(chunks[n].off, chunks[n].len), chunks[n].of(record))
			}
		})
	}
	copiers.Wait()
	return errors.Join(errs...)
}

func (st *staging) send(s device.Stream, dst device.Buffer, chunk []byte) error {
	stage := <-st.idle
	defer func() { st.idle <- stage }()
	if err := stage.sent.Sync(context.Background()); err != nil {
		return err
	}
	bytes := stage.bytes[:len(chunk)]
	if err := st.pool.dev.Touch(bytes, device.Write); err != nil {
		return err
	}
	copy(bytes, chunk)
	if err := s.Upload(dst, bytes); err != nil {
		return err
	}
	if err := s.Record(stage.sent); err != nil {
		return errors.Join(err, st.pool.finish(s)) // nothing else says when the stage is free
	}
	return nil
}
