package transporttest

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rankwire/rankwire/transport"
)

// NewMeetings returns the meeting of each of n ranks in this process.
func NewMeetings(n int) []transport.Meeting {
	shared := &room{size: n, rounds: map[string]*round{}}
	meetings := make([]transport.Meeting, n)
	for rank := range meetings {
		meetings[rank] = meeting{shared, rank}
	}
	return meetings
}

// OpenAll calls open for n ranks at once, and fails the test if any call fails.
// The caller closes the transports.
func OpenAll[T transport.Transport](t testing.TB, n int, open func(context.Context, transport.Meeting) (T, error)) []transport.Transport {
	t.Helper()
	all := make([]transport.Transport, n)
	group, ctx := errgroup.WithContext(t.Context())
	for rank, m := range NewMeetings(n) {
		group.Go(func() (err error) {
			all[rank], err = open(ctx, m)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
	return all
}

type room struct {
	size   int
	mu     sync.Mutex
	rounds map[string]*round
}

type round struct {
	cards map[int][]byte
	full  chan struct{}
}

type meeting struct {
	*room
	rank int
}

func (m meeting) Rank() int { return m.rank }
func (m meeting) Size() int { return m.size }

func (m meeting) Allgather(ctx context.Context, name string, card []byte) ([][]byte, error) {
	r, err := m.enter(name, card)
	if err != nil {
		return nil, err
	}
	select {
	case <-r.full:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	cards := make([][]byte, m.size)
	for rank := range cards {
		cards[rank] = bytes.Clone(r.cards[rank])
	}
	return cards, nil
}

func (m meeting) enter(name string, card []byte) (*round, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.rounds[name]
	if r == nil {
		r = &round{cards: map[int][]byte{}, full: make(chan struct{})}
		m.rounds[name] = r
	}
	if _, again := r.cards[m.rank]; again {
		return nil, fmt.Errorf("rank %d entered round %q twice", m.rank, name)
	}
	r.cards[m.rank] = bytes.Clone(card)
	if len(r.cards) == m.size {
		close(r.full)
	}
	return r, nil
}
