package collective_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/internal/broker"
	"github.com/rankwire/rankwire/internal/endpoint"
	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/nats"
	"github.com/rankwire/rankwire/transport/shm"
	"github.com/rankwire/rankwire/transport/tcp"
	"github.com/rankwire/rankwire/transport/transporttest"
)

type comm = *collective.Comm

// wirings are the ways to link a test's ranks. "hosts" has shared memory within
// pairs, which lends all but small messages, and TCP between them, and "denied" a kernel that refuses to copy.
var wirings = []string{"inproc", "shm", "denied", "tcp", "hosts"}

// oracleWirings adds NATS, which is too slow for every test.
var oracleWirings = append(slices.Clone(wirings), "nats")

// openNATS links n ranks through a broker that opens no socket.
func openNATS(t testing.TB, n int) []transport.Transport {
	const secret = "a secret of this test's job"
	b, err := broker.Start(broker.Config{Secret: secret})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return transporttest.OpenAll(t, n, func(ctx context.Context, m transport.Meeting) (*nats.Transport, error) {
		conn, err := b.InProcess().Dial(ctx, secret)
		if err != nil {
			return nil, err
		}
		t.Cleanup(conn.Close)
		return nats.Open(ctx, m, nats.Config{Conn: conn, Prefix: "job", Secret: []byte(secret)})
	})
}

// lending lends all but small messages.
type lending struct{ *shm.Transport }

func (lending) Traits() transport.Traits { return transport.MemoryTraits() }

type denied struct{ *shm.Transport }

func (denied) Read(int, transport.Loan, int, []byte) bool { return false }
func (denied) Write(int, transport.Loan, int, []byte) int { return 0 }

func newWorld(t testing.TB, wiring string, n int, adjust func(*endpoint.Config)) *collectivetest.World {
	t.Helper()
	var near, far []transport.Transport
	if wiring != "inproc" && wiring != "tcp" && wiring != "nats" && n > 1 {
		if runtime.GOOS != "linux" {
			t.Skip("shared memory needs Linux")
		}
		near = transporttest.OpenAll(t, n, func(ctx context.Context, m transport.Meeting) (*shm.Transport, error) {
			if wiring == "hosts" {
				return shm.Open(ctx, m, shm.Config{Host: strconv.Itoa(m.Rank() / 2)})
			}
			return shm.Open(ctx, m, shm.Config{})
		})
	}
	if wiring == "tcp" && n > 1 || wiring == "hosts" && n > 2 {
		far = transporttest.OpenAll(t, n, func(ctx context.Context, m transport.Meeting) (transport.Transport, error) {
			return tcp.Open(ctx, m, tcp.Config{Secret: []byte("a secret of this test's job"), Loopback: true})
		})
	}
	if wiring == "nats" && n > 1 {
		far = openNATS(t, n)
	}
	return collectivetest.NewWorld(t, n, func(cfg *endpoint.Config) {
		me := cfg.Rank
		if near != nil {
			cfg.Nodes = near[me].(*shm.Transport).Nodes()
		} else if far != nil {
			cfg.Nodes = nil
		}
		for peer := range cfg.Routes {
			switch {
			case peer == me:
			case wiring == "denied":
				cfg.Routes[peer] = denied{near[me].(*shm.Transport)}
			case wiring == "hosts" && cfg.Nodes[peer] == cfg.Nodes[me]:
				cfg.Routes[peer] = lending{near[me].(*shm.Transport)}
			case near != nil && cfg.Nodes[peer] == cfg.Nodes[me]:
				cfg.Routes[peer] = near[me]
			case far != nil:
				cfg.Routes[peer] = far[me]
			}
		}
		if adjust != nil {
			adjust(cfg)
		}
	})
}

// everywhere runs body on n ranks over each wiring.
func everywhere(t *testing.T, n int, body collectivetest.Body) {
	for _, wiring := range wirings {
		t.Run(fmt.Sprint(wiring, n), func(t *testing.T) { newWorld(t, wiring, n, nil).Run(body) })
	}
}

func same[T comparable](what string, got, want []T) error {
	if len(got) != len(want) {
		return fmt.Errorf("%s: %d elements, want %d", what, len(got), len(want))
	}
	for i := range got {
		if got[i] != want[i] {
			return fmt.Errorf("%s: element %d of %d is %v, want %v", what, i, len(got), got[i], want[i])
		}
	}
	return nil
}

func fill[T any](n int, f func(i int) T) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = f(i)
	}
	return s
}

func filled[T any](n int, v T) []T { return slices.Repeat([]T{v}, n) }

// is checks that err matches every target.
func is(err error, targets ...error) error {
	for _, target := range targets {
		if !errors.Is(err, target) {
			return fmt.Errorf("got error %q, want one that is %w", fmt.Sprint(err), target)
		}
	}
	return nil
}
