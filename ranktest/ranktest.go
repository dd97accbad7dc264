// Package ranktest runs a test's body as the ranks of a job, inside go test.
//
//	func TestSum(t *testing.T) {
//		ranktest.Run(t, 3, func(ctx context.Context, r *rankwire.Rank) error {
//			sum := make([]int, 1)
//			if err := collective.Allreduce(ctx, r.World, sum, []int{1}, collective.Sum); err != nil {
//				return err
//			}
//			if sum[0] != 3 {
//				t.Errorf("rank %d: got %d", r.World.Rank(), sum[0])
//			}
//			return nil
//		})
//	}
//
// By default the ranks are goroutines, so the race detector and a debugger see
// all of them. [Processes] runs the same body in real processes, and [Hosts]
// spreads the ranks over pretend hosts that talk TCP. Within a body, [Kill],
// [Pause], [Delay] and [CutOff] make the calling rank misbehave. Nothing needs a
// launcher, a network or root.
package ranktest

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/internal/rendezvous"
)

// Run runs body as n ranks, and returns when all have. If one returns an error,
// panics or calls t.Fatal, the calls of the others fail and the test ends at
// once, naming that rank. A call that waits for a minute fails the test with a
// report of who is missing.
func Run(t testing.TB, n int, body func(ctx context.Context, r *rankwire.Rank) error, options ...Option) {
	t.Helper()
	if err := Try(t, n, body, options...); err != nil {
		t.Fatal(err)
	}
}

// Try is [Run] for a job that is meant to fail: it returns the first cause.
// With goroutines that wraps the rank's own error, and with [Processes] it is a
// *launcher.Error.
func Try(t testing.TB, n int, body func(ctx context.Context, r *rankwire.Rank) error, options ...Option) error {
	t.Helper()
	j := &job{t: t, size: n, body: body}
	for _, option := range options {
		option(j)
	}
	j.options.StallTimeout = cmp.Or(j.options.StallTimeout, time.Minute)
	j.options.StallWarning = cmp.Or(j.options.StallWarning, -1)
	if err := jobenv.Normalize(&j.options); err != nil {
		t.Fatal("ranktest:", err)
	}
	if n < 1 || j.hosts < 0 {
		t.Fatalf("ranktest: cannot run %d ranks on %d hosts", n, j.hosts)
	}
	ctx := context.Background()
	if limited, ok := t.(interface{ Deadline() (time.Time, bool) }); ok {
		if deadline, ok := limited.Deadline(); ok { // explain a hang before go test ends the suite
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)*9/10)
			defer cancel()
		}
	}
	if j.processes {
		return j.runProcesses(ctx)
	}
	return j.runGoroutines(ctx)
}

type job struct {
	t    testing.TB
	size int
	body func(context.Context, *rankwire.Rank) error

	processes bool
	hosts     int
	options   rankwire.Options
}

// host returns the name of a rank's pretend host, or nothing.
func (j *job) host(rank int) string {
	if j.hosts == 0 {
		return ""
	}
	return "host" + strconv.Itoa(rank*min(j.hosts, j.size)/j.size)
}

// injected reports whether a kind of failure is one that a fault causes. A job
// that continues may survive those, but any other still fails the test.
func injected(kind rendezvous.Kind) bool {
	return kind == rendezvous.Signaled || kind == rendezvous.Unresponsive || kind == rendezvous.Lost
}

// An Option changes how the ranks run.
type Option func(*job)

// Processes runs each rank in a process of its own: the test binary, started
// again for this test alone. The test's code up to the call runs in each of them
// too, so it must lead to the same call every time, and the ranks share no
// variables; [Dir] is a directory that they do share. What they log appears in
// the test's log, and their coverage counts.
func Processes() Option { return func(j *job) { j.processes = true } }

// Hosts spreads the ranks evenly over n pretend hosts, named host0 and up. Ranks
// on one host share memory, and the others use TCP on loopback.
func Hosts(n int) Option { return func(j *job) { j.hosts = n } }

// Transport forces "shm", "tcp" or "nats". The race detector does not see the
// order that these give to goroutine ranks.
func Transport(name string) Option { return func(j *job) { j.options.Transport = name } }

// Continue lets the job go on when a fault costs it a rank.
func Continue() Option { return func(j *job) { j.options.OnFailure = "continue" } }

// Strict buffers no sends, so that a send cycle is an error at any size.
func Strict() Option { return func(j *job) { j.options.Strict = true } }

// Configure changes any of the job's options, such as its timeouts.
func Configure(change func(*rankwire.Options)) Option { return func(j *job) { change(&j.options) } }

// Dir returns a temporary directory that all ranks share. ctx is the body's.
func Dir(ctx context.Context) string { return rankOf(ctx).dir() }

// A rank is what a body's context knows of the rank that it runs in.
type rank struct {
	network *network
	dir     func() string
	kill    func()
	pause   func(time.Duration)
}

type rankKey struct{}

func rankOf(ctx context.Context) *rank {
	r, ok := ctx.Value(rankKey{}).(*rank)
	if !ok {
		panic(fmt.Sprintf("ranktest: %v is not the context of a rank's body", ctx))
	}
	return r
}
