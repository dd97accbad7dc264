package engine

import (
	"github.com/rankwire/rankwire/transport"
)

// Alloc returns n zeroed bytes that local peers can map, or nil if this rank has
// no such peers.
func (g *Group) Alloc(n int) ([]byte, error) {
	e := g.e
	e.lock()
	defer e.mu.Unlock()
	if e.direct == nil || n == 0 {
		return nil, nil
	}
	return e.direct.Alloc(n)
}

// Release frees the result of an Alloc, and leaves other memory to the collector.
func (g *Group) Release(buf []byte) error {
	e := g.e
	e.lock()
	defer e.mu.Unlock()
	if e.direct == nil || cap(buf) == 0 || !e.direct.Mapped(buf) || e.direct.Release(buf) {
		return nil
	}
	return Argumentf("the buffer was released before, or does not start where Alloc's result did")
}

// Locate returns what local peers need to view a buffer, if it is mapped.
func (g *Group) Locate(buf []byte) (l transport.Loan) {
	e := g.e
	e.lock()
	defer e.mu.Unlock()
	if e.direct != nil && len(buf) > 0 && e.direct.Mapped(buf) {
		l = e.direct.Lend(e.Rank, buf)
	}
	return l
}

// View returns n bytes that another member has located, or nil.
func (g *Group) View(rank int, l transport.Loan, n int) []byte {
	e := g.e
	e.lock()
	defer e.mu.Unlock()
	if d, ok := e.Routes[g.members[rank]].(transport.Direct); ok && !e.closed {
		return d.View(g.members[rank], l, 0, n)
	}
	return nil
}
