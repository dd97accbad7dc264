package rendezvous

import (
	"slices"
	"time"

	"github.com/rankwire/rankwire/internal/activity"
	"github.com/rankwire/rankwire/internal/machine"
)

// A process is a rank as the others on its machine can see it.
type process struct {
	Space int `msgpack:"space"` // equal for ranks that see each other's process ids
	PID   int `msgpack:"pid"`
}

func processes(ranks []rankState) (all []process) {
	spaces := map[[2]string]int{}
	for rank := range ranks {
		r := &ranks[rank]
		key := [2]string{r.Machine.Kernel, r.Machine.Processes}
		if _, seen := spaces[key]; !seen || key[1] == "" {
			spaces[key] = rank
		}
		all = append(all, process{Space: spaces[key], PID: r.PID})
	}
	return all
}

// watchNeighbours stands in for a launcher's view of the processes, since shared
// memory shows no death and heartbeats are slow. The ranks of a machine form a
// ring, in which each waits for the end of the next that is alive.
func (m *Member) watchNeighbours() {
	all, self := m.roster.Processes, m.Rank()
	for rank := (self + 1) % len(all); rank != self; rank = (rank + 1) % len(all) {
		if all[rank].Space != all[self].Space || all[rank].PID == all[self].PID {
			continue
		}
		if !machine.AwaitExit(m.over, all[rank].PID) {
			return
		}
		f := Failure{Rank: rank, Host: m.roster.Hosts[rank], Kind: Exited, Code: 1, Cause: "its process ended before " + activity.CloseName(m.cfg.Identity.MPI)}
		if rank != 0 {
			_, _ = m.call(m.over, m.over, &message{Ended: &f}) // fails only once the job is over
			continue
		}
		select {
		case <-m.over.Done():
		case <-time.After(500 * time.Millisecond): // for its last words to arrive
			m.mu.Lock()
			last := &state{Timeout: m.timeout, Failures: append(slices.Clone(m.failures), f), Over: true}
			m.mu.Unlock()
			_ = m.channel.send(toAll, &message{State: last}) // always fits; whoever misses it waits for the heartbeats
		}
		return
	}
}
