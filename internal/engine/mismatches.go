package engine

import (
	"slices"
	"time"

	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/internal/engine/mismatch"
)

// answerPatience is how long a dispute waits for the other rank's side.
const answerPatience = 2 * time.Second

// mismatches carries the questions and answers of package mismatch, and ends disputes.
type mismatches struct {
	cfg      *Config
	ops      *opTable
	comms    *commTable
	history  *mismatch.History
	disputes *disputes
	failures *failures
}

func (ms *mismatches) collectiveState(c *Comm, tag int) mismatch.State {
	s := ms.comms.collectiveState(c, tag)
	s.Record = ms.history.Find(c.id, c.seqOf(tag))
	return s
}

// asProgramMadeIt names the library call, if there is one, for which this rank is in a
// collective or has freed c.
func asProgramMadeIt(c *Comm, s mismatch.State, call mismatch.Call) mismatch.Call {
	if l := c.onBehalf; l != nil && l.call != nil && (s.Running != 0 || s.Freed && !s.Started) {
		call.Text, call.Site = l.call.String(), l.site.String()
	}
	return call
}

func (ms *mismatches) asked(p *peer, m frame.Message) {
	c := ms.comms.find(m.Comm)
	s := ms.collectiveState(c, m.Tag)
	if call, ok := s.Answer(m.Signature); ok {
		p.Send(frame.WithValue(m, frame.KindCall, asProgramMadeIt(c, s, call)))
	}
}

func (ms *mismatches) answered(p *peer, m frame.Message, payload []byte) {
	c := ms.comms.find(m.Comm)
	theirs, err := frame.ValueOf[mismatch.Call](payload)
	if err != nil {
		return
	}
	if r := c.run(m.Tag); r != nil && c.dispute == nil {
		awaited := len(ms.ops.where(func(o *op) bool { return o.parent == r && o.awaits(p.Rank) })) > 0
		if theirs.Contradicts(r.hash, awaited) {
			ms.disputes.open(c, p, m.Tag, "")
		}
	}
	if d := c.dispute; d != nil && d.peer == p && d.tag == m.Tag {
		ms.settle(c, theirs)
	}
}

// settle ends a dispute by revoking its communicator.
func (ms *mismatches) settle(c *Comm, theirs mismatch.Call) {
	d, me := c.dispute, ms.cfg.Rank
	if c.members == nil && theirs.Hash == 0 {
		// Neither side remembers a call, so the message was a late one on a communicator
		// that had failed.
		ms.failures.fail(c, errPeerFreed)
		return
	}
	if c.members == nil { // this rank has forgotten who else needs telling
		c.members = []int{d.peer.Rank}
	}
	s := ms.collectiveState(c, d.tag)
	ms.failures.revoke(c, mismatch.Explain(c.seqOf(d.tag),
		mismatch.Side{Rank: me, Host: ms.cfg.Hosts[me], Call: asProgramMadeIt(c, s, s.Call())},
		mismatch.Side{Rank: d.peer.Rank, Host: ms.cfg.Hosts[d.peer.Rank], Call: theirs}, d.detail))
}

// settleOverdue ends the disputes whose answers have not come.
func (ms *mismatches) settleOverdue(now time.Duration) {
	for _, c := range slices.Clone(ms.disputes.comms) {
		if now-c.dispute.since > answerPatience {
			ms.settle(c, mismatch.Call{})
		}
	}
}

// disputeLeftovers is for a rank that is closing. Any message of a collective that it
// still has belongs to one that it will never start.
func (ms *mismatches) disputeLeftovers() {
	for _, c := range ms.comms.byID {
		if left := c.unexpected.OfCollectives(); len(left) > 0 {
			first := slices.MinFunc(left, func(a, b *message) int { return a.Envelope().Tag - b.Envelope().Tag })
			ms.disputes.open(c, first.Body.from, first.Envelope().Tag, "")
		}
	}
}
