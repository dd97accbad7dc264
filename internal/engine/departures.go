package engine

import (
	"cmp"
	"slices"

	"github.com/rankwire/rankwire/internal/engine/frame"
)

// departures ends sends and receives whose peers have left the job or freed the
// communicator. A rank tells only those who ask, so leaving costs no messages.
type departures struct {
	comms    *commTable
	peers    *peerTable
	failures *failures
	// searching has the communicators whose members are being asked in turn, for the
	// sake of a receive from AnySource.
	searching map[*Comm]bool
}

// everyComm is the id in the Left frame of a rank that is closing.
const everyComm = 0

func askLeft(p *peer, c *Comm) { p.Send(frame.Message{Comm: c.id}.Frame(frame.KindAskLeft)) }

func (d *departures) asked(p *peer, m frame.Message) {
	c := d.comms.find(m.Comm)
	switch {
	case d.comms.closing:
		p.Send(frame.Message{Comm: everyComm}.Frame(frame.KindLeft))
	case d.comms.gone(c):
		p.Send(m.Frame(frame.KindLeft))
	}
}

// answered acts on a Left frame, which came behind every message that its sender sent.
func (d *departures) answered(p *peer, m frame.Message) {
	why := errPeerFreed
	if m.Comm == everyComm {
		why, p.left = errPeerLeft, true
	} else if c := d.comms.byID[m.Comm]; c != nil && !slices.Contains(c.freedBy, p.Rank) {
		c.freedBy = append(c.freedBy, p.Rank)
	}
	concerns := func(c *Comm) bool { return m.Comm == everyComm || m.Comm == c.id }
	d.failures.abandon(func(o *op) bool { return o.parent == nil && o.awaits(p.Rank) && concerns(o.comm) && o.mayFail() }, why)
	for c := range d.searching {
		if concerns(c) && c.departed < len(c.members) && c.members[c.departed] == p.Rank {
			c.departed++
			d.search(c)
		}
	}
}

// awaitsAnyOther reports whether an op is a receive from AnySource that only other ranks can
// end. One that nobody waits for may be meant for a message that this rank has yet to send.
func (o *op) awaitsAnyOther() bool {
	return o.state == unmatched && o.entry.Source == AnySource && (o.waiter != nil || o.tested) && o.comm.needsOthers() && o.mayFail()
}

// mayFail reports whether an op that nothing can match any more is an error. An MPI program may test such
// a receive, wait for it among others, and cancel it, so there only a wait for it alone is.
func (o *op) mayFail() bool {
	return !o.comm.engine.comms.embedded || o.kind != recvOp || o.waiter != nil && o.waitedAlone
}

func (m *membership) needsOthers() bool { return len(m.members) > 1 && !m.sentToSelf }

// ask finds out whether a member of c, or for AnySource every other one, has left.
func (d *departures) ask(c *Comm, source int) {
	if source == AnySource && c.needsOthers() {
		d.search(c)
	} else if source >= 0 && source != c.rank {
		askLeft(d.peers.get(c.members[source]), c)
	}
}

// gone returns the error for a receive from a source that is known to send no more, or nil.
func (d *departures) gone(c *Comm, source int) error {
	if source == AnySource {
		if c.departed == len(c.members) && c.needsOthers() {
			return cmp.Or(c.lost, errAllLeft)
		}
		return nil
	}
	switch p := d.peers.byRank[c.members[source]]; {
	case p != nil && p.left:
		return errPeerLeft
	case slices.Contains(c.freedBy, c.members[source]):
		return errPeerFreed
	}
	return nil
}

// search asks the first member of c that may still send whether it has left. If there is
// none, the receives from AnySource fail.
func (d *departures) search(c *Comm) {
	for ; c.departed < len(c.members); c.departed++ {
		if c.departed == c.rank {
			continue
		}
		if p := d.peers.get(c.members[c.departed]); !p.left && p.dead == nil {
			if d.searching == nil {
				d.searching = map[*Comm]bool{}
			}
			d.searching[c] = true
			askLeft(p, c)
			return
		}
	}
	d.failures.abandon(func(o *op) bool { return o.comm == c && o.awaitsAnyOther() }, cmp.Or(c.lost, errAllLeft))
}

// forgetEnded stops the searches on communicators that can no longer be used.
func (d *departures) forgetEnded() {
	for c := range d.searching {
		if c.err != nil {
			delete(d.searching, c)
		}
	}
}
