package kv

import (
	"cmp"
	"fmt"

	"github.com/rankwire/rankwire/device"
)

// This file decides when a request's blocks may be touched: after the caller's
// stream has got far enough, and until the transfer halts.

// awaitCopies waits for the running copies of a halted transfer.
func (t *Transfer) awaitCopies() {
	for t.copying > 0 {
		t.engine.idle.Wait()
	}
}

// touch runs a copy from or to the blocks, unless the transfer has halted.
func (t *Transfer) touch(run func() error) {
	e := t.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if t.live.Err() != nil {
		return
	}
	t.copying++
	e.mu.Unlock()
	err := run()
	e.mu.Lock()
	t.copying--
	if err != nil {
		t.fail(e.self.failure(err))
	}
	if t.live.Err() != nil {
		e.idle.Broadcast()
	}
}

// mark records how far a stream has got. It returns nil for a nil stream.
func (e *Engine) mark(s device.Stream) (device.Event, error) {
	switch {
	case s == nil:
		return nil, nil
	case e.config.Device == nil:
		return nil, argumentf("a stream is given, but the cache is in host memory")
	case s.Capturing():
		return nil, argumentf("the stream is being captured")
	}
	event, err := e.config.Device.NewEvent(device.Plain)
	if err != nil {
		return nil, err
	}
	if err := s.Record(event); err != nil {
		_ = event.Close() // the first error tells more
		return nil, err
	}
	return event, nil
}

// after calls next, with the mutex held, once the event and those given before it
// are done, unless the transfer halts. It takes over the event, which may be nil.
// The CPU waits, not a stream, so that a slow layer delays no other request.
func (t *Transfer) after(event device.Event, next func()) {
	if t.live.Err() != nil {
		if event != nil {
			_ = event.Close() // the request has failed already
		}
		return
	}
	if event == nil && t.gate == nil {
		next()
		return
	}
	earlier, gate := t.gate, make(chan struct{})
	t.gate = gate
	go func() {
		defer close(gate)
		if earlier != nil {
			<-earlier
		}
		var err error
		if event != nil {
			err = event.Sync(t.live)
			err = cmp.Or(err, event.Close())
		}
		t.engine.mu.Lock()
		defer t.engine.mu.Unlock()
		switch {
		case t.live.Err() != nil:
		case err != nil:
			t.fail(t.engine.self.failure(fmt.Errorf("waiting for the stream: %w", err)))
		default:
			next()
		}
	}()
}
