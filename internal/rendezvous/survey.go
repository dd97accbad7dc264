package rendezvous

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rankwire/rankwire/internal/activity"
	"github.com/rankwire/rankwire/internal/runclock"
)

const (
	probeTimeout = 2 * time.Second // a live rank answers well within this
	maxStack     = 64 << 10
	maxStacks    = 8 // ranks whose stacks one report holds
)

// Snapshot is a rank's answer to a probe.
type Snapshot struct {
	Round     uint64          `msgpack:"round"`
	Calls     []activity.Call `msgpack:"calls"`
	Positions []uint64        `msgpack:"positions"` // in the probe's communicators
	Stack     string          `msgpack:"stack"`
	LastCall  string          `msgpack:"last_call"`
}

// state says what the rank is doing.
func (s *Snapshot) state() (_ State, detail string) {
	if len(s.Calls) == 0 && s.LastCall != "" {
		return Running, "since " + s.LastCall
	}
	if len(s.Calls) == 0 {
		return Running, ""
	}
	return Waiting, "in " + s.Calls[0].Op + at(s.Calls[0].Site)
}

func (m *Member) answerProbe(o Observer, p *probe) {
	s := takeSnapshot(o, p, m.cfg.LastCall == nil && slices.Contains(p.Stacks, m.Rank()))
	if m.cfg.LastCall != nil {
		s.LastCall = m.cfg.LastCall()
	}
	_ = m.channel.send(toCoordinator, &message{Snapshot: s}) // the rank then counts as silent
}

func takeSnapshot(o Observer, p *probe, withStack bool) *Snapshot {
	s := &Snapshot{Round: p.Round, Positions: make([]uint64, len(p.Comms))}
	if o != nil {
		s.Calls = o.Calls()
		slices.SortFunc(s.Calls, func(a, b activity.Call) int { return int(b.Waited - a.Waited) })
		s.Calls = s.Calls[:min(len(s.Calls), 16)]
		for i, comm := range p.Comms {
			s.Positions[i] = o.Position(comm)
		}
	}
	if withStack {
		buf := make([]byte, 4*maxStack)
		s.Stack = programStacks(string(buf[:runtime.Stack(buf, true)]))
	}
	return s
}

// A survey collects the answers to one probe.
type survey struct {
	asked   map[int]bool
	answers map[int]*Snapshot
	done    chan struct{}
}

func (c *Coordinator) collect(rank int, s *Snapshot) {
	if round := c.surveys[s.Round]; round != nil && round.asked[rank] {
		delete(round.asked, rank)
		round.answers[rank] = s
		if len(round.asked) == 0 {
			close(round.done)
		}
	}
}

// ask probes the active ranks that the filter accepts, and returns the answers that come in time.
func (c *Coordinator) ask(ctx context.Context, p *probe, filter func(rank int) bool) map[int]*Snapshot {
	round := &survey{asked: map[int]bool{}, answers: map[int]*Snapshot{}, done: make(chan struct{})}
	c.mu.Lock()
	defer c.mu.Unlock()
	for rank := range c.ranks {
		if c.ranks[rank].active() && filter(rank) {
			round.asked[rank] = true
		}
	}
	c.rounds++
	p.Round = c.rounds
	c.surveys[p.Round] = round
	defer delete(c.surveys, p.Round)
	const tries = 4
	for try := 0; try < tries && len(round.asked) > 0 && ctx.Err() == nil; try++ {
		for rank := range round.asked {
			c.tell(toInstance(c.ranks[rank].instance), &message{Probe: p})
		}
		c.mu.Unlock()
		timer := runclock.NewTimer(probeTimeout / tries)
		select {
		case <-round.done:
		case <-ctx.Done():
		case <-timer.C:
		}
		timer.Stop()
		c.mu.Lock()
	}
	return round.answers
}

// Survey asks every rank what it is doing. It takes two probes: the first finds
// the blocked calls, and the second asks who has reached them and fetches the
// stacks of those who hold them up.
func (c *Coordinator) Survey(ctx context.Context) *Report {
	first := c.ask(ctx, &probe{}, func(int) bool { return true })
	var comms []uint64
	for _, s := range first {
		for _, call := range s.Calls {
			if call.Collective && !slices.Contains(comms, call.Comm) {
				comms = append(comms, call.Comm)
			}
		}
	}
	gathers := c.addGathers(first)
	second := c.ask(ctx, &probe{Comms: comms, Stacks: idle(first)}, func(rank int) bool { return first[rank] != nil })

	c.mu.Lock()
	defer c.mu.Unlock()
	report := &Report{}
	for rank := range c.ranks {
		r := &c.ranks[rank]
		status := RankStatus{Rank: rank, Host: r.Host, PID: r.PID}
		switch s := first[rank]; {
		case r.failure != nil:
			status.State, status.Detail = Dead, r.failure.Cause
		case r.stats != nil || r.exited:
			status.State = Finished
		case r.instance == 0:
			status.State = Absent
		case s == nil && r.busy:
			status.State = Busy
		case s == nil:
			status.State = Frozen
		case c.roster == nil:
			status.State = Joining
		default:
			status.State, status.Detail = s.state()
		}
		if s := second[rank]; s != nil {
			status.Stack = s.Stack
		}
		report.Ranks = append(report.Ranks, status)
	}
	report.explain(first, func(rank int, comm uint64) (uint64, bool) {
		if g := gathers[comm]; g != nil {
			_, gave := g.requests[rank]
			return 0, gave
		}
		s, i := second[rank], slices.Index(comms, comm)
		if s == nil || i >= len(s.Positions) {
			return 0, false
		}
		return s.Positions[i], true
	})
	return report
}

// addGathers adds the waits that only the coordinator knows of to the ranks'
// own, as collectives with no number on communicators that it makes up.
func (c *Coordinator) addGathers(snapshots map[int]*Snapshot) map[uint64]*gather {
	c.mu.Lock()
	defer c.mu.Unlock()
	gathers := map[uint64]*gather{}
	for _, g := range c.gathers {
		comm := rand.Uint64()
		gathers[comm] = g
		for rank := range g.requests {
			if s := snapshots[rank]; s != nil && c.awaits(rank, g) {
				call := g.call(c.ranks[rank].MPI)
				call.Comm = comm
				s.Calls = append(s.Calls, call)
			}
		}
	}
	return gathers
}

// idle returns the first few ranks that are in no call, starting with those
// that somebody awaits.
func idle(snapshots map[int]*Snapshot) []int {
	awaited := map[int]bool{}
	var ranks []int
	for rank, s := range snapshots {
		if len(s.Calls) == 0 {
			ranks = append(ranks, rank)
		}
		for _, call := range s.Calls {
			for _, other := range call.Awaiting {
				awaited[other] = true
			}
		}
	}
	slices.Sort(ranks)
	ranks = append(slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool { return !awaited[rank] }),
		slices.DeleteFunc(ranks, func(rank int) bool { return awaited[rank] })...)
	return ranks[:min(len(ranks), maxStacks)]
}

// Status asks a job's coordinator for a report, from outside the job.
func Status(ctx context.Context, conn *nats.Conn, job Job) (*Report, error) {
	p, err := newChannel(conn, job)
	if err != nil {
		return nil, err
	}
	defer p.close()
	reports := make(chan *Report, 1)
	err = p.listen(toInstance(p.instance), func(_ uint64, m *message) {
		if m.Report != nil && len(reports) == 0 {
			reports <- m.Report
		}
	})
	for err == nil {
		err = p.send(toCoordinator, &message{Status: true})
		select {
		case report := <-reports:
			return report, nil
		case <-ctx.Done():
			return nil, fmt.Errorf("job %q did not answer; is it running, with this server and secret?", job.ID)
		case <-time.After(2 * probeTimeout):
		}
	}
	return nil, err
}
