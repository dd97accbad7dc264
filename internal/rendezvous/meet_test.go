package rendezvous_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rankwire/rankwire/internal/activity"
	. "github.com/rankwire/rankwire/internal/rendezvous" //nolint:staticcheck // the package under test
)

// Each rank changes its value after every withdrawal. All must see the one that counted.
func TestAWithdrawnValueNeverCounts(t *testing.T) {
	s := newBroker(t).InProcess()
	c := coordinate(t, s, 3, Policy{})
	members := joinAll(t, s, MemberConfig{Supervised: true}, 3)
	for round := range 60 {
		var results [3][][]byte
		var last [3]byte
		each(t, members, func(m *Member) error {
			random := rand.New(rand.NewPCG(uint64(round), uint64(m.Rank())))
			time.Sleep(time.Duration(random.IntN(1500)) * time.Microsecond)
			for try := byte(1); ; try++ {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(try)*time.Duration(random.IntN(300))*time.Microsecond)
				values, withdrawn, err := m.Meet(ctx, fmt.Sprint(round), nil, []byte{try}, nil)
				cancel()
				if !withdrawn {
					results[m.Rank()], last[m.Rank()] = values, try
					return nil
				} else if !errors.Is(err, context.DeadlineExceeded) {
					return fmt.Errorf("withdrawn with %w", err)
				}
			}
		})
		for rank, values := range results { // nil if a loaded machine did not confirm in time
			if want := fmt.Sprint([][]byte{last[:1], last[1:2], last[2:]}); values != nil && fmt.Sprint(values) != want {
				t.Fatalf("round %d: rank %d got %v, want %s", round, rank, values, want)
			}
		}
	}
	if held := c.HeldGathers(); held > 2 {
		t.Errorf("the coordinator still holds %d gathers", held)
	}
}

func TestAnUnconfirmedWithdrawalIsNotClaimed(t *testing.T) {
	s := newBroker(t).InProcess()
	c := coordinate(t, s, 2, Policy{})
	members := joinAll(t, s, MemberConfig{Supervised: true}, 2)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	resume := c.Pause()
	_, withdrawn, err := members[0].Meet(ctx, "k", nil, []byte{7}, nil)
	resume()
	if withdrawn || !errors.Is(err, context.Canceled) {
		t.Errorf("withdrawn is %t, with %v", withdrawn, err)
	}
	if values, err := members[1].Gather(t.Context(), "k", nil, []byte{8}); fmt.Sprint(values) != "[[7] [8]]" {
		t.Errorf("the other rank got %v, %v", values, err)
	}
}

func TestWhichEndOfABrokenLinkGoes(t *testing.T) {
	for name, c := range map[string]struct {
		supervised  bool
		unreachable map[int][]int
		want        string
	}{
		"the higher":             {true, map[int][]int{1: {2}}, "[[1] [1] [] [1]]"},
		"the one that lost more": {true, map[int][]int{0: {2}, 3: {0}}, "[[] [1] [1] [1]]"},
		"one for each link":      {true, map[int][]int{1: {0}, 2: {3}}, "[[1] [] [1] []]"},
		"never the coordinator":  {false, map[int][]int{0: {2, 3}}, "[[1] [1] [] []]"},
	} {
		t.Run(name, func(t *testing.T) {
			s, policy := newBroker(t).InProcess(), Policy{Continue: true}
			if c.supervised {
				coordinate(t, s, 4, policy)
			}
			each(t, joinAll(t, s, MemberConfig{Supervised: c.supervised, Policy: policy}, 4), func(m *Member) error {
				values, _, err := m.Meet(t.Context(), "k", nil, []byte{1}, c.unreachable[m.Rank()])
				if fmt.Sprint(values) != c.want && !strings.Contains(fmt.Sprint(err), "left out") {
					return fmt.Errorf("rank %d got %v, %w", m.Rank(), values, err)
				}
				return nil
			})
		})
	}
}

func TestCancellingDialClosesItsSocket(t *testing.T) {
	for _, s := range []Server{{URL: "nats://"}, {URL: "nats://", Embedded: true}, {URL: PinnedScheme}} {
		silent := must(net.Listen("tcp", "127.0.0.1:0"))
		defer silent.Close()
		s.URL += silent.Addr().String()
		ctx, cancel := context.WithCancel(t.Context())
		failed := make(chan error)
		go func() { _, err := s.Dial(ctx, "secret"); failed <- err }()
		conn := must(silent.Accept())
		defer conn.Close()
		cancel()
		_ = conn.SetReadDeadline(time.Now().Add(10 * time.Second)) // well below the time limit of an attempt
		if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%+v: the socket stays open", s)
		}
		if err := <-failed; !errors.Is(err, context.Canceled) {
			t.Errorf("%+v: %v", s, err)
		}
	}
}

// resumed is a rank whose call has waited since before the job was stopped for an hour.
type resumed struct{ since time.Time }

func (resumed) Failed(Failure, bool)         {}
func (resumed) Calls() []activity.Call       { return []activity.Call{{Op: "Recv"}} }
func (r resumed) LongestWait() time.Duration { return time.Hour + time.Since(r.since) }
func (resumed) Position(uint64) uint64       { return 0 }

func TestAStopIsNoStall(t *testing.T) {
	const limit = 400 * time.Millisecond
	s := newBroker(t).InProcess()
	c := coordinate(t, s, 1, Policy{StallTimeout: limit})
	m, start := joinAll(t, s, MemberConfig{Supervised: true}, 1)[0], time.Now()
	m.Observe(resumed{start})
	<-c.Changed()
	if failures, _ := c.Failures(0); failures[0].Kind != Stalled || time.Since(start) < limit*3/4 {
		t.Errorf("after %v: %v", time.Since(start), failures)
	}
}
