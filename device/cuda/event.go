package cuda

import (
	"context"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/internal/rules"
)

type event struct {
	device   *Device
	handle   uintptr
	kind     device.EventKind
	imported bool
	original *event // when imported from this process: the owner of the handle
	serial   atomic.Uint64
	closed   atomic.Bool
	recorded atomic.Bool
	capture  atomic.Pointer[capture] // the one that it was last recorded in
}

var eventFlags = [...]uintptr{
	device.Plain:  eventDisableTiming,
	device.Timed:  0,
	device.Shared: eventDisableTiming | eventInterprocess,
}

// NewEvent implements [device.Device].
func (d *Device) NewEvent(kind device.EventKind) (device.Event, error) {
	if kind > device.Shared {
		return nil, rules.Invalid("no event kind %d", kind)
	}
	e := &event{device: d, kind: kind}
	if err := d.call(cuEventCreate, uintptr(unsafe.Pointer(&e.handle)), eventFlags[kind]); err != nil {
		return nil, err
	}
	track(d, d.events, e)
	return e, nil
}

// openEvent returns e if it is an open event of a GPU.
func openEvent(e device.Event) (*event, error) {
	own, ok := e.(*event)
	switch {
	case !ok:
		return nil, rules.ErrAlienEvent
	case own.closed.Load():
		return nil, device.ErrClosed
	case own.original != nil && own.original.closed.Load():
		return nil, rules.ErrStale
	}
	return own, nil
}

func (s *stream) Record(e device.Event) error {
	ev, err := openEvent(e)
	if err != nil {
		return err
	}
	if err := s.queue(cuEventRecord, 1, ev.handle, 0); err != nil {
		return err
	}
	ev.recorded.Store(true)
	ev.capture.Store(s.capture.Load().ifOpen())
	return nil
}

func (s *stream) Wait(e device.Event) error {
	ev, err := openEvent(e)
	if err != nil || !ev.imported && !ev.recorded.Load() {
		return err
	}
	// The driver would refuse too, but it would spoil the capture.
	mine, theirs := s.capture.Load().ifOpen(), ev.capture.Load()
	joins := mine == nil && theirs.ifOpen() != nil
	if mine != theirs && !joins {
		return rules.ErrCrossCapture
	}
	if err := s.queue(cuStreamWaitEvent, 0, 0, ev.handle, 0); err != nil {
		return err
	}
	if joins {
		s.capture.Store(theirs)
	}
	return nil
}

func (e *event) Done() (bool, error) {
	if _, err := openEvent(e); err != nil {
		return false, err
	}
	if e.capture.Load() != nil {
		return false, rules.ErrCapturedSync
	}
	r, err := e.device.invoke(cuEventQuery, e.handle)
	return err == nil && r == success, err
}

func (e *event) Sync(ctx context.Context) error { return poll(ctx, e) }

func (e *event) Since(start device.Event) (time.Duration, error) {
	first, err := openEvent(start)
	if err != nil {
		return 0, err
	}
	for _, ev := range [...]*event{first, e} {
		done, err := ev.Done()
		if err != nil {
			return 0, err
		}
		if !done || ev.kind != device.Timed || !ev.recorded.Load() {
			return 0, rules.ErrNotTimed
		}
	}
	var ms float32
	err = e.device.call(cuEventElapsedTime, uintptr(unsafe.Pointer(&ms)), first.handle, e.handle)
	return time.Duration(float64(ms) * float64(time.Millisecond)), err
}

func (e *event) Close() error {
	e.closed.Store(true)
	tracked := untrack(e.device, e.device.events, e)
	if !tracked || e.original != nil {
		return nil
	}
	exportedEvents.Delete(e.serial.Load())
	return e.device.release(cuEventDestroy, e.handle)
}
