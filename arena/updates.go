package arena

import "sync"

// Updates says what the arena may do to its pages.
type Updates uint8

// The policies, from the most lenient to the strictest.
const (
	// Allow lets it add, release and relocate.
	Allow Updates = iota
	// AddOnly lets it add memory, but release and move nothing. It applies by
	// itself while a stream that the arena knows is recording a graph.
	AddOnly
	// Forbidden leaves it only the room that it has.
	Forbidden
)

// Restrict applies a policy to the whole arena until lift is called. While
// several apply, the strictest holds.
func (a *Arena) Restrict(u Updates) (lift func()) {
	count := func(delta int) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.restricted[min(u, Forbidden)] += delta
	}
	count(1)
	return sync.OnceFunc(func() { count(-1) })
}

func (h *heap) updates() Updates {
	if h.restricted[Forbidden] > 0 {
		return Forbidden
	}
	if h.restricted[AddOnly] > 0 {
		return AddOnly
	}
	for _, l := range h.lines {
		if l.stream.Capturing() {
			return AddOnly
		}
	}
	return Allow
}
