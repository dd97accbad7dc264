// Package inproc links ranks that are goroutines of one process. It runs the
// queues of the shared-memory transport on the Go heap, so the race detector
// sees them.
package inproc

import (
	"sync"

	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/internal/mailbox"
)

// New returns the transports of n ranks, by rank.
func New(n int) []transport.Transport {
	ranks := make([]int, n)
	for i := range ranks {
		ranks[i] = i
	}
	return link(ranks)
}

// Loopback returns a transport on which one rank of a world sends to itself.
func Loopback(rank int) transport.Transport { return link([]int{rank})[0] }

// link joins some world ranks, in ascending order.
func link(ranks []int) []transport.Transport {
	n := len(ranks)
	h := &heap{geometry: mailbox.GeometryFor(n), doors: make([][]byte, n), bells: make([]mailbox.Bell, n), parts: map[part][]byte{}}
	all := make([]transport.Transport, n)
	for i := range all {
		h.doors[i] = make([]byte, mailbox.DoorBytes(n))
		all[i] = &endpoint{mailbox.New(h, h.geometry, ranks, i, ranks[n-1]+1), &h.bells[i]}
	}
	return all
}

type endpoint struct {
	mailbox.Mailbox
	bell *mailbox.Bell
}

func (*endpoint) Name() string { return "inproc" }
func (*endpoint) Close() error { return nil }

func (*endpoint) Traits() transport.Traits {
	traits := transport.MemoryTraits()
	traits.Goroutines = true
	return traits
}

func (e *endpoint) Arm(bell chan<- struct{}) {
	e.bell.Set(bell)
	e.Announce(mailbox.Listener)
}

// heap is a mailbox.Space that allocates queues on first use.
type heap struct {
	geometry mailbox.Geometry
	doors    [][]byte
	bells    []mailbox.Bell
	mu       sync.Mutex
	parts    map[part][]byte
}

type part struct {
	name           string
	from, to, size int
}

func (h *heap) Door(rank int) []byte    { return h.doors[rank] }
func (h *heap) Wake(rank int, _ uint32) { h.bells[rank].Ring() }

func (h *heap) Head(from, to int) ([]byte, error) {
	return h.get(part{"head", from, to, h.geometry.HeadBytes()}), nil
}

func (h *heap) Bulk(from, to int) ([]byte, error) {
	return h.get(part{"bulk", from, to, int(h.geometry.Bulk)}), nil
}

func (h *heap) Cells(from, to int) ([]byte, error) {
	return h.get(part{"cells", from, to, h.geometry.CellBytes()}), nil
}

func (h *heap) get(p part) []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.parts[p] == nil {
		h.parts[p] = make([]byte, p.size)
	}
	return h.parts[p]
}
