package rendezvous

import (
	"fmt"
	"time"
)

// learn takes in the coordinator's state, and answers its tick.
func (m *Member) learn(s *state) {
	m.timeout = s.Timeout
	for i := len(m.failures); i < len(s.Failures) && m.over.Err() == nil; i++ {
		f := s.Failures[i]
		m.record(f, f.Rank == m.Rank() || s.Over && i == len(s.Failures)-1)
	}
	if s.Tick || s.Over && m.coordinator == nil && !m.cfg.Supervised { // rank 0 stays until all know
		go m.beat(m.observer, &message{Floor: m.floor(), Beat: &beat{Over: s.Over}})
	}
}

// beat says that the rank lives, and how long it has waited. The program can
// keep the observer busy, as in a slow operator, and the next beats then go without.
func (m *Member) beat(o Observer, msg *message) {
	if o != nil && m.looking.CompareAndSwap(false, true) {
		msg.Beat.Waited = o.LongestWait()
		m.looking.Store(false)
	}
	_ = m.post.send(toCoordinator, msg) // always fits
}

func (m *Member) record(f Failure, over bool) {
	if m.over.Err() != nil {
		return
	}
	m.failures = append(m.failures, f)
	if m.observer != nil {
		m.observer.Failed(f, over)
	}
	if over {
		m.end(f)
	}
}

// lose ends the job for this rank, because the coordinator is out of reach.
func (m *Member) lose(why string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := Failure{Rank: NoRank, Kind: Lost, Code: 1, Cause: "lost the launcher: " + why}
	switch {
	case m.cfg.Supervised:
	case m.Rank() == 0 || !m.post.conn.IsConnected():
		f.Cause = "lost the NATS server: " + why
	case m.roster == nil:
		f.Cause = "rank 0, which coordinates the job, is absent: " + why
	default:
		f.Rank, f.Host, f.Cause = 0, m.roster.Hosts[0], "it coordinates the job, and is out of reach: "+why
	}
	m.record(f, true)
	m.part(f)
}

// watchCoordinator notices when the coordinator's ticks stop. It counts its own
// ticks and not time, so a rank that was itself paused accuses nobody.
func (m *Member) watchCoordinator() {
	m.mu.Lock()
	limit := m.timeout
	m.mu.Unlock()
	if limit <= 0 {
		return
	}
	const looks = 4
	for missed := 0; missed < looks; missed++ {
		select {
		case <-m.alone.Done():
			return
		case <-time.After(limit / looks):
		}
		if m.heard.Swap(false) {
			missed = -1
		}
	}
	m.lose(fmt.Sprintf("no heartbeat for %v", limit))
}
