package engine

import (
	"cmp"
	"errors"
	"slices"

	"github.com/rankwire/rankwire/internal/codec"
	"github.com/rankwire/rankwire/transport"
)

// verdict is a revocation as it travels.
type verdict struct {
	Text      string         `msgpack:"text"`
	Sentinels uint64         `msgpack:"sentinels"` // a bit for each that the cause matches
	Mismatch  *MismatchError `msgpack:"mismatch"`
	Failed    int            `msgpack:"failed"`    // the rank of a RankFailedError
	Tolerated bool           `msgpack:"tolerated"` // it ends only the group's collectives
}

var sentinels = []error{ErrRankFailed, ErrMismatch, ErrTruncated, ErrArgument, ErrClosed, ErrDeadlock}

const verdictText = 16 << 10

// remoteError stands for an error on another rank.
type remoteError struct {
	text    string
	matches []error
}

func (e *remoteError) Error() string   { return e.text }
func (e *remoteError) Unwrap() []error { return e.matches }

// Revoke fails the group on all its ranks, unless it has failed already.
func (g *Group) Revoke(cause error) {
	g.e.enter()
	g.e.revoke(g, cause)
	g.e.conclude("Revoke", 0, -1, 0)
}

func (e *Engine) revoke(g *Group, cause error) {
	if g.err == nil {
		e.fail(g, &RevokedError{Rank: e.Rank, Host: e.Hosts[e.Rank], Cause: cause})
		e.announce(g, cause, false)
	}
}

// announce tells the other members of a failure.
func (e *Engine) announce(g *Group, cause error, tolerated bool) {
	text := cause.Error()
	v := verdict{Text: text[:min(len(text), verdictText)], Tolerated: tolerated}
	for i, s := range sentinels {
		if errors.Is(cause, s) {
			v.Sentinels |= 1 << i
		}
	}
	v.Mismatch, _ = errors.AsType[*MismatchError](cause)
	if failed, ok := errors.AsType[*RankFailedError](cause); ok {
		v.Failed = failed.Rank + 1
	}
	for _, rank := range g.members {
		if rank != e.Rank {
			emitValue(e, e.peer(rank), transport.Header{Kind: revokeFrame, Context: g.id}, v)
		}
	}
}

func (e *Engine) revoked(p *peer, h *transport.Header, payload []byte) {
	v, err := codec.Unmarshal[verdict](payload, controlLimit)
	if err != nil {
		v.Text = err.Error()
	}
	cause := &remoteError{text: v.Text}
	if v.Mismatch != nil {
		cause.matches = append(cause.matches, v.Mismatch)
	}
	if rank := v.Failed - 1; rank >= 0 && rank < len(e.Hosts) {
		cause.matches = append(cause.matches, &RankFailedError{Rank: rank, Host: e.Hosts[rank], Cause: errors.New(v.Text)})
	}
	for i, s := range sentinels {
		if v.Sentinels&(1<<i) != 0 {
			cause.matches = append(cause.matches, s)
		}
	}
	if g := e.find(h.Context); v.Tolerated {
		e.endCollectives(g, cause)
	} else {
		e.fail(g, &RevokedError{Rank: p.rank, Host: e.Hosts[p.rank], Cause: cause})
	}
}

// fail ends a group on this rank, with every op and message that it has.
func (e *Engine) fail(g *Group, err error) {
	if g.err != nil {
		return
	}
	g.err = err
	if g.failed != nil {
		close(g.failed)
	}
	e.dropDispute(g)
	if g.ops > 0 {
		e.abandon(func(o *op) bool { return o.group() == g }, err)
	}
	if g.mail > 0 {
		e.dropMail(e.mailOf(g))
	}
}

func (e *Engine) dropDispute(g *Group) {
	if g.dispute != nil {
		g.dispute = nil
		e.disputed = slices.DeleteFunc(e.disputed, func(d *Group) bool { return d == g })
	}
}

func (e *Engine) dropMail(mail []*message) {
	for _, m := range mail {
		e.unindex(m)
		e.discard(m)
	}
}

// abandon ends the unfinished ops that a test picks, once no link and no peer can
// touch their buffers. It must pick a collective together with its transfers.
func (e *Engine) abandon(pick func(*op) bool, err error) {
	var doomed, runs []*op
	borrowers := map[*peer]bool{}
	for _, o := range e.ops {
		switch {
		case !o.active() || !pick(o):
		case o.kind == runOp:
			runs = append(runs, o)
		default:
			doomed = append(doomed, o)
			if o.peer != nil {
				borrowers[o.peer] = borrowers[o.peer] || o.lent
			}
		}
	}
	for p, lent := range borrowers {
		if p.detach(pick); lent {
			p.direct.Recall(p.rank)
		}
	}
	for _, o := range doomed {
		e.withdraw(o)
		e.finish(o, err)
	}
	for _, o := range runs {
		e.endRun(o.run, err)
	}
}

// RankFailed takes the control plane's word that a rank is dead.
func (e *Engine) RankFailed(rank int, cause error) {
	e.lock()
	defer e.leave()
	if rank != e.Rank && !e.closed {
		e.lose(e.peer(rank), cause, false)
	}
}

// lose fails what depends on a peer. Cut says that its link broke, which only this
// rank may know.
func (e *Engine) lose(p *peer, cause error, cut bool) {
	if p.err != nil {
		return
	}
	p.err, p.cut = &RankFailedError{Rank: p.rank, Host: e.Hosts[p.rank], Cause: cause}, cut
	for _, g := range e.groups {
		if i := slices.Index(g.members, p.rank); i >= 0 {
			e.loseMember(g, i)
		}
	}
	p.frames, p.ranges = fifo[frame]{}, fifo[dataRange]{}
	if e.asleep {
		ring(e.driver.bell)
	}
}

// loseMember fails what a group cannot do without a member that is lost.
func (e *Engine) loseMember(g *Group, member int) {
	switch p := e.peers[g.members[member]]; {
	case g.err != nil:
	case g.tolerant:
		if p.cut && g.lost == nil {
			e.announce(g, p.err, true)
		}
		e.endCollectives(g, p.err)
		e.abandon(func(o *op) bool { return o.group() == g && o.entry.source == member }, p.err)
		e.dropMail(slices.DeleteFunc(e.mailOf(g), func(m *message) bool { return m.from != p || !m.offered }))
	case p.cut:
		e.revoke(g, p.err)
	default:
		e.fail(g, p.err)
	}
}

// endCollectives fails a tolerant group's collectives, now and later.
func (e *Engine) endCollectives(g *Group, err error) {
	g.lost = cmp.Or(g.lost, err)
	e.dropDispute(g)
	e.abandon(func(o *op) bool { return o.group() == g && o.entry.tag >= collectiveTag }, g.lost)
	e.dropMail(e.strays(g))
}

// Abort fails every call, now and later.
func (e *Engine) Abort(cause error) {
	e.lock()
	defer e.mu.Unlock()
	e.end(cause)
}

func (e *Engine) end(cause error) {
	e.ended = cmp.Or(e.ended, cause)
	for _, g := range e.groups {
		e.fail(g, e.ended)
	}
	for _, w := range e.waiters {
		ring(w.bell)
	}
}
