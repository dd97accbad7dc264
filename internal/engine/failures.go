package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/rankwire/rankwire/internal/engine/fault"
	"github.com/rankwire/rankwire/internal/engine/frame"
	"github.com/rankwire/rankwire/internal/engine/link"
)

// failures ends communicators and ops before their time.
type failures struct {
	cfg         *Config
	ops         *opTable
	comms       *commTable
	peers       *peerTable
	receiver    *receiver
	collectives *collectives
	disputes    *disputes
	targets     *targets
}

// revocation is the payload of a Revoke frame.
type revocation struct {
	Cause           *fault.Remote `msgpack:"cause"`
	OnlyCollectives bool          `msgpack:"only"` // of a tolerant communicator
}

// revoke fails a communicator on all its ranks, unless it has failed already.
func (f *failures) revoke(c *Comm, cause error) {
	if !c.failed() {
		f.fail(c, &fault.RevokedError{Rank: f.cfg.Rank, Host: f.cfg.Hosts[f.cfg.Rank], Cause: cause})
		f.announce(c, revocation{Cause: fault.Export(cause)})
	}
}

func (f *failures) announce(c *Comm, r revocation) {
	notice := frame.WithValue(frame.Message{Comm: c.id}, frame.KindRevoke, r)
	for _, rank := range c.members {
		if rank != f.cfg.Rank {
			f.peers.get(rank).Send(notice)
		}
	}
}

// revoked handles another rank's announcement.
func (f *failures) revoked(p *peer, m frame.Message, payload []byte) {
	r, err := frame.ValueOf[revocation](payload)
	if err != nil {
		r.Cause = fault.Export(err)
	}
	if c := f.comms.find(m.Comm); r.OnlyCollectives {
		f.endCollectives(c, r.Cause)
	} else {
		f.fail(c, &fault.RevokedError{Rank: p.Rank, Host: f.cfg.Hosts[p.Rank], Cause: r.Cause})
	}
}

// fail ends a communicator on this rank, with every op and message that it has.
func (f *failures) fail(c *Comm, err error) {
	if c.failed() {
		return
	}
	c.end(err)
	f.ops.news++
	f.disputes.close(c)
	if c.ops > 0 {
		f.abandon(func(o *op) bool { return o.comm == c }, err)
	}
	f.receiver.drop(c, func(*messageBody) bool { return true })
	f.retire(c)
	if c.group != nil {
		f.fail(c.group, err)
	}
}

// free is Comm.Free. Messages of collectives that this rank never started stay, because
// they prove a mismatch.
func (f *failures) free(c *Comm, now time.Duration) {
	if c.ops > 0 {
		f.abandon(func(o *op) bool { return o.comm == c && o.withdrawable() }, errFreed)
		if len(f.ops.where(func(o *op) bool { return o.comm == c && o.active() && o.kind != prefetchOp })) > 0 {
			f.revoke(c, errFreed)
		}
	}
	if c.err == nil {
		c.end(errFreed)
		c.freed = now
		f.receiver.drop(c, func(b *messageBody) bool { return !b.head.Collective() })
		f.retire(c)
	}
}

// retire lets go of a communicator on which no call will succeed, and of the requests on
// it that the program may never wait for.
func (f *failures) retire(c *Comm) {
	f.comms.retire(c)
	if c.window != nil {
		f.targets.end(c.window)
	}
	if c.ops == 0 {
		return
	}
	for _, o := range f.ops.where(func(o *op) bool { return o.comm == c && o.request && o.state == finished && !o.misused() }) {
		o.evict()
	}
}

// abandon ends the active ops that a test picks, once no link and no peer can touch their
// buffers. It must pick a collective together with its transfers.
func (f *failures) abandon(pick func(*op) bool, err error) {
	doomed := f.ops.where(func(o *op) bool { return o.active() && pick(o) })
	detached := map[*peer]bool{}
	var runs []*run
	for _, o := range doomed {
		if p := o.peer; p != nil && !detached[p] {
			detached[p] = true
			p.Detach(func(owner link.Owner) bool {
				send, isOp := owner.(*op)
				return isOp && pick(send)
			})
			if p.arriving.op != nil && pick(p.arriving.op) {
				p.arriving.op = nil
			}
		}
		if o.lent() {
			o.peer.Direct.Recall(o.peer.Rank, o.loan, o.loaned)
		}
	}
	for _, o := range doomed {
		if o.kind == collectiveOp {
			runs = append(runs, o.run)
			continue
		}
		f.receiver.withdraw(o)
		o.finish(err)
	}
	for _, r := range runs {
		f.collectives.end(r, err)
	}
}

// lose fails what depends on a peer. CutOff says that only its link is known to be broken.
func (f *failures) lose(p *peer, cause error, cutOff bool) {
	if p.dead != nil {
		return
	}
	p.dead, p.cutOff = &fault.RankFailedError{Rank: p.Rank, Host: f.cfg.Hosts[p.Rank], Cause: cause}, cutOff
	for _, c := range f.comms.byID {
		if i := slices.Index(c.members, p.Rank); i >= 0 {
			f.loseMember(c, i)
		}
	}
	p.Drop()
	f.ops.news++
}

// loseMember fails what a communicator cannot do without a member that is dead. Every rank
// hears of a death from the control plane, but of a broken link only from this one.
func (f *failures) loseMember(c *Comm, member int) {
	switch p := f.peers.byRank[c.members[member]]; {
	case c.failed():
	case c.tolerant:
		if p.cutOff && c.lost == nil {
			f.announce(c, revocation{Cause: fault.Export(p.dead), OnlyCollectives: true})
		}
		f.endCollectives(c, p.dead)
		f.abandon(func(o *op) bool { return o.comm == c && o.entry.Source == member }, p.dead)
		f.receiver.drop(c, func(b *messageBody) bool { return b.from == p && !b.whole() })
		if f.comms.embedded {
			c.unacknowledged = p.dead
			f.abandon(func(o *op) bool { return o.comm == c && o.withdrawable() && o.entry.Source == AnySource }, p.dead)
		}
	case p.cutOff:
		f.revoke(c, p.dead)
	default:
		f.fail(c, p.dead)
	}
}

// endCollectives fails a tolerant communicator's collectives, now and later.
func (f *failures) endCollectives(c *Comm, err error) {
	c.lost = cmp.Or(c.lost, err)
	f.disputes.close(c)
	f.abandon(func(o *op) bool { return o.comm == c && o.entry.Collective() }, c.lost)
	f.receiver.drop(c, func(b *messageBody) bool { return b.head.Collective() })
	if c.group != nil {
		f.endCollectives(c.group, err)
	}
}

// end fails every communicator, now and later.
func (f *failures) end(cause error) {
	f.comms.ended = cmp.Or(f.comms.ended, cause)
	for _, c := range f.comms.byID {
		f.fail(c, f.comms.ended)
	}
}
