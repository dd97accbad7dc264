package nats

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/transporttest"
)

func serve(t testing.TB, opts server.Options) *server.Server {
	opts.Host, opts.NoSigs, opts.NoLog = "127.0.0.1", true, true
	if opts.Port == 0 {
		opts.Port = -1
	}
	s, err := server.NewServer(&opts)
	if err != nil {
		t.Fatal(err)
	}
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(20 * time.Second) {
		t.Fatal("the server did not start")
	}
	return s
}

func connect(t testing.TB, url string) *nats.Conn {
	conn, err := nats.Connect(url, nats.Timeout(20*time.Second), nats.DontRandomize(), nats.MaxReconnects(-1),
		nats.ReconnectWait(10*time.Millisecond), nats.ReconnectJitter(0, 0),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

// openJob opens a job with a rank on each URL. Jobs share a prefix and a secret.
func openJob(t testing.TB, timeout time.Duration, urls ...string) []transport.Transport {
	var conns []*nats.Conn
	for _, url := range urls {
		conns = append(conns, connect(t, url))
	}
	all := transporttest.OpenAll(t, len(urls), func(ctx context.Context, m transport.Meeting) (*Transport, error) {
		return Open(ctx, m, Config{Conn: conns[m.Rank()], Prefix: "job", Secret: []byte("secret"), Timeout: timeout})
	})
	t.Cleanup(func() {
		for _, tr := range all {
			tr.Close()
		}
	})
	return all
}

func openOn(t testing.TB, s *server.Server, ranks int) []transport.Transport {
	return openJob(t, 0, slices.Repeat([]string{s.ClientURL()}, ranks)...)
}

var factory = transporttest.Factory{
	Open: func(t testing.TB, ranks int) []transport.Transport {
		return openOn(t, serve(t, server.Options{}), ranks)
	},
	Allocates: true,
}

func TestConformance(t *testing.T) { transporttest.Run(t, factory) }

func BenchmarkRoundTrip(b *testing.B) { transporttest.Benchmark(b, factory, 0) }

func TestSmallMaxPayload(t *testing.T) {
	transporttest.Exchange(t, openOn(t, serve(t, server.Options{MaxPayload: 300}), 3), 0, 8, 204, 205, 100000)
}

// divert makes all messages to a job's ranks pass through relay.
func divert(t *testing.T, s *server.Server, all []transport.Transport, relay func(forward func())) {
	conn := connect(t, s.ClientURL())
	_, err := conn.Subscribe("via.>", func(m *nats.Msg) {
		relay(func() { _ = conn.Publish(strings.TrimPrefix(m.Subject, "via."), m.Data) })
	})
	if err = errors.Join(err, conn.Flush()); err != nil {
		t.Fatal(err)
	}
	for _, tr := range all {
		tr := tr.(*Transport)
		tr.mu.Lock()
		for i := range tr.cards {
			tr.cards[i].Subject = "via." + tr.cards[i].Subject
		}
		tr.mu.Unlock()
	}
}

func TestLostRepeatedAndLateMessages(t *testing.T) {
	s := serve(t, server.Options{})
	all := openOn(t, s, 3)
	random := mathrand.New(mathrand.NewPCG(1, 2))
	var late []func()
	divert(t, s, all, func(forward func()) {
		switch random.IntN(40) {
		case 0:
		case 1:
			forward()
			forward()
		case 2:
			late = append(late, forward)
		case 3:
			for _, f := range late {
				f()
			}
			late = nil
			fallthrough
		default:
			forward()
		}
	})
	transporttest.Exchange(t, all, slices.Repeat([]int{8, 0, 300000, 1000}, 12)...)
}

func TestLastMessageIsLost(t *testing.T) {
	s := serve(t, server.Options{})
	all := openOn(t, s, 2)
	seen := 0
	divert(t, s, all, func(forward func()) {
		seen++
		if seen > 3 {
			forward()
		}
	})
	transporttest.Exchange(t, all, 8)
}

func TestClusterLosesAServer(t *testing.T) {
	member := func(name, route string) *server.Server {
		opts := server.Options{ServerName: name, Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: -1, PoolSize: -1}}
		if route != "" {
			opts.Routes = server.RoutesFromStr("nats://" + route)
		}
		return serve(t, opts)
	}
	stays := member("stays", "")
	goes := member("goes", stays.ClusterAddr().String())
	all := openJob(t, 0, stays.ClientURL(), goes.ClientURL()+","+stays.ClientURL())
	var seen atomic.Int64
	divert(t, stays, all, func(forward func()) {
		forward()
		if seen.Add(1) == 40 {
			goes.Shutdown()
		}
	})
	transporttest.Exchange(t, all, slices.Repeat([]int{8, 500000}, 20)...)
	if n := all[1].(*Transport).conn.Stats().Reconnects; n == 0 {
		t.Error("the rank never changed servers")
	}
}

func TestSilentPeerBreaksTheLink(t *testing.T) {
	url := serve(t, server.Options{}).ClientURL()
	all := openJob(t, 0, url, url)
	sender := all[0].(*Transport)
	sender.mu.Lock()
	sender.timeout = time.Millisecond
	sender.mu.Unlock()
	all[1].(*Transport).conn.Close()
	if err := transporttest.AwaitBroken(t, sender, 2, 1); err == nil || !strings.Contains(err.Error(), "no acknowledgement") {
		t.Errorf("got %v", err)
	}
}

func TestClosedConnectionBreaksEveryLink(t *testing.T) {
	all := openOn(t, serve(t, server.Options{}), 2)
	all[0].(*Transport).conn.Close()
	if err := transporttest.AwaitBroken(t, all[0], 2, 1); !errors.Is(err, nats.ErrConnectionClosed) {
		t.Errorf("got %v", err)
	}
}

func TestStraysCannotInjectOrRead(t *testing.T) {
	s := serve(t, server.Options{})
	stray := connect(t, s.ClientURL())
	header := []byte("a recognisable payload")
	var leaked atomic.Bool
	// Every message comes back to each rank, whole and with one bit changed.
	_, err := stray.Subscribe("job.data.*", func(m *nats.Msg) {
		if m.Reply != "" {
			return
		}
		leaked.CompareAndSwap(false, bytes.Contains(m.Data, header))
		bent := bytes.Clone(m.Data)
		bent[len(bent)/2] ^= 1
		junk := append([]byte{1, 0, 0, 0}, rand.Text()+rand.Text()+rand.Text()...)
		for rank := range 2 {
			for _, data := range [][]byte{m.Data, bent, junk, nil, bytes.Repeat([]byte{0xff}, 100)} {
				_ = stray.PublishRequest(fmt.Sprint("job.data.", rank), "stray", data)
			}
		}
	})
	if err = errors.Join(err, stray.Flush()); err != nil {
		t.Fatal(err)
	}
	all, other := openOn(t, s, 2), openOn(t, s, 2)
	other[0].Begin(1, &transport.Header{Len: uint32(len(header))}, header)
	transporttest.Exchange(t, all, 8, 1000, 200000, 0)
	if leaked.Load() {
		t.Error("a payload crossed the server in the clear")
	}
}

func TestOpenRefusals(t *testing.T) {
	conn := connect(t, serve(t, server.Options{}).ClientURL())
	tiny := connect(t, serve(t, server.Options{MaxPayload: 100}).ClientURL())
	secret := []byte("secret")
	for want, cfg := range map[string]Config{
		"no connection": {Prefix: "job", Secret: secret},
		"no secret":     {Conn: conn, Prefix: "job"},
		`"job.*"`:       {Conn: conn, Prefix: "job.*", Secret: secret},
		`"a..b"`:        {Conn: conn, Prefix: "a..b", Secret: secret},
		"max_payload":   {Conn: tiny, Prefix: "job", Secret: secret},
	} {
		if _, err := Open(t.Context(), transporttest.NewMeetings(1)[0], cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if n := conn.NumSubscriptions(); n != 0 {
		t.Errorf("%d subscriptions are left", n)
	}
}

func TestCloseLeavesNothing(t *testing.T) {
	all := openOn(t, serve(t, server.Options{}), 3)
	transporttest.Exchange(t, all, 8, 100000)
	for _, tr := range all {
		tr.Close()
	}
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(time.Millisecond) {
		stacks := make([]byte, 1<<20)
		stacks = stacks[:runtime.Stack(stacks, true)]
		if !bytes.Contains(stacks, []byte(".pump(")) && all[0].(*Transport).conn.NumSubscriptions() == 0 {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("still running:\n%s", stacks)
		}
	}
}
