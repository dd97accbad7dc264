package cuda

import (
	"cmp"
	"sync/atomic"
	"unsafe"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/internal/rules"
)

// A capture mirrors the driver's, so that calls which would spoil it are
// refused before they reach the driver.
type capture struct {
	ended atomic.Bool
}

// ifOpen returns c if it is still recording, and otherwise nil.
func (c *capture) ifOpen() *capture {
	if c == nil || c.ended.Load() {
		return nil
	}
	return c
}

type graph struct {
	device *Device
	handle uintptr // CUgraphExec
	closed atomic.Bool
}

func (s *stream) Capturing() bool { return s.capture.Load().ifOpen() != nil }

func (s *stream) Capture(body func() error) (device.Graph, error) {
	d := s.device
	var recorded uintptr
	err := s.record(&recorded, body)
	g := &graph{device: d}
	if err == nil {
		err = d.call(cuGraphInstantiate, uintptr(unsafe.Pointer(&g.handle)), recorded, 0)
	}
	if err == nil {
		track(d, d.graphs, g)
	}
	if recorded != 0 {
		err = cmp.Or(err, d.release(cuGraphDestroy, recorded))
	}
	if err != nil {
		return nil, err
	}
	return g, nil
}

// record runs body within a capture. The relaxed mode lets the goroutine change
// threads, and lets body and other goroutines allocate.
func (s *stream) record(recorded *uintptr, body func() error) (err error) {
	if s.Capturing() {
		return rules.ErrNestedGraphs
	}
	if err := s.queue(cuStreamBeginCapture, 0, 0, captureModeRelaxed); err != nil {
		return err
	}
	c := new(capture)
	s.capture.Store(c)
	defer func() {
		err = cmp.Or(err, s.device.call(cuStreamEndCapture, s.handle, uintptr(unsafe.Pointer(recorded))))
		c.ended.Store(true)
	}()
	return body()
}

func (s *stream) Replay(g device.Graph) error {
	own, ok := g.(*graph)
	switch {
	case s.Capturing():
		return rules.ErrNestedGraphs
	case !ok || own.device != s.device:
		return rules.ErrAlienGraph
	case own.closed.Load():
		return device.ErrClosed
	}
	return s.queue(cuGraphLaunch, 1, own.handle, 0)
}

func (g *graph) Close() error {
	g.closed.Store(true)
	tracked := untrack(g.device, g.device.graphs, g)
	if !tracked {
		return nil
	}
	return g.device.release(cuGraphExecDestroy, g.handle)
}
