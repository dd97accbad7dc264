package cuda

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/internal/rules"
)

type stream struct {
	device  *Device
	adopted bool // the handle is another library's
	closed  atomic.Bool
	capture atomic.Pointer[capture] // the latest that it was part of

	life   sync.RWMutex // held for writing to destroy the handle
	handle uintptr

	launching sync.Mutex
	values    []uint64
	pointers  []*uint64 // to values: the launch's parameter list
}

// NewStream implements [device.Device].
func (d *Device) NewStream() (device.Stream, error) {
	for _, s := range keys(d, d.streams) {
		if s.closed.Load() {
			if err := s.retire(); err != nil {
				return nil, err
			}
		}
	}
	s := &stream{device: d}
	if err := d.call(cuStreamCreate, uintptr(unsafe.Pointer(&s.handle)), streamNonBlocking); err != nil {
		return nil, err
	}
	track(d, d.streams, s)
	return s, nil
}

// AdoptStream returns a Stream for a CUstream of this context that another
// library made. Closing it leaves the CUstream to that library, which must keep
// it until then.
func (d *Device) AdoptStream(handle uintptr) (device.Stream, error) {
	if handle == 0 {
		return nil, rules.Invalid("the default stream cannot be adopted")
	}
	if _, err := d.invoke(cuStreamQuery, handle); err != nil {
		return nil, err
	}
	s := &stream{device: d, handle: handle, adopted: true}
	track(d, d.streams, s)
	return s, nil
}

// queue calls f with the stream's handle as argument number at.
func (s *stream) queue(f *function, at int, args ...uintptr) error {
	s.life.RLock()
	defer s.life.RUnlock()
	if s.closed.Load() {
		return device.ErrClosed
	}
	args[at] = s.handle
	return s.device.queue(f, args...)
}

func (s *stream) Copy(dst, src device.Buffer) error {
	if err := rules.Copy(dst, src); err != nil || dst.Len == 0 {
		return err
	}
	return s.queue(cuMemcpyAsync, 3, uintptr(dst.Ptr), uintptr(src.Ptr), uintptr(dst.Len), 0)
}

func (s *stream) Upload(dst device.Buffer, src []byte) error {
	return s.transfer(cuMemcpyHtoDAsync, dst, device.Mapped(src), src)
}

func (s *stream) Download(dst []byte, src device.Buffer) error {
	return s.transfer(cuMemcpyDtoHAsync, device.Mapped(dst), src, dst)
}

// transfer copies to or from p. Pinning it below also keeps it off the stack,
// so its address holds.
func (s *stream) transfer(f *function, dst, src device.Buffer, p []byte) error {
	if err := rules.Copy(dst, src); err != nil || dst.Len == 0 {
		return err
	}
	if s.device.isPinned(p) {
		return s.queue(f, 3, uintptr(dst.Ptr), uintptr(src.Ptr), uintptr(dst.Len), 0)
	}
	if s.Capturing() {
		return rules.ErrPageable
	}
	// The driver would wait for the stream itself, and can stall other threads'
	// calls meanwhile. Nor does it promise to be done with p on return.
	if err := s.drain(context.Background()); err != nil {
		return err
	}
	var pin runtime.Pinner
	pin.Pin(&p[0])
	defer pin.Unpin()
	if err := s.queue(f, 3, uintptr(dst.Ptr), uintptr(src.Ptr), uintptr(dst.Len), 0); err != nil {
		return err
	}
	return s.drain(context.Background())
}

func (s *stream) Fill(dst device.Buffer, value byte) error {
	if dst.Len == 0 {
		return nil
	}
	return s.queue(cuMemsetD8Async, 3, uintptr(dst.Ptr), uintptr(value), uintptr(dst.Len), 0)
}

func (s *stream) Foreign(_ string, _ []device.Arg, enqueue func(uintptr) error) error {
	if s.closed.Load() {
		return device.ErrClosed
	}
	return s.device.Do(func() error { return enqueue(s.handle) })
}

// Done reports whether all queued work has finished.
func (s *stream) Done() (bool, error) {
	s.life.RLock()
	defer s.life.RUnlock()
	if s.handle == 0 {
		return true, nil
	}
	r, err := s.device.invoke(cuStreamQuery, s.handle)
	return err == nil && r == success, err
}

func (s *stream) Sync(ctx context.Context) error {
	if s.closed.Load() {
		return device.ErrClosed
	}
	if s.Capturing() {
		return rules.ErrSyncCapture
	}
	return s.drain(ctx)
}

func (s *stream) Close() error {
	wasClosed := s.closed.Swap(true)
	if wasClosed {
		return nil
	}
	return s.retire()
}

// retire destroys a closed stream unless Device.Sync must still wait for it.
func (s *stream) retire() error {
	if s.adopted {
		return s.destroy()
	}
	if s.Capturing() {
		return nil
	}
	if done, err := s.Done(); !done && err == nil {
		return nil
	}
	return s.destroy()
}

func (s *stream) destroy() error {
	tracked := untrack(s.device, s.device.streams, s)
	if !tracked {
		return nil
	}
	s.life.Lock()
	defer s.life.Unlock()
	s.closed.Store(true)
	defer func() { s.handle = 0 }()
	if s.adopted {
		return nil
	}
	return s.device.release(cuStreamDestroy, s.handle)
}
