package match

import "github.com/rankwire/rankwire/internal/engine/queue"

// Posted holds the receives that wait for a message. The zero value is empty.
//
// Messages mostly come in the order of their receives. So new receives only join a
// list, and are hashed when a message fails to match the head of that list.
type Posted[T any] struct {
	recent    queue.Fifo[*Entry[T]] // posted after all those in the table
	table     Table[T]
	wildcards int // in the table
	hashed    uint64
}

// Add posts a receive.
func (q *Posted[T]) Add(r *Entry[T]) { q.recent.Push(r) }

// Next returns the oldest receive if none has been hashed, and otherwise nil.
func (q *Posted[T]) Next() *Entry[T] {
	if q.recent.Len() == 0 || q.table.count > 0 {
		return nil
	}
	return *q.recent.At(0)
}

// DropNext removes the result of Next.
func (q *Posted[T]) DropNext() { q.recent.Drop() }

// Take removes and returns the oldest receive that suits a message, or nil.
func (q *Posted[T]) Take(message Envelope) *T {
	if r := q.Next(); r != nil && r.Envelope == message {
		q.DropNext()
		return r.Item
	}
	q.hashRecent()
	oldest := q.table.First(message)
	if q.wildcards > 0 && !message.Private() {
		for p := anySource; p < patterns; p++ {
			if r := q.table.First(message.widen(p)); r != nil && (oldest == nil || r.Order < oldest.Order) {
				oldest = r
			}
		}
	}
	if oldest == nil {
		return nil
	}
	q.Remove(oldest)
	return oldest.Item
}

// Remove withdraws a receive, if it is in the queue.
func (q *Posted[T]) Remove(r *Entry[T]) {
	q.hashRecent()
	if r.next == nil {
		return
	}
	q.table.Remove(r)
	if r.pattern() != exact {
		q.wildcards--
	}
}

func (q *Posted[T]) hashRecent() {
	for q.recent.Len() > 0 {
		r := q.recent.Pop()
		q.hashed++
		r.Order = q.hashed
		if r.pattern() != exact {
			q.wildcards++
		}
		q.table.Add(r)
	}
}
