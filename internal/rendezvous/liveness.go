package rendezvous

import (
	"fmt"

	"github.com/rankwire/rankwire/internal/runclock"
)

// learn takes in the coordinator's state, and answers its tick.
func (m *Member) learn(s *state) {
	m.timeout = s.Timeout
	for i := len(m.failures); i < len(s.Failures) && m.over.Err() == nil; i++ {
		f := s.Failures[i]
		m.record(f, f.Rank == m.Rank() || s.Over && i == len(s.Failures)-1)
	}
	if s.Tick {
		m.someoneBusy.Store(s.Busy)
	}
	if s.Tick || s.Over && m.upstream.awaitsAcknowledgement() {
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
	_ = m.channel.send(toCoordinator, msg) // always fits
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
	f := m.upstream.lost(why)
	m.record(f, true)
	m.disconnect(f)
}

// watchCoordinator notices when the coordinator's ticks stop for no known reason.
func (m *Member) watchCoordinator() {
	m.mu.Lock()
	limit := m.timeout
	m.mu.Unlock()
	if limit <= 0 {
		return
	}
	const looks = 6 // further apart than the coordinator's ticks
	for missed := 0; missed < looks; {
		if !runclock.Sleep(m.alone, limit/looks) {
			return
		}
		heard := m.heard.Swap(false)
		excused := !heard && m.upstream.excused()
		m.coordinatorExcused.Store(excused)
		missed++
		if heard || excused {
			missed = 0
		}
	}
	m.lose(fmt.Sprintf("no heartbeat for %v", limit))
	if socket := socketOf(m.channel.conn); socket != nil {
		socket.Close() // a write that is blocked holds the connection's lock
	}
}

// Delayed reports whether some part of the job is known to be alive but unable to
// answer: a rank that is too busy, or a launcher that is stopped. Transports then
// extend their time limits.
func (m *Member) Delayed() bool { return m.someoneBusy.Load() || m.coordinatorExcused.Load() }
