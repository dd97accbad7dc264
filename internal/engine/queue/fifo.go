// Package queue has the engine's containers. They allocate nothing in steady use, and
// give back the memory of a burst once it has passed.
package queue

// Keep is how many items a container holds on to for reuse.
const Keep = 8192

// Fifo is a first-in, first-out queue. The zero value is empty.
type Fifo[T any] struct {
	items      []T // a ring whose length is a power of two
	head, tail uint
}

// Len returns the number of items.
func (q *Fifo[T]) Len() int { return int(q.tail - q.head) }

// At returns the i-th oldest item, which stays where it is until the next Push.
func (q *Fifo[T]) At(i int) *T { return &q.items[(q.head+uint(i))&uint(len(q.items)-1)] }

// Push adds an item, and returns its place as At does.
func (q *Fifo[T]) Push(item T) *T {
	if q.Len() == len(q.items) {
		q.grow()
	}
	last := &q.items[q.tail&uint(len(q.items)-1)]
	q.tail++
	*last = item
	return last
}

func (q *Fifo[T]) grow() {
	n := q.Len()
	larger := make([]T, max(2*n, 4))
	for i := range n {
		larger[i] = *q.At(i)
	}
	q.items, q.head, q.tail = larger, 0, uint(n)
}

// Pop removes and returns the oldest item.
func (q *Fifo[T]) Pop() (item T) {
	first := q.At(0)
	item, *first = *first, item
	q.Drop()
	return item
}

// Drop removes the oldest item without clearing its place. It is for items that keep
// no memory alive that would otherwise be freed.
func (q *Fifo[T]) Drop() {
	q.head++
	if len(q.items) > Keep && q.head == q.tail {
		q.items = nil
	}
}

// Spares recycles values of one type. The zero value is empty.
type Spares[T any] struct{ items []*T }

// Get returns a value as Put left it, or a new one.
func (s *Spares[T]) Get() *T {
	last := len(s.items) - 1
	if last < 0 {
		return new(T)
	}
	item := s.items[last]
	s.items = s.items[:last]
	return item
}

// Put takes a value that is no longer used.
func (s *Spares[T]) Put(item *T) {
	if len(s.items) < Keep {
		s.items = append(s.items, item)
	}
}
