package match

import "iter"

// Message is a message as an [Unexpected] queue holds it.
type Message[T any] struct {
	// entries has its place under each pattern of wildcards by which a receive may
	// look for it.
	entries [patterns]Entry[Message[T]]
	Body    T
}

// Envelope returns the one with which the message was added.
func (m *Message[T]) Envelope() Envelope { return m.entries[exact].Envelope }

// Unexpected holds the messages that came before their receives. The zero value is
// empty.
type Unexpected[T any] struct {
	table Table[Message[T]]
	count int
	// Most programs have no receive with exactly one wildcard, so messages are listed
	// under those two patterns only once such a receive has come.
	needed [patterns]bool
}

// Len returns the number of messages.
func (q *Unexpected[T]) Len() int { return q.count }

// Add appends a message.
func (q *Unexpected[T]) Add(k Envelope, m *Message[T]) {
	q.count++
	q.list(k, m, exact)
	if k.Private() {
		q.list(k, m, anySource)
		return
	}
	for p := anySource; p < patterns; p++ {
		if q.needed[p] || p == anything {
			q.list(k, m, p)
		}
	}
}

func (q *Unexpected[T]) list(k Envelope, m *Message[T], p pattern) {
	e := &m.entries[p]
	e.Envelope, e.Item = k.widen(p), m
	q.table.Add(e)
}

// Remove takes out a message that is in the queue.
func (q *Unexpected[T]) Remove(m *Message[T]) {
	q.count--
	for p := range m.entries {
		if m.entries[p].next != nil {
			q.table.Remove(&m.entries[p])
		}
	}
}

// Find returns the oldest message that suits a receive, or nil.
func (q *Unexpected[T]) Find(receive Envelope) *Message[T] {
	if p := receive.pattern(); (p == anySource || p == anyTag) && !q.needed[p] {
		q.needed[p] = true
		for m := range q.WithTag(AnyTag) {
			q.list(m.Envelope(), m, p)
		}
	}
	if e := q.table.First(receive); e != nil {
		return e.Item
	}
	return nil
}

// WithTag yields, oldest first, the messages of the collective with a tag, or for
// AnyTag all those that are not private. None may be removed meanwhile.
func (q *Unexpected[T]) WithTag(tag int) iter.Seq[*Message[T]] {
	return func(yield func(*Message[T]) bool) {
		for e := q.table.First(Envelope{AnySource, tag}); e != nil; e = q.table.after(e) {
			if !yield(e.Item) {
				return
			}
		}
	}
}

// All returns the messages, in no order.
func (q *Unexpected[T]) All() []*Message[T] {
	return q.table.items(func(k Envelope) bool { return k.pattern() == exact })
}

// OfCollectives returns the messages of all collectives, in no order.
func (q *Unexpected[T]) OfCollectives() []*Message[T] {
	return q.table.items(func(k Envelope) bool { return k.Collective() && k.pattern() == exact })
}
