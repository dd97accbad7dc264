package tcp

import (
	"context"
	"net"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/transporttest"
)

// openJob opens a job on loopback. Adjust may change each rank's configuration.
func openJob(t testing.TB, ranks int, adjust func(rank int, cfg *Config)) []transport.Transport {
	all := transporttest.OpenAll(t, ranks, func(ctx context.Context, m transport.Meeting) (*Transport, error) {
		cfg := Config{Secret: []byte("the job's secret"), Loopback: true}
		if adjust != nil {
			adjust(m.Rank(), &cfg)
		}
		return Open(ctx, m, cfg)
	})
	t.Cleanup(func() { closeAll(all) })
	return all
}

func closeAll(all []transport.Transport) {
	for _, tr := range all {
		tr.Close()
	}
}

func factory(encrypt bool) transporttest.Factory {
	return transporttest.Factory{
		Open: func(t testing.TB, ranks int) []transport.Transport {
			return openJob(t, ranks, func(_ int, cfg *Config) { cfg.ForceTLS = encrypt })
		},
		DetectsClose: true,
		Allocates:    encrypt || runtime.GOOS != "linux",
	}
}

func TestConformance(t *testing.T)        { transporttest.Run(t, factory(false)) }
func TestConformanceWithTLS(t *testing.T) { transporttest.Run(t, factory(true)) }

func BenchmarkPlain(b *testing.B)    { transporttest.Benchmark(b, factory(false), 10000) }
func BenchmarkTLS(b *testing.B)      { transporttest.Benchmark(b, factory(true), 10000) }
func BenchmarkSleeping(b *testing.B) { transporttest.Benchmark(b, factory(false), 0) }

func TestIPv6(t *testing.T) {
	probe, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6 loopback:", err)
	}
	probe.Close()
	all := openJob(t, 2, func(_ int, cfg *Config) { cfg.Via = net.IPv6loopback })
	transporttest.Exchange(t, all, 8, 100000)
	if remote := all[0].(*Transport).open[0].socket.remote.(*net.TCPAddr); !remote.IP.Equal(net.IPv6loopback) {
		t.Errorf("connected to %v", remote)
	}
}

func descriptors(t *testing.T) int {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		t.Fatal(err)
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	if err != nil {
		t.Fatal(err)
	}
	return len(names)
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting until", what)
		}
	}
}

func TestOnlyPairsThatTalkConnect(t *testing.T) {
	all := openJob(t, 16, nil)
	before := descriptors(t)
	transporttest.Exchange(t, all[:3], 8)
	eventually(t, "three pairs hold three connections", func() bool { return descriptors(t) <= before+2*3 })
	for rank, tr := range all {
		want := 0
		if rank < 3 {
			want = 2
		}
		tr.Poll(nil)
		if got := len(tr.(*Transport).open); got != want {
			t.Errorf("rank %d has %d links, want %d", rank, got, want)
		}
	}
}

func TestCloseLeavesNothing(t *testing.T) {
	goroutines, files := runtime.NumGoroutine(), descriptors(t)
	for cycle := range 20 {
		all := openJob(t, 3, func(_ int, cfg *Config) { cfg.ForceTLS = cycle%4 == 0 })
		if cycle%2 == 0 {
			transporttest.Exchange(t, all, 8, 100000)
		} else {
			all[0].Begin(1, &transport.Header{}, nil) // close in mid-handshake
		}
		closeAll(all)
	}
	eventually(t, "all is released", func() bool {
		// Go's own poller may have opened its two descriptors meanwhile.
		return runtime.NumGoroutine() <= goroutines && descriptors(t) <= files+2
	})
}
