package call

import (
	"context"
	"fmt"
	"unsafe"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
	"github.com/rankwire/rankwire/internal/hostmem"
	"github.com/rankwire/rankwire/internal/reduce"
	"github.com/rankwire/rankwire/transport"
)

// Shares is the buffers that the members of a communicator have opened to each other.
type Shares struct {
	// Views has each member's, or nil where this rank has no view.
	Views [][]byte

	engine  *engine.Engine
	members []int
	offers  []offer
	mapped  [][]byte // by Complete
}

// offer is where a rank's buffer is.
type offer struct {
	loan   transport.Loan
	handle hostmem.Handle
	size   int
}

var offerType = datatype.Compound(int(unsafe.Sizeof(offer{})), reduce.Invalid, "shared buffer")

// Share runs a collective with a name, whose ranks must agree on a type. It makes the views that the
// transports can give of buffers that lie in results of Alloc.
func Share(ctx context.Context, e *engine.Engine, c *engine.Comm, name *mismatch.Label, t datatype.Type, buf []byte) (*Shares, error) {
	s := &Shares{engine: e, members: c.Members(), offers: make([]offer, len(c.Members()))}
	own := offer{c.Expose(buf), e.HostHandle(buf), len(buf)}
	var k engine.Collective
	Allgather(&k, placeIn(c), offerType, Buffer{unsafe.Pointer(&s.offers[0]), len(s.offers)}, Buffer{unsafe.Pointer(&own), 1})
	Rename(&k, name, t)
	if err := c.Do(ctx, &k); err != nil {
		return nil, err
	}
	s.Views = make([][]byte, len(s.offers))
	for rank, o := range s.offers {
		if rank == c.Rank() {
			s.Views[rank] = buf
		} else if o.size > 0 {
			s.Views[rank] = c.View(rank, o.loan, o.size)
		}
	}
	return s, nil
}

// Complete makes the views that no transport has given, for members that share a host.
func (s *Shares) Complete() error {
	for rank, o := range s.offers {
		if s.Views[rank] != nil || o.size == 0 {
			continue
		}
		view, err := s.engine.HostView(o.handle, o.size)
		if err != nil {
			peer := s.members[rank]
			return &fault.OpError{Op: "Share", Peer: peer, Host: s.engine.Host(peer), Err: fmt.Errorf("no view of the buffer: %w", err)}
		}
		s.Views[rank], s.mapped = view, append(s.mapped, view)
	}
	return nil
}

// Close ends the views. Without it they last until the rank closes.
func (s *Shares) Close() {
	for _, view := range s.mapped {
		s.engine.EndHostView(view)
	}
	s.Views, s.mapped = nil, nil
}
