package engine

// fifo is a queue in a ring that grows and is reused.
type fifo[T any] struct {
	items      []T // a power of two
	head, tail uint
}

func (q *fifo[T]) len() int { return int(q.tail - q.head) }

func (q *fifo[T]) at(i int) *T { return &q.items[(q.head+uint(i))&uint(len(q.items)-1)] }

func (q *fifo[T]) push(item T) *T {
	if q.len() == len(q.items) {
		q.grow()
	}
	last := &q.items[q.tail&uint(len(q.items)-1)]
	q.tail++
	*last = item
	return last
}

func (q *fifo[T]) grow() {
	n := q.len()
	larger := make([]T, max(2*n, 4))
	for i := range n {
		larger[i] = *q.at(i)
	}
	q.items, q.head, q.tail = larger, 0, uint(n)
}

// drop is pop for items that hold no memory of their own.
func (q *fifo[T]) drop() { q.head++ }

func (q *fifo[T]) pop() (item T) {
	first := q.at(0)
	item, *first = *first, item
	q.head++
	return item
}
