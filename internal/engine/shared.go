package engine

import (
	"errors"
	"fmt"

	"github.com/rankwire/rankwire/internal/engine/callsite"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/hostmem"
	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/transport"
)

// sharedBuffers allocates the buffers that direct transports let peers reach cheaply. They
// lie outside the Go heap on every transport, so that a program's mistakes show on all alike.
type sharedBuffers struct {
	mapper  memory.Mapper
	direct  []transport.Direct
	closed  bool
	windows map[*Window]bool // those not yet freed
	host    hostmem.Table    // backs the buffers if no transport does
}

func newSharedBuffers(transports []transport.Transport) (s sharedBuffers) {
	s.windows = map[*Window]bool{}
	for _, t := range transports {
		if d, ok := t.(transport.Direct); ok {
			s.direct = append(s.direct, d)
		}
	}
	return s
}

func (s *sharedBuffers) alloc(n int) ([]byte, error) {
	pages, err := s.mapper.Map(n)
	if err != nil {
		return nil, err
	}
	for i, d := range s.direct {
		if err := d.Register(pages); err != nil {
			_ = s.release(pages, s.direct[:i]) // the first error says more
			return nil, err
		}
	}
	if len(s.direct) == 0 {
		s.host.Back(pages)
	}
	return pages[:n:n], nil
}

func (s *sharedBuffers) release(pages []byte, registered []transport.Direct) error {
	for _, d := range registered {
		d.Unregister(pages)
	}
	s.host.Forget(pages)
	return s.mapper.Unmap(pages)
}

// close leaves the buffers of an embedded rank mapped, because a C program expects them to outlast the job.
func (s *sharedBuffers) close(embedded bool) error {
	s.closed = true
	if embedded {
		return nil
	}
	return errors.Join(s.host.Close(), s.mapper.Close())
}

// Alloc returns a shared buffer of n zeroed bytes.
func (e *Engine) Alloc(n int) ([]byte, error) {
	e.lock.Lock()
	defer e.lock.Unlock()
	if e.shared.closed {
		return nil, errLeft
	}
	if n == 0 {
		return nil, nil
	}
	buf, err := e.shared.alloc(n)
	if err != nil {
		return nil, fmt.Errorf("allocate %d bytes: %w", n, err)
	}
	return buf, nil
}

// Release frees the result of an Alloc, unless a call is using it. It leaves any other memory
// to the collector.
func (e *Engine) Release(buf []byte) error {
	e.lock.Lock()
	defer e.lock.Unlock()
	pages, ours := e.shared.mapper.Find(buf)
	if !ours || len(buf) == 0 {
		return nil
	}
	if pages == nil {
		return fault.Argumentf("the buffer was released before, or does not start where Alloc's result did")
	}
	for o := range e.ops.all(0) {
		if o.err == nil && (o.parent == nil || o.parent.ragged != nil) && (memory.Overlap(o.buf, pages) || memory.Overlap(o.operand, pages)) {
			return fault.Argumentf("%s%s is using the buffer; wait for it first", o.name(), callsite.At(e.lineOf(o)))
		}
	}
	for w := range e.shared.windows {
		if w.parts[w.comm.rank].uses(pages) {
			return fault.Argumentf("a window is using the buffer; Free that first")
		}
	}
	return e.shared.release(pages, e.shared.direct)
}

// lineOf returns where an op was started, if that is known.
func (e *Engine) lineOf(o *op) string {
	switch {
	case o.kind == sendOp:
		return e.unreceived.sends.Line(o.comm.destination(Route{Peer: o.entry.Source, Tag: o.entry.Tag}))
	case o.request:
		return o.site.String()
	}
	return ""
}

// Expose returns what other members need to view a buffer, or no loan if none can.
func (c *Comm) Expose(buf []byte) (l transport.Loan) {
	e := c.engine
	e.lock.Lock()
	defer e.lock.Unlock()
	for _, d := range e.shared.direct {
		if l == (transport.Loan{}) && len(buf) > 0 && !e.shared.closed {
			l = d.Lend(e.cfg.Rank, buf, transport.Lasting)
		}
	}
	return l
}

// View returns n bytes that another member has exposed, or nil.
func (c *Comm) View(rank int, l transport.Loan, n int) []byte {
	e := c.engine
	e.lock.Lock()
	defer e.lock.Unlock()
	if d, ok := e.cfg.Routes[c.members[rank]].(transport.Direct); ok && !e.shared.closed {
		return d.View(c.members[rank], l, 0, n)
	}
	return nil
}
