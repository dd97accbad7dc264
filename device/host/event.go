package host

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/internal/rules"
)

// epoch is the zero of Timed events.
var epoch = time.Now()

// A mark is the latest record of an event. Importers share the exporter's.
type mark struct {
	owner   *Device
	kind    device.EventKind
	serial  uint64  // once exported
	stream  *stream // nil until recorded
	op      uint64
	clock   clock
	capture *capture      // the one that it was recorded in, or nil
	stamp   *atomic.Int64 // nanoseconds since epoch, once a Timed event is done
}

type event struct {
	*mark
	device   *Device
	imported bool
	closed   bool
}

// NewEvent implements [device.Device].
func (d *Device) NewEvent(kind device.EventKind) (device.Event, error) {
	if kind > device.Shared {
		return nil, rules.Invalid("no event kind %d", kind)
	}
	machine.Lock()
	defer machine.Unlock()
	if err := d.usable(); err != nil {
		return nil, err
	}
	d.stats.Events++
	return &event{mark: &mark{owner: d, kind: kind}, device: d}, nil
}

// openEvent returns e if it is an open event of a host device.
func openEvent(e device.Event) (*event, error) {
	own, ok := e.(*event)
	switch {
	case !ok:
		return nil, rules.ErrAlienEvent
	case own.closed || own.device.closed:
		return nil, device.ErrClosed
	}
	return own, nil
}

// event returns e, if both it and the stream can be used.
func (s *stream) event(e device.Event) (*event, error) {
	if err := s.usable(); err != nil {
		return nil, err
	}
	return openEvent(e)
}

func (s *stream) Record(e device.Event) error {
	machine.Lock()
	defer machine.Unlock()
	ev, err := s.event(e)
	if err != nil {
		return err
	}
	if ev.kind == device.Timed && s.capture == nil {
		stamp := new(atomic.Int64)
		if err := s.submit(op{code: opStamp, name: "Record", stamp: stamp}); err != nil {
			return err
		}
		ev.stamp = stamp
	}
	_, line := s.history()
	ev.stream, ev.op, ev.clock, ev.capture = s, line.last, line.now(ev.clock), s.capture
	return nil
}

func (s *stream) Wait(e device.Event) error {
	machine.Lock()
	defer machine.Unlock()
	ev, err := s.event(e)
	if err != nil || ev.stream == nil {
		return err
	}
	if s.capture == nil && ev.capture != nil && !ev.capture.ended {
		ev.capture.join(s)
	}
	if s.capture != ev.capture {
		return rules.ErrCrossCapture
	}
	// A graph replays in the order of capture, so it needs no waits.
	if s.capture == nil && ev.stream != s {
		if err := s.submit(op{code: opWait, name: "Wait", awaited: ev.stream.queue, until: ev.op}); err != nil {
			return err
		}
	}
	_, line := s.history()
	line.after = slices.DeleteFunc(line.after.merge(ev.clock...), func(t tick) bool { return t.line == line })
	return nil
}

// observable checks that the CPU can ask about the event.
func (e *event) observable() error {
	if _, err := openEvent(e); err != nil {
		return err
	}
	if e.capture != nil {
		return rules.ErrCapturedSync
	}
	return e.device.faulted()
}

func (e *event) done() bool { return e.stream == nil || e.stream.queue.finished.Load() >= e.op }

func (e *event) Done() (bool, error) {
	machine.Lock()
	defer machine.Unlock()
	// Asking in this order, work that was skipped after a fault never counts as done.
	done := e.done()
	if err := e.observable(); err != nil || !done {
		return false, err
	}
	e.clock.see()
	return true, nil
}

func (e *event) Sync(ctx context.Context) error {
	machine.Lock()
	defer machine.Unlock()
	if err := e.observable(); err != nil || e.stream == nil {
		return err
	}
	e.device.stats.Syncs++
	return e.stream.observe(ctx, e.op, e.clock)
}

func (e *event) Since(start device.Event) (time.Duration, error) {
	machine.Lock()
	defer machine.Unlock()
	first, err := openEvent(start)
	if err != nil {
		return 0, err
	}
	for _, ev := range [...]*event{first, e} {
		if err := ev.observable(); err != nil {
			return 0, err
		}
		if ev.stamp == nil || !ev.done() {
			return 0, rules.ErrNotTimed
		}
	}
	return time.Duration(e.stamp.Load() - first.stamp.Load()), nil
}

func (e *event) Close() error {
	machine.Lock()
	defer machine.Unlock()
	if !e.closed {
		e.closed = true
		e.device.stats.Events--
		if !e.imported {
			delete(machine.events, e.serial)
		}
	}
	return nil
}
