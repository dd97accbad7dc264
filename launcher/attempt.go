package launcher

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/internal/rendezvous"
	"github.com/rankwire/rankwire/internal/runclock"
	"github.com/rankwire/rankwire/launcher/internal/agent"
	"github.com/rankwire/rankwire/launcher/internal/procs"
)

// maxConnecting is how many hosts are prepared at once.
const maxConnecting = 32

// A host runs some of the ranks: a [procs.Group] here, an [agent.Session] elsewhere.
type host interface {
	Signal(sig syscall.Signal, ranks ...int)
}

// attempt runs the job once.
func (j *job) attempt(ctx context.Context, restarts int) (*Result, error) {
	m, err := openMeeting(ctx, j.cfg, j.spansHosts())
	if err != nil {
		return nil, err
	}
	defer m.close()
	coordinator, err := rendezvous.NewCoordinator(m.conn, rendezvous.CoordinatorConfig{
		Job: m.job, Size: len(j.hosts), Policy: jobenv.Policy(j.cfg.Options), Hosts: j.hosts,
		OnStall: func(r *rendezvous.Report) { j.out.notice("the job is stalled, or slow:\n%v", r) },
		OnSpans: j.trace.add,
	})
	if err != nil {
		return nil, err
	}
	defer coordinator.Close()
	if err := m.conn.Flush(); err != nil { // or the first hellos could be lost, and repeated a second later
		return nil, fmt.Errorf("subscribe at the NATS server: %w", err)
	}
	j.status.show(coordinator)

	sessions, disconnect, err := j.connect(ctx, m)
	if err != nil {
		return nil, err
	}
	defer disconnect()
	s := newSupervisor(j, coordinator)
	local := "" // ranks here use an address that another host has proved, which they then advertise
	if i := slices.IndexFunc(sessions, func(s *agent.Session) bool { return s != nil }); i >= 0 {
		local = sessions[i].Server
	} else if m.broker != nil {
		local = m.urls[0]
	}
	for i, n := range j.nodes {
		var stdin io.Reader
		if i == 0 {
			stdin = j.input.reader()
		}
		if session := sessions[i]; session != nil {
			spec := j.spec(n, m, session.Ready, restarts)
			s.runners = append(s.runners, session)
			go func() {
				if err := session.Run(spec, stdin, s); err != nil {
					s.events <- event{lost: &lostHost{n, err}}
				}
			}()
			continue
		}
		file, release, err := asFile(stdin)
		if err != nil {
			return nil, err // on the first node, before any rank has started
		}
		defer release()
		ready := agent.Ready{Path: j.program.Path, Dir: j.cfg.Dir, Server: local}
		s.runners = append(s.runners, procs.Start(j.spec(n, m, ready, restarts), file, s))
	}
	result := s.supervise(ctx)
	result.Restarts = restarts
	return result, nil
}

// connect prepares every other host, so that no rank starts unless all can.
func (j *job) connect(ctx context.Context, m *meeting) (sessions []*agent.Session, disconnect func(), err error) {
	sessions = make([]*agent.Session, len(j.nodes))
	if !j.spansHosts() {
		return sessions, func() {}, nil
	}
	// The sessions outlive ctx, which only starts the job's orderly end.
	life, end := context.WithCancelCause(context.WithoutCancel(ctx))
	disconnect = func() {
		var closing errgroup.Group
		for _, s := range sessions {
			if s != nil {
				closing.Go(func() error { s.Close(); return nil })
			}
		}
		_ = closing.Wait() // no errors
		end(nil)
	}
	cwd, _ := os.Getwd() // without one, ranks start in their home
	preparation := agent.Preparation{
		Program: j.program, Dir: cmp.Or(j.cfg.Dir, cwd), DirRequired: j.cfg.Dir != "",
		Servers: m.urls, Secret: m.job.Secret,
	}
	stopWatching := j.cfg.watch(ctx, end)
	slow := jobenv.Policy(j.cfg.Options).StallWarning
	var connecting errgroup.Group
	connecting.SetLimit(maxConnecting)
	for i, n := range j.nodes {
		if !n.local && life.Err() == nil {
			connecting.Go(func() (err error) {
				if slow > 0 {
					defer runclock.AfterFunc(slow, func() {
						j.out.notice("host %s is not ready after %v: its login hangs, or files are slow to ship", n.Name, slow)
					}).Stop()
				}
				if sessions[i], err = agent.Connect(life, j.cfg.shell(n.Host), j.binary, preparation); err != nil {
					end(fmt.Errorf("host %s: %w", n.Name, err))
				} else if sessions[i].Differs {
					j.out.notice("%s on %s differs from the one here", j.program.Name, n.Name)
				}
				return nil
			})
		}
	}
	_ = connecting.Wait() // errors are in life
	stopWatching()
	if err := context.Cause(life); err != nil {
		disconnect()
		return nil, nil, err
	}
	return sessions, disconnect, nil
}

// watch calls cancel if ctx ends or a signal asks to stop, while there are no
// ranks yet to pass it to. After stop returns, it does not.
func (c *Config) watch(ctx context.Context, cancel context.CancelCauseFunc) (stop func()) {
	stopping := make(chan struct{})
	go func() {
		for ended := ctx.Done(); ; {
			select {
			case <-stopping:
				return
			case <-ended:
				ended = nil
				cancel(startError{context.Cause(ctx), interruption(ctx).Code})
			case sig := <-c.Signals:
				if number, _ := sig.(syscall.Signal); procs.Terminates(number) {
					f := signalFailure(number)
					cancel(startError{f, f.Code})
				}
			}
		}
	}()
	return func() { stopping <- struct{}{} }
}

// shell returns the command that reaches a host.
func (c *Config) shell(h Host) []string {
	switch {
	case c.Srun:
		return agent.Srun(h.Name)
	case h.User != "":
		return agent.SSH(c.SSH, h.User+"@"+h.Name)
	}
	return agent.SSH(c.SSH, h.Name)
}

func (j *job) spec(n node, m *meeting, ready agent.Ready, restarts int) procs.Spec {
	options := j.cfg.Options
	options.NATS = cmp.Or(options.NATS, ready.Server)
	launcher := jobenv.Launcher{Present: true, Embedded: m.broker != nil, Terminal: j.out.terminal, Trace: j.cfg.Trace != nil, Stats: j.cfg.Stats}
	var forwarded []string
	if !n.local {
		forwarded = slices.DeleteFunc(os.Environ(), func(entry string) bool {
			// NCCL's settings must agree on all hosts, except the one that names a host.
			return !strings.HasPrefix(entry, "GOMAXPROCS=") && (!strings.HasPrefix(entry, "NCCL_") || strings.HasPrefix(entry, "NCCL_HOSTID="))
		})
	}
	return procs.Spec{
		Path: ready.Path, Args: append([]string{j.cfg.Program}, j.cfg.Args...), Dir: ready.Dir,
		Ranks: n.ranks, BindTo: j.cfg.BindTo, IsolateGPUs: j.cfg.IsolateGPUs, Grace: j.cfg.Grace,
		Env: slices.Concat(forwarded, j.cfg.Env, jobenv.Environ(options), []string{
			jobenv.SizeVar + "=" + strconv.Itoa(len(j.hosts)),
			jobenv.HostVar + "=" + n.Name,
			jobenv.JobVar + "=" + m.job.ID,
			jobenv.SecretVar + "=" + m.job.Secret,
			jobenv.RestartsVar + "=" + strconv.Itoa(restarts),
			jobenv.LauncherVar + "=" + launcher.String(),
		}),
	}
}
