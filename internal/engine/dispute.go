package engine

import (
	"slices"
	"time"

	"github.com/rankwire/rankwire/internal/codec"
	"github.com/rankwire/rankwire/transport"
)

// dispute is a mismatch for which the other rank's side has been asked. No
// collective of the group ends until it has become the group's error.
type dispute struct {
	peer   *peer
	tag    int
	detail string
	since  time.Duration
}

// testimony is what a rank did as one collective.
type testimony struct {
	Over  bool   `msgpack:"over"` // it will send nothing more for it
	Check uint64 `msgpack:"check"`
	Call  string `msgpack:"call"`
	Site  string `msgpack:"site"`
}

const controlLimit = transport.MaxPayload

// begun reports whether this rank has started the collective with a tag.
func (g *Group) begun(tag int) bool { return g.seqOf(tag) <= g.seq }

// plausible reports whether a collective's message may yet find its receive.
func (e *Engine) plausible(m *message) bool {
	k := m.envelope()
	if !k.group.begun(k.tag) {
		return !e.closing
	}
	r := k.group.running(k.tag)
	return r != nil && r.check == m.check
}

// vetMail compares a new collective with the messages that came ahead of it.
func (e *Engine) vetMail(r *run) {
	for n := e.unexpected.first(envelope{r.group, AnySource, r.tag}); n != nil; n = e.unexpected.after(n) {
		if n.item.check != r.check {
			e.dispute(r.group, n.item.from, r.tag, "")
		}
	}
}

func (e *Engine) dispute(g *Group, p *peer, tag int, detail string) {
	if g.dispute != nil {
		return
	}
	g.dispute = &dispute{p, tag, detail, now()}
	e.disputed = append(e.disputed, g)
	var h transport.Header
	g.address(&h, askFrame, tag)
	e.signal(p, h)
	e.background.hurry()
}

func (e *Engine) testify(g *Group, tag int) testimony {
	switch {
	case g != nil && g.freed != 0 && !g.begun(tag):
		return testimony{Over: true, Call: "Free"}
	case g == nil || !g.begun(tag):
		return testimony{Over: true, Call: "Close"}
	}
	t := testimony{Over: g.running(tag) == nil}
	if r := e.history.find(g, tag); r != nil {
		t.Check, t.Call, t.Site = r.check(), r.String(), r.site.String()
	}
	return t
}

// asked answers a question, unless the answer would be no news.
func (e *Engine) asked(p *peer, h *transport.Header) {
	answer := transport.Header{Kind: tellFrame | h.Kind&collectiveBit, Context: h.Context, Tag: h.Tag}
	g, tag := e.groups[h.Context], tagOf(h)
	gone := e.closing || g.deserted()
	if tag < collectiveTag {
		if e.closing {
			answer.Context = 0 // every group
		}
		if gone {
			e.signal(p, answer)
		}
		return
	}
	if begun := g != nil && g.begun(tag); !begun && !gone || g != nil && (g.err != nil || g.lost != nil) {
		return
	}
	if g != nil && g.begun(tag) && g.running(tag) != nil && g.running(tag).check == h.Check {
		return // the usual case, for which finding the call's line costs too much
	}
	if t := e.testify(g, tag); t.Over || t.Check != h.Check {
		emitValue(e, p, answer, t)
	}
}

// told acts on an answer. It comes after every frame that its sender had sent.
func (e *Engine) told(p *peer, h *transport.Header, payload []byte) {
	tag := tagOf(h)
	awaits := func(o *op) bool {
		return o.state == unmatched && o.entry.source != AnySource && o.group().members[o.entry.source] == p.rank
	}
	if tag < collectiveTag {
		id, why := h.Context, errPeerFreed
		if id == 0 {
			why = errPeerLeft
		}
		e.abandon(func(o *op) bool { return o.parent == nil && awaits(o) && (id == 0 || id == o.group().id) }, why)
		return
	}
	g := e.groups[h.Context]
	t, err := codec.Unmarshal[testimony](payload, controlLimit)
	if g == nil || err != nil {
		return
	}
	if run := g.running(tag); run != nil && g.dispute == nil {
		stranded := t.Over && slices.ContainsFunc(e.ops, func(o *op) bool { return o.parent == run && awaits(o) })
		if stranded || t.Check != 0 && t.Check != run.check {
			e.dispute(g, p, tag, "")
		}
	}
	if d := g.dispute; d != nil && d.peer == p && d.tag == tag {
		e.settle(g, t)
	}
}

// settle ends a dispute by revoking its group.
func (e *Engine) settle(g *Group, theirs testimony) {
	d := g.dispute
	side := func(rank int, t testimony) Side {
		if t.Call == "" {
			t.Call = "something else"
		}
		return Side{Rank: rank, Host: e.Hosts[rank], Call: t.Call, Site: t.Site}
	}
	m := &MismatchError{
		Seq:    g.seqOf(d.tag),
		Calls:  [2]Side{side(e.Rank, e.testify(g, d.tag)), side(d.peer.rank, theirs)},
		Detail: d.detail,
	}
	if d.peer.rank < e.Rank {
		slices.Reverse(m.Calls[:])
	}
	e.revoke(g, m)
}
