package engine

// Wildcards of a receive.
const (
	AnySource = -1
	AnyTag    = -1
)

// NoRank is a peer with which every transfer ends at once, and moves nothing.
const NoRank = -2

// collectiveTag marks a tag as the sequence number of a collective.
const collectiveTag = 1 << 32

// envelope is what messages are matched by.
type envelope struct {
	group  *Group
	source int // in the group
	tag    int
}

// entry is an item's place in a table.
type entry[T any] struct {
	next, prev *entry[T] // around its bucket; nil when in no table
	envelope
	item *T
}

// table keeps a first-in, first-out queue for each envelope, in constant time
// however many wait, and without allocating.
type table[T any] struct {
	buckets []*entry[T] // the oldest of each; a power of two
	count   int
}

func (t *table[T]) bucket(k envelope) **entry[T] {
	h := (k.group.id + uint64(k.source)<<33 + uint64(k.tag)) * 0x9e3779b97f4a7c15
	return &t.buckets[(h>>32)*uint64(len(t.buckets))>>32]
}

func (t *table[T]) add(n *entry[T]) {
	if t.count >= len(t.buckets) {
		t.grow()
	}
	t.count++
	b := t.bucket(n.envelope)
	if first := *b; first == nil {
		*b, n.next, n.prev = n, n, n
	} else {
		n.next, n.prev = first, first.prev
		n.prev.next, first.prev = n, n
	}
}

func (t *table[T]) grow() {
	old := *t
	*t = table[T]{buckets: make([]*entry[T], max(4*len(old.buckets), 64))}
	for i := range old.buckets {
		for old.buckets[i] != nil {
			n := old.buckets[i]
			old.remove(n)
			t.add(n)
		}
	}
}

func (t *table[T]) remove(n *entry[T]) { t.unlink(t.bucket(n.envelope), n) }

func (t *table[T]) unlink(b **entry[T], n *entry[T]) {
	t.count--
	if n.next == n {
		*b = nil
	} else if n.prev.next, n.next.prev = n.next, n.prev; *b == n {
		*b = n.next
	}
	n.next, n.prev = nil, nil
}

// first returns the oldest entry with an envelope, or nil.
func (t *table[T]) first(k envelope) *entry[T] {
	if t.count == 0 {
		return nil
	}
	b := t.bucket(k)
	return scan(b, *b, k)
}

// take is first and remove.
func (t *table[T]) take(k envelope) *T {
	if t.count == 0 {
		return nil
	}
	b := t.bucket(k)
	n := scan(b, *b, k)
	if n == nil {
		return nil
	}
	t.unlink(b, n)
	return n.item
}

// after returns the next entry with the same envelope, or nil.
func (t *table[T]) after(n *entry[T]) *entry[T] {
	if b := t.bucket(n.envelope); n.next != *b {
		return scan(b, n.next, n.envelope)
	}
	return nil
}

func scan[T any](b **entry[T], n *entry[T], k envelope) *entry[T] {
	for n != nil && (n.tag != k.tag || n.source != k.source || n.group != k.group) {
		if n = n.next; n == *b {
			return nil
		}
	}
	return n
}

// items returns the item of every entry whose envelope passes a test.
func (t *table[T]) items(test func(envelope) bool) (found []*T) {
	for _, first := range t.buckets {
		for n := first; n != nil; {
			if test(n.envelope) {
				found = append(found, n.item)
			}
			if n = n.next; n == first {
				break
			}
		}
	}
	return found
}
