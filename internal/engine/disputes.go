package engine

import (
	"slices"
	"time"

	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/internal/engine/match"
	"github.com/rankwire/rankwire/internal/engine/wait"
)

// dispute is a mismatch for which the other rank's side has been asked. No collective of
// the communicator ends until it has become the communicator's error.
type dispute struct {
	peer   *peer
	tag    int
	detail string
	since  time.Duration
}

// disputes lists the communicators that have one.
type disputes struct {
	clock      *wait.Clock
	background *wait.Background
	comms      []*Comm
}

func (d *disputes) open(c *Comm, p *peer, tag int, detail string) {
	if c.dispute != nil {
		return
	}
	c.dispute = &dispute{p, tag, detail, d.clock.Now()}
	d.comms = append(d.comms, c)
	askCall(p, c, tag, 0)
	d.background.Hurry()
}

func (d *disputes) close(c *Comm) {
	if c.dispute != nil {
		c.dispute = nil
		d.comms = slices.DeleteFunc(d.comms, func(other *Comm) bool { return other == c })
	}
}

// askCall asks a peer for its side of a collective. It does not answer if its call is
// unfinished and has the given hash.
func askCall(p *peer, c *Comm, tag int, hash uint64) {
	p.Send(frame.Message{Comm: c.id, Envelope: match.Envelope{Tag: tag}, Signature: hash}.Frame(frame.KindAskCall))
}
