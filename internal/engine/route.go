package engine

import (
	"fmt"
	"math"

	"github.com/rankwire/rankwire/internal/engine/callsite"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/match"
)

// Wildcards of a receive.
const (
	AnySource = match.AnySource
	AnyTag    = match.AnyTag
)

// NoRank is a peer with which every transfer ends at once, and moves nothing.
const NoRank = -2

// Route is the datatype, peer and tag of a send or a receive. It is small enough to travel
// in registers.
type Route struct {
	Type datatype.Type
	Peer int
	Tag  int
}

func (t Route) envelope() match.Envelope { return match.Envelope{Source: t.Peer, Tag: t.Tag} }

func (c *Comm) destination(t Route) callsite.Destination {
	return callsite.Destination{Comm: c.id, Rank: t.Peer, Tag: t.Tag}
}

// Unfit is the argument error for elements that cannot travel as bytes.
func Unfit(t datatype.Type) error {
	return fmt.Errorf("[]%s: %w", t.Name(), fault.Argumentf("elements must have a size and no pointers; SendValue and its kin take any value"))
}

// ordinary reports whether a transfer is valid, has no wildcard, and is on a healthy
// communicator.
func (c *Comm) ordinary(t Route) bool {
	return uint(t.Peer) < uint(len(c.members)) && uint(t.Tag) <= math.MaxInt32 && t.Type.Valid() && c.err == nil && c.lost == nil
}

// check returns why a transfer cannot start, or nil.
func (c *Comm) check(t Route, kind opKind) error {
	wild := kind != sendOp
	var err error
	switch {
	case c.err != nil:
		err = c.err
	case !t.Type.Valid():
		err = Unfit(t.Type)
	case t.Peer == NoRank && kind != probeOp:
	case uint(t.Peer) >= uint(len(c.members)) && (!wild || t.Peer != AnySource):
		err = fault.Argumentf("rank %d is not among the communicator's %d", t.Peer, len(c.members))
	case uint(t.Tag) > math.MaxInt32 && (!wild || t.Tag != AnyTag):
		err = fault.Argumentf("tag %d is not between 0 and %d", t.Tag, math.MaxInt32)
	default:
		return c.checkPeer(t, kind)
	}
	if err != nil {
		return c.opError(kind.String(), t.Peer, err)
	}
	return nil
}

// checkPeer is check for a route that is valid.
func (c *Comm) checkPeer(t Route, kind opKind) error {
	err := c.unacknowledged
	if t.Peer != AnySource {
		err = c.engine.peers.dead(c.members[t.Peer])
	}
	switch {
	case c.err != nil:
		err = c.err
	case err == nil:
		return nil
	case kind != sendOp && c.unexpected.Find(t.envelope()) != nil: // what a rank sent before it died can still be read
		return nil
	}
	return c.opError(kind.String(), t.Peer, err)
}
