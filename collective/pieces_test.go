package collective_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/internal/endpoint"
	"github.com/rankwire/rankwire/transport"
)

// metered delivers only as many payload bytes as a test allows, so that the test can act
// in the middle of a frame.
type metered struct {
	transport.Transport
	allowed atomic.Int64
	held    heldPieces
	pause   time.Duration // after each piece that has data
	next    time.Time
}

type heldPiece struct {
	from   int
	header *transport.Header // if it opens a frame
	data   []byte
}

// heldPieces is a sink that keeps what it is given.
type heldPieces []heldPiece

func (s *heldPieces) Begin(from int, h *transport.Header, piece []byte) {
	header := *h
	*s = append(*s, heldPiece{from, &header, bytes.Clone(piece)})
}

func (s *heldPieces) Continue(from int, piece []byte) {
	*s = append(*s, heldPiece{from, nil, bytes.Clone(piece)})
}
func (*heldPieces) Window(int) []byte { return nil }
func (*heldPieces) Broken(int, error) {}

func (m *metered) Traits() transport.Traits { return transport.TraitsOf(m.Transport) }

func (m *metered) Poll(sink transport.Sink) bool {
	busy := m.Transport.Poll(&m.held)
	for len(m.held) > 0 && int64(len(m.held[0].data)) <= m.allowed.Load() && !time.Now().Before(m.next) {
		p := m.held[0]
		m.held, busy = m.held[1:], true
		m.allowed.Add(-int64(len(p.data)))
		if len(p.data) > 0 {
			m.next = time.Now().Add(m.pause)
		}
		if p.header != nil {
			sink.Begin(p.from, p.header, p.data)
		} else {
			sink.Continue(p.from, p.data)
		}
	}
	return busy
}

const (
	unmetered = math.MaxInt64 / 2
	// piecesBytes makes a message of several pieces, and somePieces is part of one.
	piecesBytes, somePieces = 768 << 10, 160 << 10
)

// awaitStart returns once a meter that was allowed somePieces has delivered some data.
func (m *metered) awaitStart() {
	for m.allowed.Load() > somePieces-1024 { // other frames take less
		time.Sleep(time.Millisecond)
	}
}

// withMeter runs body on two ranks, of which rank 1 takes in through m.
func withMeter(t *testing.T, m *metered, body collectivetest.Body) {
	links := []*metered{{}, m}
	links[0].allowed.Store(unmetered) // it only hides that the link is direct, as m does
	collectivetest.NewWorld(t, 2, func(cfg *endpoint.Config) {
		links[cfg.Rank].Transport = cfg.Routes[1-cfg.Rank]
		cfg.Routes[1-cfg.Rank] = links[cfg.Rank]
		cfg.Crowded = false
	}).Run(patiently(body))
}

func TestTheRestOfAFrameMissesAReceiveThatHasFailed(t *testing.T) {
	var m metered
	m.allowed.Store(somePieces)
	posted := make(chan struct{})
	withMeter(t, &m, func(ctx context.Context, world comm) error {
		c, err := world.Dup(ctx)
		if err != nil {
			return err
		}
		if c.Rank() == 0 {
			<-posted
			_ = collective.Send(ctx, c, filled[byte](piecesBytes, 1), 1, 0) // it may end before the revocation or after
			return world.Barrier(ctx)
		}
		buf := make([]byte, piecesBytes)
		r := collective.Irecv(c, buf, 0, 0)
		m.allowed.Store(somePieces)
		close(posted)
		m.awaitStart()
		c.Revoke(errors.New("given up"))
		failed, begun := is(drop(r.Wait(ctx)), collective.ErrRevoked), same("start", buf[:1], []byte{1})
		clear(buf)
		m.allowed.Store(unmetered)
		return errors.Join(failed, begun, world.Barrier(ctx), same("buffer", buf, make([]byte, piecesBytes)))
	})
}

func TestAMatchedReceiveOutlivesItsContextWhileDataMoves(t *testing.T) {
	t.Parallel()
	m := metered{pause: 100 * time.Millisecond} // in all, much longer than a sender may be silent
	sent := fill(piecesBytes, func(i int) byte { return byte(i % 251) })
	queued := make(chan struct{})
	withMeter(t, &m, func(ctx context.Context, c comm) error {
		if c.Rank() == 0 {
			defer close(queued)
			return collective.Send(ctx, c, sent, 1, 0)
		}
		got := make([]byte, len(sent))
		r := collective.Irecv(c, got, 0, 0)
		m.allowed.Store(somePieces)
		m.awaitStart()
		<-queued
		m.allowed.Store(unmetered)
		ended, cancel := context.WithCancel(ctx)
		cancel()
		return errors.Join(drop(r.Wait(ended)), same("message", got, sent))
	})
}
