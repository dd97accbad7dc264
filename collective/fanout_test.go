package collective_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/internal/endpoint"
	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/shm"
)

// lender is a rank's shared memory that records its loans, and what it views of others' or reads through the kernel.
type lender struct {
	*shm.Transport
	loans, viewed, read int
	buffers             int // registered now
	wasIdle             bool
}

func (m *lender) Lend(to int, buf []byte, access transport.Access) transport.Loan {
	m.loans++
	return m.Transport.Lend(to, buf, access)
}

func (m *lender) Read(from int, l transport.Loan, off int, dst []byte) bool {
	m.read += len(dst)
	return m.Transport.Read(from, l, off, dst)
}

func (m *lender) View(from int, l transport.Loan, off, n int) []byte {
	view := m.Transport.View(from, l, off, n)
	m.viewed += len(view)
	return view
}

func (m *lender) Register(buf []byte) error {
	m.buffers++
	return m.Transport.Register(buf)
}

func (m *lender) Unregister(buf []byte) {
	m.buffers--
	m.Transport.Unregister(buf)
}

func (m *lender) SetIdle(idle bool) {
	m.wasIdle = m.wasIdle || idle
	m.Transport.SetIdle(idle)
}

func runLenders(t *testing.T, n int, crowded bool, body func(context.Context, comm) error) []lender {
	ranks := make([]lender, n)
	newWorld(t, "shm", n, func(cfg *endpoint.Config) {
		cfg.Crowded = crowded
		for peer, route := range cfg.Routes {
			if link, ok := route.(*shm.Transport); ok {
				ranks[cfg.Rank].Transport, cfg.Routes[peer] = link, &ranks[cfg.Rank]
			}
		}
	}).Run(body)
	return ranks
}

func checkedBcast(ctx context.Context, c comm, bytes, root int) error {
	want, got := fill(bytes, func(i int) byte { return byte(i % 251) }), make([]byte, bytes)
	if c.Rank() == root {
		copy(got, want)
	}
	return errors.Join(collective.Bcast(ctx, c, got, root), same("data", got, want))
}

// wantFanOut checks that all the other ranks have copied a whole broadcast from its root,
// with no system call.
func wantFanOut(t *testing.T, ranks []lender, bytes, root int) {
	t.Helper()
	if m := ranks[root]; m.loans != len(ranks)-1 || m.wasIdle {
		t.Errorf("the root made %d loans, and offered to fill the queues: %t", m.loans, m.wasIdle)
	}
	for rank, m := range ranks {
		if rank != root && (m.viewed != bytes || m.read != 0) {
			t.Errorf("of %d bytes, rank %d viewed %d and read %d", bytes, rank, m.viewed, m.read)
		}
	}
}

func TestABroadcastToManyIsLent(t *testing.T) {
	const root = 2
	for n := 4; n <= 7; n++ {
		for _, bytes := range []int{20 << 10, 64<<10 + 3, 200 << 10} {
			for _, crowded := range []bool{false, true} {
				t.Run(fmt.Sprintf("%d ranks, %d bytes, crowded %t", n, bytes, crowded), func(t *testing.T) {
					ranks := runLenders(t, n, crowded, func(ctx context.Context, c comm) error { return checkedBcast(ctx, c, bytes, root) })
					// The others are cheaper through the queues.
					if crowded && n > 5 || !crowded && bytes > 64<<10 {
						wantFanOut(t, ranks, bytes, root)
					}
				})
			}
		}
	}
}

func TestBroadcastsInFlightDoNotShareTheRelay(t *testing.T) {
	ranks := runLenders(t, 7, true, func(ctx context.Context, c comm) (err error) {
		for _, bytes := range []int{20 << 10, 300<<10 + 1, 40 << 10, 2<<20 + 1} {
			var requests []collective.Request
			got := fill(3, func(i int) []byte { return filled(bytes, byte(c.Rank()+10*i+bytes>>12)) })
			for _, buf := range got {
				requests = append(requests, collective.Ibcast(c, buf, 0))
			}
			err = errors.Join(err, collective.WaitAll(ctx, requests))
			for i, buf := range got {
				err = errors.Join(err, same("data", buf, filled(bytes, byte(10*i+bytes>>12))))
			}
		}
		return err
	})
	if left := ranks[0].buffers; left != 0 {
		t.Errorf("the root has closed with %d shared buffers", left)
	}
}

func TestASenderHasTimeAgainAfterItsFanOuts(t *testing.T) {
	const bytes = 200 << 10
	ranks := runLenders(t, 4, false, func(ctx context.Context, c comm) error {
		doomed, err := c.Dup(ctx)
		if err == nil {
			err = checkedBcast(ctx, c, bytes, 0)
		}
		if err != nil {
			return err
		}
		defer doomed.Free()
		large := make([]byte, 1<<20)
		switch c.Rank() {
		case 0:
			unmatched := collective.Ibcast(doomed, large[:bytes], 0)
			doomed.Revoke(errors.New("the test recalls the loans"))
			_, err = unmatched.Wait(ctx)
			err = errors.Join(is(err, collective.ErrRevoked), collective.Send(ctx, c, large, 1, 0))
		case 1:
			_, err = collective.Recv(ctx, c, large, 0, 0)
		}
		return errors.Join(err, c.Barrier(ctx))
	})
	if m := ranks[0]; m.loans != 3+3+1 || !m.wasIdle {
		t.Errorf("the root made %d loans, and offered help with the last: %t", m.loans, m.wasIdle)
	}
}

func TestReceivesPostedForLaterDoNotSendAFanOutThroughTheQueues(t *testing.T) {
	const bytes = 200 << 10
	ranks := runLenders(t, 4, false, func(ctx context.Context, c comm) error {
		var later []collective.Request
		for from := range c.Size() {
			later = append(later, collective.Irecv[byte](c, nil, from, 0))
		}
		err := checkedBcast(ctx, c, bytes, 0)
		err = errors.Join(err, c.Barrier(ctx))
		for to := range c.Size() {
			err = errors.Join(err, collective.Send[byte](ctx, c, nil, to, 0))
		}
		return errors.Join(err, collective.WaitAll(ctx, later))
	})
	wantFanOut(t, ranks, bytes, 0)
}
