package rendezvous_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/rankwire/rankwire/internal/activity"
	"github.com/rankwire/rankwire/internal/broker"
	. "github.com/rankwire/rankwire/internal/rendezvous" //nolint:staticcheck // the package under test
)

var job = Job{ID: "a job.with *anything*", Secret: "secret"}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newBroker(t *testing.T) *broker.Broker {
	b := must(broker.Start(broker.Config{Secret: job.Secret}))
	t.Cleanup(b.Close)
	return b
}

func dial(t *testing.T, s Server) *nats.Conn {
	conn := must(s.Dial(t.Context(), job.Secret))
	t.Cleanup(conn.Close)
	return conn
}

func coordinate(t *testing.T, s Server, size int, policy Policy) *Coordinator {
	conn := dial(t, s)
	c := must(NewCoordinator(conn, CoordinatorConfig{Job: job, Size: size, Policy: policy}))
	t.Cleanup(c.Close)
	if err := conn.Flush(); err != nil {
		t.Fatal(err)
	}
	return c
}

func member(t *testing.T, s Server, cfg MemberConfig, rank, size int) *Member {
	cfg.Job, cfg.Identity.Rank, cfg.Identity.Size, cfg.Identity.Host = job, rank, size, "h"
	m := must(NewMember(dial(t, s), cfg))
	t.Cleanup(func() { m.Leave(t.Context(), activity.Stats{}); m.Close(t.Context()) })
	return m
}

func each(t *testing.T, members []*Member, do func(m *Member) error) {
	t.Helper()
	var all errgroup.Group
	for _, m := range members {
		all.Go(func() error { return do(m) })
	}
	if err := all.Wait(); err != nil {
		t.Fatal(err)
	}
}

func joinAll(t *testing.T, s Server, cfg MemberConfig, size int) (members []*Member) {
	for rank := range size {
		members = append(members, member(t, s, cfg, rank, size))
	}
	each(t, members, func(m *Member) error { _, err := m.Join(t.Context()); return err })
	return members
}

// exchange has every member give a value of some size, and checks what all get.
func exchange(t *testing.T, members []*Member, key string, size int) {
	t.Helper()
	value := func(rank int) []byte { return bytes.Repeat([]byte{byte(rank)}, size) }
	each(t, members, func(m *Member) error {
		values, err := m.Gather(t.Context(), key, nil, value(m.Rank()))
		for rank := range members {
			if err == nil && !bytes.Equal(values[rank], value(rank)) {
				err = fmt.Errorf("%s: rank %d has a wrong value from rank %d", key, m.Rank(), rank)
			}
		}
		return err
	})
}

func plainServer(t *testing.T, options *server.Options) Server {
	options.DontListen, options.NoSigs = true, true
	s := must(server.NewServer(options))
	s.Start()
	t.Cleanup(s.Shutdown)
	return Server{URL: "nats://localhost", Options: []nats.Option{nats.InProcessServer(s)}}
}

func TestValuesLargerThanTheServersPayload(t *testing.T) {
	s := plainServer(t, &server.Options{MaxPayload: 512})
	exchange(t, joinAll(t, s, MemberConfig{}, 5), "big", 30000)
}

func TestValuesPastTheLimitAreRefused(t *testing.T) {
	m := joinAll(t, newBroker(t).InProcess(), MemberConfig{}, 1)[0]
	if _, err := m.Gather(t.Context(), "huge", nil, make([]byte, 33<<20)); err == nil || !strings.Contains(err.Error(), "exceeds the limit") {
		t.Fatal(err)
	}
}

// lossy joins two servers by a relay that loses, repeats and delays messages.
func lossy(t *testing.T, seed uint64) (near, far Server) {
	near, far = plainServer(t, &server.Options{}), plainServer(t, &server.Options{})
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 0))
	relay := func(from, to *nats.Conn) {
		must(from.Subscribe(">", func(m *nats.Msg) {
			mu.Lock()
			defer mu.Unlock()
			for range []int{0, 1, 1, 1, 2}[random.IntN(5)] {
				time.AfterFunc(time.Duration(random.IntN(3))*time.Millisecond, func() { _ = to.Publish(m.Subject, m.Data) })
			}
		}))
	}
	quiet := func(s Server) *nats.Conn {
		s.Options = append([]nats.Option{nats.NoEcho()}, s.Options...)
		return dial(t, s)
	}
	a, b := quiet(near), quiet(far)
	relay(a, b)
	relay(b, a)
	return near, far
}

func TestLostRepeatedAndLateMessages(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			near, far := lossy(t, seed)
			cfg := MemberConfig{Policy: Policy{StallWarning: 400 * time.Millisecond}} // which quickens the ticks
			members := []*Member{member(t, near, cfg, 0, 3), member(t, far, cfg, 1, 3), member(t, far, cfg, 2, 3)}
			each(t, members, func(m *Member) error { _, err := m.Join(t.Context()); return err })
			for round := range 4 {
				exchange(t, members, fmt.Sprint("round", round), 1+round)
			}
			go members[1].Fail(t.Context(), Failure{Kind: Aborted, Cause: "enough"}, NoRank)
			if _, err := members[2].Gather(t.Context(), "never", nil, []byte{1}); err == nil || err.Error() != "rank 1 on h: enough" {
				t.Errorf("got %v, want rank 1's abort", err)
			}
		})
	}
}

func TestGatherAroundADeath(t *testing.T) {
	s := newBroker(t).InProcess()
	c := coordinate(t, s, 4, Policy{Continue: true})
	members := joinAll(t, s, MemberConfig{Supervised: true}, 4)
	go c.Fail(Failure{Rank: 1, Kind: Signaled, Cause: "killed"})
	each(t, []*Member{members[0], members[3]}, func(m *Member) error {
		values, err := m.Gather(t.Context(), "k", []int{3, 1, 0}, []byte{byte(m.Rank())})
		if got := fmt.Sprint(values); err != nil || got != "[[3] [] [0]]" || values[1] != nil {
			return fmt.Errorf("got %s, %w", got, err)
		}
		return nil
	})
	if _, err := members[1].Gather(t.Context(), "k", []int{3, 1, 0}, []byte{1}); err == nil {
		t.Error("a rank that was declared dead got a result")
	}
}

func TestResultsAreForgotten(t *testing.T) {
	s := newBroker(t).InProcess()
	c := coordinate(t, s, 3, Policy{})
	members := joinAll(t, s, MemberConfig{Supervised: true}, 3)
	for round := range 200 {
		exchange(t, members, fmt.Sprint(round), 1)
	}
	if held := c.HeldGathers(); held > 1 {
		t.Errorf("the coordinator still holds %d gathers", held)
	}
}

func TestTrafficIsLinear(t *testing.T) {
	perRank := func(size int) float64 {
		b := newBroker(t)
		coordinate(t, b.InProcess(), size, Policy{})
		start := time.Now()
		exchange(t, joinAll(t, b.InProcess(), MemberConfig{Supervised: true}, size), "cards", 64)
		connections, messages, err := b.Traffic()
		if err != nil || connections != uint64(size+1) {
			t.Errorf("%d ranks made %d connections, %v", size, connections, err)
		}
		// A slow machine adds a tick, a beat and a repeat each second.
		return float64(messages)/float64(size) - 8*time.Since(start).Truncate(time.Second).Seconds()
	}
	for _, size := range []int{16, 256} {
		if got := perRank(size); got > 7 {
			t.Errorf("%d ranks: %.1f messages each", size, got)
		}
	}
}

func TestJoinFailures(t *testing.T) {
	type joiner struct {
		rank, size int
		settings   string
	}
	for name, c := range map[string]struct {
		joiners []joiner
		want    string
	}{
		"absent rank":     {[]joiner{{0, 3, ""}, {2, 3, ""}}, "rank 1 did not join within"},
		"absent rank 0":   {[]joiner{{1, 3, ""}, {2, 3, ""}}, "rank 0, which coordinates the job, is absent"},
		"rank twice":      {[]joiner{{0, 3, ""}, {2, 3, ""}, {2, 3, ""}}, "rank 2 is claimed twice"},
		"sizes differ":    {[]joiner{{0, 3, ""}, {1, 2, ""}}, "expects a world of 2 ranks, but this job has 3"},
		"settings differ": {[]joiner{{0, 2, "tcp"}, {1, 2, "shm"}}, "has shm"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newBroker(t).InProcess()
			var members []*Member
			for _, j := range c.joiners {
				cfg := MemberConfig{Policy: Policy{JoinTimeout: 1500 * time.Millisecond}, Identity: Identity{Settings: j.settings}}
				members = append(members, member(t, s, cfg, j.rank, j.size))
			}
			each(t, members, func(m *Member) error {
				if _, err := m.Join(t.Context()); err == nil || !strings.Contains(err.Error(), c.want) {
					return fmt.Errorf("rank %d: got %w, want %q", m.Rank(), err, c.want)
				}
				return nil
			})
		})
	}
}

func TestStrangersDoNotDisturbARunningJob(t *testing.T) {
	s := newBroker(t).InProcess()
	members := joinAll(t, s, MemberConfig{}, 2)
	for _, id := range [][2]int{{0, 2}, {1, 2}, {1, 5}} {
		late := member(t, s, MemberConfig{}, id[0], id[1])
		if _, err := late.Join(t.Context()); err == nil {
			t.Errorf("a second rank %d of %d was let in", id[0], id[1])
		}
		late.Close(t.Context())
	}
	conn := dial(t, s)
	for _, to := range []string{"coordinator", "all"} {
		if err := conn.Publish(job.Prefix()+".control."+to, bytes.Repeat([]byte{0xdd}, 100)); err != nil {
			t.Fatal(err)
		}
	}
	other := must(NewMember(conn, MemberConfig{Job: Job{ID: "other", Secret: job.Secret}, Identity: Identity{Size: 1}}))
	defer other.Close(t.Context())
	if _, err := other.Join(t.Context()); err != nil {
		t.Fatal("another job on the same server:", err)
	}
	other.Fail(t.Context(), Failure{Kind: Aborted}, NoRank)
	exchange(t, members, "still", 8)
}

func TestProtocolsDiffer(t *testing.T) {
	s := newBroker(t).InProcess()
	c := coordinate(t, s, 2, Policy{})
	SayHello(dial(t, s), job, Protocol+1)
	<-c.Changed()
	failures, over := c.Failures(0)
	if want := fmt.Sprintf("speaks protocol %d, and the job's coordinator protocol %d", Protocol+1, Protocol); !over || !strings.Contains(failures[0].Cause, want) {
		t.Errorf("got %v, want %q", failures, want)
	}
}

func TestPermissionsAreReported(t *testing.T) {
	only := &server.SubjectPermission{Allow: []string{"other.>"}}
	s := plainServer(t, &server.Options{Users: []*server.User{{Username: "u", Password: "hunter2", Permissions: &server.Permissions{Publish: only}}}})
	s.URL = "nats://u:hunter2@localhost"
	_, err := member(t, s, MemberConfig{}, 1, 2).Join(t.Context())
	if err == nil || !strings.Contains(err.Error(), "publish and subscribe on rankwire.>") {
		t.Error(err)
	}
}

func TestPinnedTLS(t *testing.T) {
	b := must(broker.Start(broker.Config{Secret: job.Secret, Listen: "127.0.0.1:0", TLS: true}))
	defer b.Close()
	s := Server{URL: b.URL("127.0.0.1")}
	if state, err := dial(t, s).TLSConnectionState(); err != nil || !state.HandshakeComplete {
		t.Error("no TLS:", err)
	}
	if _, err := s.Dial(t.Context(), "wrong"); err == nil || !strings.Contains(err.Error(), "does not have this job's secret") {
		t.Error("with a wrong secret:", err)
	}
	if _, err := broker.Start(broker.Config{Listen: fmt.Sprint("127.0.0.1:", b.Port())}); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Error("on a busy port:", err)
	}
}

func TestPasswordsStayOutOfErrors(t *testing.T) {
	for _, url := range []string{"nats://u:hunter2@bad host", "nats://u:hunter2%@x,nats://hunter2@bad host", "nats://u:hunter2,x@bad host"} {
		if _, err := (Server{URL: url}).Dial(t.Context(), "s"); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

// A lateCaller is a launcher on a busy machine, which is slow to use its connection.
type lateCaller struct{ server nats.InProcessConnProvider }

func (c lateCaller) InProcessConn() (net.Conn, error) {
	defer time.Sleep(4 * server.DEFAULT_TLS_HANDSHAKE_FIRST_FALLBACK_DELAY)
	return c.server.InProcessConn()
}

func TestASlowLauncherReachesItsOwnServer(t *testing.T) {
	t.Parallel()
	b := must(broker.Start(broker.Config{Secret: job.Secret, Listen: "127.0.0.1:0", TLS: true}))
	t.Cleanup(b.Close)
	s := b.InProcess()
	s.Options = append(s.Options, func(o *nats.Options) error {
		o.InProcessServer = lateCaller{o.InProcessServer}
		return nil
	})
	if err := dial(t, s).Flush(); err != nil {
		t.Error(err)
	}
}
