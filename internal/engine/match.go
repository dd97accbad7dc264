package engine

import (
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/transport"
)

// The indexes of unexpected messages, by which wildcards a receive has. A
// collective's messages are in the first two; the middle two are kept for other
// messages once a receive has needed them.
const (
	exactly = iota
	anySource
	anyTag
	anything
)

// message is one that arrived before its receive.
type message struct {
	entries [4]entry[message]
	from    *peer
	check   uint64
	size    int
	data    []byte
	offered bool // the data is still with its sender, who gave these words
	words   words
	filling *op // fetches it, to break a cycle
	heir    opID
	charged bool
	next    *message // among spares
}

func (m *message) envelope() *envelope { return &m.entries[exactly].envelope }

func (k envelope) index() int {
	i := exactly
	if k.source == AnySource {
		i |= anySource
	}
	if k.tag == AnyTag {
		i |= anyTag
	}
	return i
}

func (k envelope) under(index int) envelope {
	if index&anySource != 0 {
		k.source = AnySource
	}
	if index&anyTag != 0 {
		k.tag = AnyTag
	}
	return k
}

// matchPosted removes and returns the oldest receive that takes a message.
func (e *Engine) matchPosted(g *Group, source, tag int) *op {
	if e.fresh.len() > 0 {
		if o := *e.fresh.at(0); e.posted.count == 0 && o.entry.tag == tag && o.entry.source == source && o.entry.group == g {
			e.fresh.drop()
			return o
		}
		e.file()
	}
	k := envelope{g, source, tag}
	if e.wildcards == 0 || tag >= collectiveTag {
		return e.posted.take(k)
	}
	var oldest *op
	for index := range anything + 1 {
		wide := k.under(index)
		if n := e.posted.first(wide); n != nil && (oldest == nil || n.item.order < oldest.order) {
			oldest = n.item
		}
	}
	if oldest != nil {
		e.withdraw(oldest)
	}
	return oldest
}

// withdraw takes a receive or a probe off the lists that messages are matched with.
func (e *Engine) withdraw(o *op) {
	switch e.file(); {
	case o.kind == probeOp:
		e.probes = slices.DeleteFunc(e.probes, func(p *op) bool { return p == o })
	case o.entry.next != nil:
		e.posted.remove(&o.entry)
		if o.entry.index() != exactly {
			e.wildcards--
		}
	}
}

// post matches a new receive with the oldest message that suits it, or leaves it
// to wait for one.
func (e *Engine) post(o *op) {
	if o.entry.group.mail > 0 {
		if m := e.findMail(o.entry.envelope); m != nil {
			e.unindex(m)
			e.deliver(o, m)
			return
		}
	}
	e.fresh.push(o)
}

// file moves the fresh receives into the table. That is put off until a message
// comes out of their order, which mostly it does not.
func (e *Engine) file() {
	for e.fresh.len() > 0 {
		o := e.fresh.pop()
		e.posts++
		o.order = e.posts
		if o.entry.index() != exactly {
			e.wildcards++
		}
		e.posted.add(&o.entry)
	}
}

func (e *Engine) findMail(k envelope) *message {
	if g, index := k.group, k.index(); g.indexes&(1<<index) == 0 {
		g.indexes |= 1 << index
		for n := e.unexpected.first(envelope{g, AnySource, AnyTag}); n != nil; n = e.unexpected.after(n) {
			e.addIndex(n.item, index)
		}
	}
	if n := e.unexpected.first(k); n != nil {
		return n.item
	}
	return nil
}

func (e *Engine) addIndex(m *message, index int) {
	n := &m.entries[index]
	n.envelope, n.item = m.envelope().under(index), m
	e.unexpected.add(n)
}

func (e *Engine) unindex(m *message) {
	m.envelope().group.mail--
	for i := range m.entries {
		if m.entries[i].next != nil {
			e.unexpected.remove(&m.entries[i])
		}
	}
}

func (e *Engine) newMessage(g *Group, p *peer, h *transport.Header, data []byte) *message {
	m := e.spareMail
	if m == nil {
		m = new(message)
	}
	e.spareMail = m.next
	*m.envelope() = envelope{g, sourceOf(h), tagOf(h)}
	m.from, m.check, m.size, m.data, m.charged, m.offered = p, h.Check, len(data), data, true, false
	return m
}

func (e *Engine) discard(m *message) {
	if m.charged {
		e.repay(m.from, m.size)
	}
	e.buffers.put(m.data)
	m.data, m.heir, m.next, e.spareMail = nil, 0, e.spareMail, m
}

// keep stores an eager message that nothing awaits. It owns data.
func (e *Engine) keep(g *Group, p *peer, h *transport.Header, data []byte) {
	e.store(e.newMessage(g, p, h, data))
}

func (e *Engine) store(m *message) bool {
	k := *m.envelope()
	g, indexes := k.group, k.group.indexes
	if g.err != nil || g.lost != nil && k.tag >= collectiveTag || g.freed != 0 && k.tag < collectiveTag {
		e.discard(m)
		return false
	}
	if k.tag >= collectiveTag {
		indexes = 1<<exactly | 1<<anySource
		if !e.plausible(m) {
			e.dispute(g, m.from, k.tag, "")
		}
	}
	g.mail++
	for index := range anything + 1 {
		if indexes&(1<<index) != 0 {
			e.addIndex(m, index)
		}
	}
	for i := len(e.probes) - 1; i >= 0 && k.tag < collectiveTag; i-- {
		if o := e.probes[i]; k.under(o.entry.index()) == o.entry.envelope {
			e.withdraw(o)
			e.sighted(o, m)
		}
	}
	return true
}

// sighted ends a probe.
func (e *Engine) sighted(o *op, m *message) {
	o.entry.envelope, o.size, o.check = *m.envelope(), m.size, m.check
	e.finish(o, nil)
}

// deliver gives a stored message to its receive.
func (e *Engine) deliver(o *op, m *message) {
	k := m.envelope()
	if m.offered {
		e.takeOffer(o, m.from, k.source, k.tag, m.check, &m.words)
	} else if e.accept(o, m.from, k.source, k.tag, m.check, m.size) {
		if m.filling != nil {
			m.heir = o.id
		} else {
			e.absorb(o, 0, m.data)
		}
	}
	if m.filling == nil {
		e.discard(m)
	} else if m.heir == 0 {
		m.heir = o.id - 1<<32 // stale: nobody gets it
	}
}

// accept pairs a receive with a message, and reports whether it wants the data.
func (e *Engine) accept(o *op, p *peer, source, tag int, check uint64, size int) bool {
	o.state, o.peer, o.size = moving, p, size
	if o.parent != nil {
		if check == o.check && size == len(o.buf) {
			e.stats.BytesReceived += int64(size)
			return true
		}
		detail := ""
		if check == o.check {
			detail = fmt.Sprintf("rank %d sent %d bytes where rank %d expects %d", p.rank, size, e.Rank, len(o.buf))
		}
		e.dispute(o.group(), p, tag, detail)
		return false
	}
	o.entry.source, o.entry.tag = source, tag
	p.lenient = false
	if check != o.check || size > len(o.buf) {
		if err := o.adapt(check); err != nil {
			e.finish(o, err)
			return false
		}
	}
	e.stats.BytesReceived += int64(size)
	e.heat.Note(o.buf[:size])
	return true
}

// adapt sees whether a receive can take a message that is not just what it named.
func (o *op) adapt(check uint64) error {
	sent, want := Type(check), Type(o.check)
	if sent != want && sent != Bytes && want != Bytes || o.size%want.Size() != 0 {
		return fmt.Errorf("%w: the message has %d x %v, and the buffer is of %v", ErrMismatch, sent.count(o.size), sent, want)
	}
	if o.alloc != nil {
		o.buf = o.alloc(o.size)
	}
	if o.size > len(o.buf) {
		return fmt.Errorf("%w: it has %d x %v, and the buffer's length is %d", ErrTruncated, want.count(o.size), want, want.count(len(o.buf)))
	}
	return nil
}

// mailOf returns a group's unexpected messages, in no order.
func (e *Engine) mailOf(g *Group) []*message {
	return e.unexpected.items(func(k envelope) bool { return k.group == g && k.index() == exactly })
}

// strays returns the messages of collectives that a group has not consumed.
func (e *Engine) strays(g *Group) []*message {
	return slices.DeleteFunc(e.mailOf(g), func(m *message) bool { return m.envelope().tag < collectiveTag })
}
