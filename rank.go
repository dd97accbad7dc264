package rankwire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/term"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/internal/activity"
	"github.com/rankwire/rankwire/internal/endpoint"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/callsite"
	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/internal/machine"
	"github.com/rankwire/rankwire/internal/rendezvous"
	"github.com/rankwire/rankwire/internal/runclock"
)

// Rank is one process's place in a job.
type Rank struct {
	// World holds every rank of the job.
	World *collective.Comm

	// Host names this rank's host. LocalRank numbers the rank among the
	// LocalSize ranks there.
	Host                 string
	LocalRank, LocalSize int

	// Device is the CUDA ordinal of this rank's GPU: the host's visible GPUs
	// are dealt to its ranks in turn. It is 0 on a host with none.
	Device int

	// Restarts counts the earlier attempts at this job.
	Restarts int

	// Terminal says that the job's standard error is a terminal. Under a
	// launcher the rank's own is a pipe that leads there.
	Terminal bool

	env      jobenv.Rank
	log      io.Writer
	conn     *nats.Conn
	member   *rendezvous.Member // nil in a world of one with no launcher
	endpoint *endpoint.Endpoint
	routes   []string // the transport to each rank
	cores    int      // this rank's share of its host, or 0 if it is alone
	tracer   *tracer

	over context.Context // ends with the job
	end  context.CancelCauseFunc

	mu       sync.Mutex
	failure  *exitError  // this rank's own
	left     atomic.Bool // Close has succeeded
	closing  sync.Once
	closeErr error
}

// Join makes this process a rank of the job that cfg describes. It is
// collective: it returns once every rank has called it. ctx bounds only the
// joining. After an error nothing is left open.
func Join(ctx context.Context, cfg Config) (*Rank, error) {
	r := &Rank{log: cmp.Or(cfg.Log, io.Discard)}
	var err error
	if r.env, err = cfg.resolve(); err != nil {
		return nil, fmt.Errorf("rankwire: %w", err)
	}
	r.over, r.end = context.WithCancelCause(context.Background())
	r.Host, r.Restarts = r.env.Host, r.env.Restarts
	r.Terminal = r.env.Launcher.Terminal || term.IsTerminal(int(os.Stderr.Fd()))
	if err := r.join(ctx, &cfg); err != nil {
		err = r.failWithin(ctx, rendezvous.Startup, 1, fmt.Errorf("join the job: %w", err))
		r.disconnect(ctx)
		return nil, err
	}
	return r, nil
}

func (r *Rank) join(ctx context.Context, given *Config) (err error) {
	env, options := r.env, r.env.Options
	cfg := endpoint.Config{Config: engine.Config{
		Rank: env.Rank, Hosts: []string{env.Host},
		Strict: options.Strict, BufferBytes: options.BufferBytes,
		Trace: env.Launcher.Trace, Timed: env.Launcher.Stats,
	}}
	var roster *rendezvous.Roster
	if env.Size > 1 || env.Launcher.Present {
		if roster, err = r.meet(ctx, given); err != nil {
			return err
		}
		cfg.Hosts, cfg.Crowded, r.cores = roster.Hosts, roster.Crowded, roster.Cores[env.Rank]
	}
	for rank, host := range cfg.Hosts {
		if rank == env.Rank {
			r.LocalRank = r.LocalSize
		}
		if host == env.Host {
			r.LocalSize++
		}
	}
	r.Device = machine.RankGPU(r.LocalRank, len(machine.GPUs()))
	if err := r.link(ctx, &cfg, roster, given); err != nil {
		return err
	}
	if r.endpoint, err = endpoint.New(cfg); err != nil {
		return err
	}
	r.World = collective.World(r.endpoint)
	if r.member != nil {
		r.member.Observe(observer{r})
	} else {
		go r.watchSolo()
	}
	if cfg.Trace {
		r.tracer = startTracer(ctx, r.endpoint, r.member, roster.Local)
	}
	return nil
}

func (r *Rank) job() rendezvous.Job { return rendezvous.Job{ID: r.env.Job, Secret: r.env.Secret} }

// meet connects to NATS and waits for all the other ranks.
func (r *Rank) meet(ctx context.Context, given *Config) (_ *rendezvous.Roster, err error) {
	env, options, policy := r.env, r.env.Options, jobenv.Policy(r.env.Options)
	server := jobenv.Server(options)
	server.Embedded, server.Options = env.Launcher.Embedded, given.Hooks.NATS
	dialing := ctx
	if policy.JoinTimeout > 0 {
		var cancel context.CancelFunc
		dialing, cancel = runclock.WithTimeout(ctx, policy.JoinTimeout)
		defer cancel()
	}
	if r.conn, err = server.Dial(dialing, env.Secret); err != nil {
		return nil, err
	}
	portMin, portMax, _ := jobenv.PortRange(options) // checked with the other options
	var lastCall func() string
	if callsite.IsForeign() {
		lastCall = callsite.LastForeignCall
	}
	r.member, err = rendezvous.NewMember(r.conn, rendezvous.MemberConfig{
		Job: r.job(),
		Identity: rendezvous.Identity{
			Rank: env.Rank, Size: env.Size, Host: env.Host, PID: os.Getpid(), Machine: machine.Probe(), MPI: callsite.IsForeign(),
			Settings: fmt.Sprintf("transport=%s strict=%t buffer-bytes=%d plaintext=%t",
				given.transportName(options), options.Strict, options.BufferBytes, options.Plaintext),
		},
		Supervised: env.Launcher.Present,
		Policy:     policy,
		OnStall:    r.reportStall,
		LastCall:   lastCall,
		Embedded:   env.Launcher.Embedded,
		PortMin:    portMin, PortMax: portMax,
	})
	if err != nil {
		return nil, err
	}
	return r.member.Join(ctx)
}

func (r *Rank) reportStall(report *rendezvous.Report) {
	fmt.Fprintf(r.log, "rankwire: the job is stalled, or slow:\n%v\n", report)
}

// watchSolo reports the stalls of a world of one that has no launcher.
func (r *Rank) watchSolo() {
	id := rendezvous.Identity{Host: r.Host, PID: os.Getpid()}
	if err := rendezvous.WatchSolo(r.over, id, jobenv.Policy(r.env.Options), observer{r}, r.reportStall); err != nil {
		_ = r.fail(rendezvous.Stalled, 1, err) // the waiting call returns it
	}
}

// Route names the transport to a world rank: "shm", "tcp", "nats", "inproc", the Name
// of the program's own, or "self" for this rank.
func (r *Rank) Route(peer int) string { return r.routes[peer] }

// Stats returns this rank's counters so far. Time in calls is measured only
// under `rankwire run --stats` or `--trace`.
func (r *Rank) Stats() collective.Stats { return r.endpoint.Stats() }

// Span starts an interval in the job's trace, and costs nothing when tracing is off:
//
//	defer r.Span("load").End()
func (r *Rank) Span(name string) collective.Span { return r.World.Span(name) }

// Close leaves the job. It is collective: it returns once every live rank has
// called it and all that was sent has arrived. It reports a failure of the job,
// and what no earlier call could: a mismatch, a request that was never waited for,
// or a message of this rank that was never received. Whatever it returns, everything is
// released, and later calls on the rank's communicators fail. A process that
// exits without Close has failed.
func (r *Rank) Close(ctx context.Context) error {
	r.closing.Do(func() {
		r.tracer.flush(ctx) // before the wait, which may end in a kill
		err := r.endpoint.Close(ctx)
		r.tracer.stop(ctx)
		if err = cmp.Or(context.Cause(r.over), err); err != nil {
			r.closeErr = r.failWithin(ctx, rendezvous.Errored, 1, err)
		} else if r.member != nil {
			r.member.Leave(ctx, r.Stats())
		}
		r.left.Store(err == nil)
		r.disconnect(ctx)
	})
	return r.closeErr
}

func (r *Rank) disconnect(ctx context.Context) {
	if r.member != nil {
		r.member.Close(ctx)
	}
	if r.conn != nil {
		r.conn.Close()
	}
	r.end(collective.ErrClosed)
}

// observer connects the control plane to the endpoint.
type observer struct{ *Rank }

func (o observer) Failed(f rendezvous.Failure, over bool) {
	var err error = f
	if f.Rank != rendezvous.NoRank {
		cause := errors.New(f.Cause)
		err = &collective.RankFailedError{Rank: f.Rank, Host: f.Host, Cause: cause}
		if !over {
			o.endpoint.RankFailed(f.Rank, cause)
		}
	}
	if over {
		o.endpoint.Abort(err)
		o.end(err)
	}
}

func (o observer) Calls() []activity.Call { return o.endpoint.Blocked() }

func (o observer) LongestWait() time.Duration { return o.endpoint.LongestWait() }

func (o observer) Position(comm uint64) uint64 { return o.endpoint.Position(comm) }
