package ranktest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/internal/broker"
	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/internal/rankset"
	"github.com/rankwire/rankwire/internal/rendezvous"
	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/inproc"
)

// abandonAfter is how long a failed job waits for ranks that ignore their context.
const abandonAfter = time.Second

// runGoroutines is a launcher in miniature: the same control plane, on a NATS
// server that opens no socket.
func (j *job) runGoroutines(ctx context.Context) error {
	j.t.Helper()
	id := rendezvous.Job{ID: "test", Secret: rand.Text()}
	b, err := broker.Start(broker.Config{Secret: id.Secret})
	if err != nil {
		return err
	}
	defer b.Close()
	server := b.InProcess()
	conn, err := server.Dial(ctx, id.Secret)
	if err != nil {
		return err
	}
	defer conn.Close()
	coordinator, err := rendezvous.NewCoordinator(conn, rendezvous.CoordinatorConfig{Job: id, Size: j.size, Policy: jobenv.Policy(j.options)})
	if err != nil {
		return err
	}
	defer coordinator.Close()
	if err := conn.Flush(); err != nil {
		return err
	}

	var links []transport.Transport
	if j.hosts == 0 && j.options.Transport == "auto" && j.size > 1 {
		links = inproc.New(j.size)
	}
	type outcome struct {
		rank int
		err  error
	}
	outcomes, dir := make(chan outcome, j.size), sync.OnceValue(j.t.TempDir)
	killed, killPaused := context.WithCancel(context.Background())
	defer killPaused()
	for i := range j.size {
		env := &jobenv.Rank{
			Rank: i, Size: j.size, Host: cmp.Or(j.host(i), "localhost"), Job: id.ID, Secret: id.Secret,
			Launcher: jobenv.Launcher{Present: true, Embedded: true}, Options: j.options,
		}
		env.Options.NATS = server.URL
		r := &rank{network: &network{}, dir: dir}
		r.pause = func(d time.Duration) { r.network.pause(killed, d) }
		r.kill = func() {
			coordinator.Fail(rendezvous.Failure{Rank: i, Kind: rendezvous.Signaled, Code: 137, Cause: "killed by SIGKILL"})
			runtime.Goexit()
		}
		cfg := rankwire.Config{Hooks: jobenv.Hooks{Rank: env, NATS: append(slices.Clone(server.Options), r.network.tap), Wrap: r.network.wrap}}
		if links != nil {
			cfg.OpenTransport = func(context.Context, transport.Meeting) (transport.Transport, error) { return links[i], nil }
		}
		go func() {
			var err error
			defer func() {
				if err != nil { // it could not report that itself if it was cut off
					coordinator.Fail(rendezvous.Failure{Rank: i, Kind: rendezvous.Lost, Code: 1, Cause: err.Error()})
				}
				outcomes <- outcome{i, err}
			}()
			err = rankwire.Run(context.WithValue(context.Background(), rankKey{}, r), cfg, j.body)
		}()
	}

	errs, running := make([]error, j.size), make([]int, j.size)
	for i := range running {
		running[i] = i
	}
	var abandon <-chan time.Time
	for expired, waiting := ctx.Done(), true; waiting && len(running) > 0; {
		select {
		case o := <-outcomes:
			errs[o.rank], running = o.err, slices.DeleteFunc(running, func(rank int) bool { return rank == o.rank })
		case <-coordinator.Changed():
		case <-expired:
			expired = nil
			cause := fmt.Sprintf("the test is about to time out\n%v", coordinator.Survey(context.Background()))
			coordinator.Fail(rendezvous.Failure{Rank: rendezvous.NoRank, Kind: rendezvous.Stalled, Code: 1, Cause: cause})
		case <-abandon:
			j.t.Logf("ranktest: %s did not return after the job ended, and is left running", rankset.Name(running))
			waiting = false
		}
		if abandon == nil && ended(coordinator, running) {
			killPaused()
			abandon = time.After(abandonAfter)
		}
	}
	if j.t.Skipped() {
		j.t.SkipNow()
	}
	return verdict(coordinator, errs)
}

// ended reports whether the job is over, or only its dead ranks are still running.
func ended(c *rendezvous.Coordinator, running []int) bool {
	failures, over := c.Failures(0)
	return over || !slices.ContainsFunc(running, func(rank int) bool {
		return !slices.ContainsFunc(failures, func(f rendezvous.Failure) bool { return f.Rank == rank })
	})
}

func verdict(c *rendezvous.Coordinator, errs []error) error {
	failures, over := c.Failures(0)
	if !over && len(failures) < len(errs) {
		failures = slices.DeleteFunc(failures, func(f rendezvous.Failure) bool { return injected(f.Kind) })
	}
	if len(failures) == 0 {
		return nil
	}
	f := failures[rendezvous.FirstCause(failures)]
	if f.Rank != rendezvous.NoRank && !injected(f.Kind) && errs[f.Rank] != nil {
		return fmt.Errorf("rank %d on %s: %w", f.Rank, f.Host, errs[f.Rank])
	}
	return errors.New(f.Error())
}
