package match

import "github.com/rankwire/rankwire/internal/engine/queue"

// Entry is an item's place in a [Table]. The item holds it, so that a table
// allocates nothing for each.
type Entry[T any] struct {
	next, prev *Entry[T] // around its bucket; nil when in no table
	Envelope
	Item *T
	// Order grows with the time at which a receive was posted. It is set by the time
	// that [Posted.Remove] returns.
	Order uint64
}

// Table keeps a first-in, first-out queue for each envelope. Its operations take
// constant time however many entries wait. The zero value is empty.
type Table[T any] struct {
	buckets []*Entry[T] // the oldest entry of each
	count   int
}

// Len returns the number of entries.
func (t *Table[T]) Len() int { return t.count }

func (t *Table[T]) bucket(k Envelope) **Entry[T] {
	h := (uint64(k.Source)<<33 + uint64(k.Tag)) * 0x9e3779b97f4a7c15
	return &t.buckets[(h>>32)*uint64(len(t.buckets))>>32]
}

// Add appends an entry to the queue of its envelope.
func (t *Table[T]) Add(e *Entry[T]) {
	if t.count >= len(t.buckets) {
		t.grow()
	}
	t.count++
	b := t.bucket(e.Envelope)
	if first := *b; first == nil {
		*b, e.next, e.prev = e, e, e
	} else {
		e.next, e.prev = first, first.prev
		e.prev.next, first.prev = e, e
	}
}

func (t *Table[T]) grow() {
	old := *t
	*t = Table[T]{buckets: make([]*Entry[T], max(4*len(old.buckets), 16))}
	for i := range old.buckets {
		for old.buckets[i] != nil {
			e := old.buckets[i]
			old.unlink(&old.buckets[i], e)
			t.Add(e)
		}
	}
}

// Remove takes out an entry that is in the table.
func (t *Table[T]) Remove(e *Entry[T]) {
	t.unlink(t.bucket(e.Envelope), e)
	if t.count == 0 && len(t.buckets) > 4*queue.Keep {
		t.buckets = nil
	}
}

func (t *Table[T]) unlink(b **Entry[T], e *Entry[T]) {
	t.count--
	e.prev.next, e.next.prev = e.next, e.prev
	if e.next == e {
		*b = nil
	} else if *b == e {
		*b = e.next
	}
	e.next, e.prev = nil, nil
}

// First returns the oldest entry with an envelope, or nil.
func (t *Table[T]) First(k Envelope) *Entry[T] {
	if t.count == 0 {
		return nil
	}
	b := t.bucket(k)
	return scan(b, *b, k)
}

// after returns the next entry with the same envelope, or nil.
func (t *Table[T]) after(e *Entry[T]) *Entry[T] {
	if b := t.bucket(e.Envelope); e.next != *b {
		return scan(b, e.next, e.Envelope)
	}
	return nil
}

func scan[T any](b **Entry[T], e *Entry[T], k Envelope) *Entry[T] {
	for e != nil && e.Envelope != k {
		e = e.next
		if e == *b {
			return nil
		}
	}
	return e
}

// items returns the item of every entry whose envelope passes a test, in no order.
func (t *Table[T]) items(test func(Envelope) bool) (found []*T) {
	for _, first := range t.buckets {
		for e := first; e != nil; e = e.next {
			if test(e.Envelope) {
				found = append(found, e.Item)
			}
			if e.next == first {
				break
			}
		}
	}
	return found
}
