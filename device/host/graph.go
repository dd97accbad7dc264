package host

import (
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/internal/rules"
)

// A capture collects the work of its streams. Hazards among them are judged as
// it is collected, and hazards with other work at each replay.
type capture struct {
	streams []*stream // the first one began it
	nodes   []node
	checker checker
	ended   bool
}

type node struct {
	op   op
	args []device.Arg
}

type graph struct {
	device *Device
	nodes  []node
	closed bool
}

func (c *capture) join(s *stream) {
	s.capture, s.captured = c, &timeline{stream: s}
	c.streams = append(c.streams, s)
}

// end releases the streams, and checks that the first has waited for the rest.
func (c *capture) end() (err error) {
	if c.ended {
		return nil
	}
	c.ended = true
	joined := c.streams[0].captured.after
	for i, s := range c.streams {
		if i > 0 && joined.at(s.captured) < s.captured.last {
			err = rules.Invalid("stream %d joined the capture, and its work was not waited for", s.number)
		}
		s.capture, s.captured = nil, nil
	}
	return err
}

func (s *stream) idle() error {
	if s.capture != nil {
		return rules.ErrNestedGraphs
	}
	return s.usable()
}

func (s *stream) Capture(body func() error) (device.Graph, error) {
	machine.Lock()
	defer machine.Unlock()
	if err := s.idle(); err != nil {
		return nil, err
	}
	c := new(capture)
	c.join(s)
	defer func() { _ = c.end() }() // if body fails or panics
	if err := unlocked(body); err != nil {
		return nil, err
	}
	if err := c.end(); err != nil {
		return nil, err
	}
	s.device.stats.Graphs++
	return &graph{device: s.device, nodes: c.nodes}, nil
}

func unlocked(f func() error) error {
	machine.Unlock()
	defer machine.Lock()
	return f()
}

func (s *stream) Capturing() bool {
	machine.Lock()
	defer machine.Unlock()
	return s.capture != nil
}

func (s *stream) Replay(g device.Graph) error {
	machine.Lock()
	defer machine.Unlock()
	if err := s.idle(); err != nil {
		return err
	}
	own, ok := g.(*graph)
	if !ok || own.device != s.device {
		return rules.ErrAlienGraph
	}
	if own.closed {
		return device.ErrClosed
	}
	for _, n := range own.nodes {
		if err := s.admit(n.op.name, n.args); err != nil {
			return err
		}
	}
	for _, n := range own.nodes {
		if err := s.submit(n.op, n.args...); err != nil {
			return err
		}
	}
	return nil
}

func (g *graph) Close() error {
	machine.Lock()
	defer machine.Unlock()
	if !g.closed {
		g.closed = true
		g.device.stats.Graphs--
	}
	return nil
}
