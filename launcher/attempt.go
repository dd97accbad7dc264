package launcher

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/rankwire/rankwire/internal/activity"
	"github.com/rankwire/rankwire/internal/jobenv"
	"github.com/rankwire/rankwire/internal/rendezvous"
	"github.com/rankwire/rankwire/launcher/internal/agent"
	"github.com/rankwire/rankwire/launcher/internal/procs"
	"github.com/rankwire/rankwire/launcher/internal/stdin"
	"github.com/rankwire/rankwire/mpi"
)

// A runner runs some of the ranks: a [procs.Group] here, an agent's session elsewhere.
type runner interface {
	Signal(sig syscall.Signal, ranks ...int)
}

// An attempt is one run of a job, from its start to its end or its restart.
type attempt struct {
	*job
	restarts int
	meeting  *meeting
	sites    map[*node]*site
}

// runAttempt runs the job once.
func (j *job) runAttempt(ctx context.Context, restarts int) (*Result, error) {
	m, err := openMeeting(ctx, j.cfg, j.spansHosts())
	if err != nil {
		return nil, err
	}
	defer m.close()
	a := &attempt{job: j, restarts: restarts, meeting: m, sites: map[*node]*site{}}

	// The sessions outlive ctx, which only starts the job's orderly end.
	life, end := context.WithCancelCause(context.WithoutCancel(ctx))
	defer end(nil)
	defer a.disconnect()
	stopWatching := func() {} // a local node is ready at once, and the supervisor then sees any signal
	if j.usesAgents() {
		stopWatching = j.cfg.watch(ctx, end)
	}
	err = a.prepareSites(life, end)
	stopWatching()
	if err == nil {
		err = context.Cause(life)
	}
	if err != nil {
		return nil, err
	}
	if j.cfg.ReportBindings && restarts == 0 {
		a.reportBindings()
	}
	return a.run(ctx)
}

func (a *attempt) reportBindings() {
	lines := make([]string, len(a.ranks))
	for rank := range lines {
		lines[rank] = a.describe(rank)
	}
	a.out.Notice("%s", strings.Join(lines, "\nrankwire: "))
}

// run starts the ranks on their prepared sites, and supervises them.
func (a *attempt) run(ctx context.Context) (*Result, error) {
	j, m := a.job, a.meeting
	if j.trace == nil { // only now are the hosts known
		j.trace = startTrace(j.cfg.Trace, j.hosts)
	}
	coordinator, err := rendezvous.NewCoordinator(m.conn, rendezvous.CoordinatorConfig{
		Job: m.job, Size: len(j.hosts), Policy: jobenv.Policy(j.cfg.Options), Hosts: j.hosts, Preparing: j.mpi.isAwaited,
		OnStall: func(r *rendezvous.Report) { j.out.Notice("the job is stalled, or slow:\n%v", r) },
		OnSpans: func(rank int, spans activity.Spans) { j.trace.add(a.restarts, rank, spans) },
	})
	if err != nil {
		return nil, err
	}
	defer coordinator.Close()
	if err := m.conn.Flush(); err != nil { // or the first hellos could be lost, and repeated a second later
		return nil, fmt.Errorf("subscribe at the NATS server: %w", err)
	}
	j.status.show(coordinator)

	input := j.input.Reader()
	var stdinFile *os.File
	if j.ranks[j.reader()].node.local {
		file, release, err := stdin.AsFile(input)
		if err != nil {
			return nil, err
		}
		defer release()
		stdinFile = file
	}
	s := newSupervisor(j, coordinator)
	for _, n := range j.nodes {
		s.runners = append(s.runners, a.start(n, s, input, stdinFile))
	}
	result := s.supervise(ctx)
	result.Restarts = a.restarts
	return result, nil
}

// start starts a node's ranks. Only the node that has the reader uses the input.
func (a *attempt) start(n *node, s *supervisor, input io.Reader, stdinFile *os.File) runner {
	spec, session := a.spec(n), a.sites[n].session
	service := mpiService{a.mpi, n, s.coordinator}
	settings := agent.MPI{Off: a.cfg.MPI == mpiOff, Size: len(a.ranks), Here: n.here}
	if session == nil {
		host := mpi.Open(mpi.HostConfig{Off: settings.Off, Size: settings.Size, Supply: service.File, Refused: service.Refused})
		a.sites[n].mpi = host
		return procs.Start(spec, host.Environ, stdinFile, s)
	}
	go func() {
		err := session.Run(spec, settings, input, s, service, func(sig syscall.Signal) { s.hear(sig, n) })
		if err != nil {
			s.events <- event{lost: &lostHost{n, err}}
		}
	}()
	return session
}

func (a *attempt) spec(n *node) procs.Spec {
	spec := procs.Spec{Reader: a.reader(), Grace: a.cfg.Grace, Slurm: n.slurm != nil || n.local && a.cfg.Srun, SignalGrace: a.signalGrace}
	programs := a.programsOn(n)
	for _, i := range programs {
		ready, program := a.sites[n].ready[i], a.programs[i]
		args := append([]string{program.Program}, program.Args...)
		spec.Commands = append(spec.Commands, procs.Command{Path: ready.Path, Args: args, Dir: ready.Dir, Env: a.commandEnv(n, i)})
	}
	for localRank, rank := range n.ranks {
		r := a.ranks[rank]
		ready, command := a.sites[n].ready[r.program], slices.Index(programs, r.program)
		if d := a.cfg.Debug; d != nil && d.Rank == rank {
			c := spec.Commands[command]
			c.Path, c.Args = ready.Debugger, debuggerArgs(d.debuggerFor(a.executables[r.program].Path), c.Path, c.Args[1:])
			command = len(spec.Commands)
			spec.Commands = append(spec.Commands, c)
		}
		spec.Ranks = append(spec.Ranks, procs.Rank{
			Rank: rank, Command: command, CPUs: r.slot.CPUs, NUMA: r.slot.NUMA,
			Env: a.rankEnv(rank, localRank, ready.Dir), Defaults: a.rankDefaults(rank),
		})
	}
	return spec
}
