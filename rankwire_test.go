package rankwire_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/internal/broker"
	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/inproc"
)

func ExampleMain() {
	// Started alone, the program is a world of one.
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
		ranks := []int{1}
		err := collective.Allreduce(ctx, r.World, ranks, ranks, collective.Sum)
		fmt.Println("rank", r.World.Rank(), "of", ranks[0])
		return err
	})
	// Output: rank 0 of 1
}

func ExampleJoin() {
	ctx := context.Background()
	// With a larger Size, also set Secret and Options.NATS.
	r, err := rankwire.Join(ctx, rankwire.Config{Rank: 0, Size: 1, Host: "here"})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(r.Host, r.World.Barrier(ctx), r.Close(ctx))
	// Output: here <nil> <nil>
}

// meetingPoint returns a Config that leads to a server of the test's own.
func meetingPoint(t *testing.T, size int) rankwire.Config {
	b, err := broker.Start(broker.Config{Secret: "s", Listen: "127.0.0.1:0", TLS: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Close)
	return rankwire.Config{Size: size, Secret: "s", Host: "h", Options: rankwire.Options{NATS: b.URL("127.0.0.1")}}
}

// embed runs every rank of a job in this process, and returns their errors.
func embed(ctx context.Context, cfg rankwire.Config, body func(context.Context, *rankwire.Rank) error) []error {
	errs := make([]error, cfg.Size)
	var all errgroup.Group
	for rank := range errs {
		own := cfg
		own.Rank = rank
		all.Go(func() error { errs[rank] = rankwire.Run(ctx, own, body); return nil })
	}
	_ = all.Wait()
	return errs
}

func TestCyclesLeakNothing(t *testing.T) {
	cfg := meetingPoint(t, 2)
	cycles := func(first, n int) {
		for i := first; i < first+n; i++ {
			cfg.Job, cfg.Transport = fmt.Sprint(i), []string{"auto", "tcp", "nats"}[i%3]
			err := errors.Join(embed(t.Context(), cfg, func(ctx context.Context, r *rankwire.Rank) error {
				c, err := r.World.Split(ctx, 0, 0)
				if err != nil {
					return err
				}
				return c.Barrier(ctx)
			})...)
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	held := func() [3]int {
		fds, _ := os.ReadDir("/dev/fd")
		maps, _ := os.ReadFile("/proc/self/maps")
		return [3]int{runtime.NumGoroutine(), len(fds), strings.Count(string(maps), "memfd")}
	}
	cycles(0, 3)
	before := held()
	cycles(3, 60)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		after := held()
		if after[0] <= before[0] && after[1] <= before[1] && after[2] <= before[2] {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("goroutines, descriptors and mappings went from %v to %v", before, after)
		}
	}
}

func TestAFailureReachesEveryRank(t *testing.T) {
	paper := errors.New("no paper")
	errs := embed(t.Context(), meetingPoint(t, 3), func(ctx context.Context, r *rankwire.Rank) error {
		switch r.World.Rank() {
		case 1:
			return r.Abort(9, paper)
		case 2: // in no call
			<-ctx.Done()
			return context.Cause(ctx)
		}
		return r.World.Barrier(ctx)
	})
	var coded interface{ ExitCode() int }
	if !errors.Is(errs[1], paper) || !errors.As(errs[1], &coded) || coded.ExitCode() != 9 {
		t.Errorf("rank 1 got %v", errs[1])
	}
	for _, rank := range []int{0, 2} {
		if e, ok := errors.AsType[*collective.RankFailedError](errs[rank]); !ok || e.Rank != 1 || !strings.Contains(e.Error(), "no paper") {
			t.Errorf("rank %d got %v", rank, errs[rank])
		}
	}
}

func TestJoinEndsWithItsContext(t *testing.T) {
	cfg := meetingPoint(t, 2)
	for cfg.Rank = range 2 {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if _, err := rankwire.Join(ctx, cfg); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("rank %d alone: %v", cfg.Rank, err)
		}
		cancel()
	}
}

func TestCloseIsFinal(t *testing.T) {
	r, err := rankwire.Join(t.Context(), rankwire.Config{Size: 1})
	if err := errors.Join(err, r.Close(t.Context()), r.Close(t.Context())); err != nil {
		t.Fatal(err)
	}
	if err := collective.Send(t.Context(), r.World, []int{1}, 0, 0); !errors.Is(err, collective.ErrClosed) {
		t.Errorf("a send after Close: %v", err)
	}
}

func TestBadConfigs(t *testing.T) {
	for want, cfg := range map[string]rankwire.Config{
		"outside a world of 2": {Rank: 2, Size: 2},
		"nowhere to meet":      {Size: 2, Secret: "s"},
		"want auto":            {Size: 1, Options: rankwire.Options{Transport: "udp"}},
	} {
		if _, err := rankwire.Join(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAPanicsStackStartsWhereItWasRaised(t *testing.T) {
	err := rankwire.Run(t.Context(), rankwire.Config{Size: 1}, func(context.Context, *rankwire.Rank) error { panic("here") })
	if want := "[running]:\ngithub.com/rankwire/rankwire_test." + t.Name(); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

// named is a transport of the program's own.
type named struct{ transport.Transport }

func (named) Name() string { return "own" }

func TestAProgramsOwnTransport(t *testing.T) {
	for keep, near := range map[bool]string{false: "own", true: "shm"} {
		if keep && runtime.GOOS != "linux" {
			continue
		}
		cfg, links := meetingPoint(t, 3), inproc.New(3)
		cfg.KeepSharedMemory = keep
		cfg.OpenTransport = func(ctx context.Context, m transport.Meeting) (transport.Transport, error) {
			_, err := m.Allgather(ctx, "addresses", []byte{1})
			return named{links[m.Rank()]}, err
		}
		var all errgroup.Group
		for rank, host := range []string{"a", "a", "b"} {
			own := cfg
			own.Rank, own.Host = rank, host
			all.Go(func() error {
				return rankwire.Run(t.Context(), own, func(ctx context.Context, r *rankwire.Rank) error {
					sum := slices.Repeat([]int{rank}, 50_000)
					err := collective.Allreduce(ctx, r.World, sum, sum, collective.Sum)
					if slices.Min(sum) != 3 || slices.Max(sum) != 3 || rank == 0 && (r.Route(1) != near || r.Route(2) != "own") {
						t.Errorf("rank %d got %d, over %s and %s", rank, sum[0], r.Route(1), r.Route(2))
					}
					return err
				})
			})
		}
		if err := all.Wait(); err != nil {
			t.Error(err)
		}
	}
}

func TestATransportThatCannotBeComparedIsRefused(t *testing.T) {
	type counting struct {
		transport.Transport
		frames map[int]int
	}
	cfg, links := meetingPoint(t, 2), inproc.New(2)
	cfg.OpenTransport = func(_ context.Context, m transport.Meeting) (transport.Transport, error) {
		return counting{links[m.Rank()], nil}, nil
	}
	err := errors.Join(embed(t.Context(), cfg, func(context.Context, *rankwire.Rank) error { return nil })...)
	if !strings.Contains(fmt.Sprint(err), "return a pointer") {
		t.Errorf("got %v", err)
	}
}
