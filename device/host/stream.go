package host

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/internal/rules"
)

type stream struct {
	device *Device
	number int
	queue  *queue
	line   timeline
	closed bool

	capture  *capture  // the one that this stream is part of, or nil
	captured *timeline // its history within that capture
	memory   [][]byte  // what admit resolved
}

// NewStream implements [device.Device].
func (d *Device) NewStream() (device.Stream, error) {
	machine.Lock()
	defer machine.Unlock()
	if err := d.usable(); err != nil {
		return nil, err
	}
	d.made++
	d.stats.Streams++
	s := &stream{device: d, number: d.made, queue: newQueue(d)}
	s.line.stream = s
	d.streams = slices.DeleteFunc(d.streams, func(s *stream) bool { return s.closed && s.line.seen == s.line.last })
	d.streams = append(d.streams, s)
	return s, nil
}

func (s *stream) usable() error {
	if s.closed {
		return device.ErrClosed
	}
	return s.device.usable()
}

// history returns where the stream's next operation is judged.
func (s *stream) history() (*checker, *timeline) {
	if s.capture != nil {
		return &s.capture.checker, s.captured
	}
	return &machine.checker, &s.line
}

// admit checks the ranges of an operation, and resolves them into s.memory.
func (s *stream) admit(name string, args []device.Arg) error {
	if err := s.usable(); err != nil {
		return err
	}
	checker, line := s.history()
	s.memory = s.memory[:0]
	for _, a := range args {
		p, err := s.device.resolve(a.Buffer())
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if err := checker.check(line, name, a.Buffer(), a.Mode); err != nil {
			return s.device.report(err)
		}
		s.memory = append(s.memory, p)
	}
	return nil
}

// submit checks an operation, and queues or captures it.
func (s *stream) submit(o op, args ...device.Arg) error {
	if err := s.admit(o.name, args); err != nil {
		return err
	}
	checker, line := s.history()
	checker.record(line, o.name, args)
	if s.capture != nil {
		s.capture.nodes = append(s.capture.nodes, node{o, slices.Clone(args)})
		return nil
	}
	s.queue.push(o, args, s.memory)
	switch stats := &s.device.stats; o.code {
	case opCopy:
		stats.CopiedBytes += args[0].Len
	case opUpload:
		stats.UploadedBytes += args[0].Len
	case opDownload:
		stats.DownloadedBytes += args[0].Len
	case opLaunch:
		stats.Launches++
	}
	return nil
}

func (s *stream) Copy(dst, src device.Buffer) error {
	if err := rules.Copy(dst, src); err != nil || dst.Len == 0 {
		return err
	}
	machine.Lock()
	defer machine.Unlock()
	return s.submit(op{code: opCopy, name: "Copy"}, device.Out(dst), device.In(src))
}

func (s *stream) Upload(dst device.Buffer, src []byte) error {
	return s.transfer(op{code: opUpload, name: "Upload"}, device.Out(dst), device.In(device.Mapped(src)), src)
}

func (s *stream) Download(dst []byte, src device.Buffer) error {
	return s.transfer(op{code: opDownload, name: "Download"}, device.In(src), device.Out(device.Mapped(dst)), dst)
}

func (s *stream) transfer(o op, deviceSide, hostSide device.Arg, p []byte) error {
	if err := rules.Copy(deviceSide.Buffer(), hostSide.Buffer()); err != nil || len(p) == 0 {
		return err
	}
	machine.Lock()
	defer machine.Unlock()
	if machine.memory.IsPinned(p) {
		return s.submit(o, deviceSide, hostSide)
	}
	if s.capture != nil {
		return rules.ErrPageable
	}
	o.pageable = p
	if err := s.submit(o, deviceSide); err != nil {
		return err
	}
	switch {
	case o.code == opDownload:
		s.device.stats.Syncs++
		return s.finish(context.Background())
	case len(p) > stagedBytes:
		// A GPU may return before the bytes land, so this wait orders nothing.
		return s.await(context.Background(), s.line.last)
	}
	return nil
}

func (s *stream) Fill(dst device.Buffer, value byte) error {
	if dst.Len == 0 {
		return nil
	}
	machine.Lock()
	defer machine.Unlock()
	return s.submit(op{code: opFill, name: "Fill", value: value}, device.Out(dst))
}

func (s *stream) Launch(k *device.Kernel, grid device.Grid, args ...device.Arg) error {
	machine.Lock()
	defer machine.Unlock()
	parameters, err := s.device.load(k)
	if err != nil {
		return err
	}
	if err := rules.Launch(k, parameters, grid, args); err != nil || grid.Blocks == 0 {
		return err
	}
	return s.submit(op{code: opLaunch, name: k.Name, kernel: k, grid: grid}, args...)
}

func (s *stream) Foreign(name string, ranges []device.Arg, enqueue func(uintptr) error) error {
	machine.Lock()
	err := s.admit(name, ranges)
	machine.Unlock()
	if err != nil {
		return err
	}
	if err := onThread(func() error { return enqueue(0) }); err != nil {
		return err
	}
	machine.Lock()
	defer machine.Unlock()
	return s.submit(op{code: opForeign, name: name}, ranges...)
}

func onThread(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return f()
}

func (s *stream) Sync(ctx context.Context) error {
	machine.Lock()
	defer machine.Unlock()
	if s.closed || s.device.closed {
		return device.ErrClosed
	}
	if s.capture != nil {
		return rules.ErrSyncCapture
	}
	s.device.stats.Syncs++
	return s.finish(ctx)
}

var clocks = sync.Pool{New: func() any { return new(clock) }}

// finish waits for what is queued, and notes that the CPU has seen it.
func (s *stream) finish(ctx context.Context) error { return s.observe(ctx, s.line.last, s.line.after) }

// observe waits for an operation that comes after the given clock, and notes
// that the CPU has seen both. It releases the lock meanwhile.
func (s *stream) observe(ctx context.Context, until uint64, after clock) error {
	c := clocks.Get().(*clock)
	defer clocks.Put(c)
	*c = append(append((*c)[:0], after...), tick{&s.line, until})
	if err := s.await(ctx, until); err != nil {
		return err
	}
	c.see()
	return s.device.faulted()
}

// await waits for an operation. It releases the lock meanwhile.
func (s *stream) await(ctx context.Context, until uint64) error {
	machine.Unlock()
	defer machine.Lock()
	return s.queue.await(ctx, until)
}

func (s *stream) Close() error {
	machine.Lock()
	defer machine.Unlock()
	if !s.closed {
		s.closed = true
		s.device.stats.Streams--
		s.queue.stop()
	}
	return nil
}
