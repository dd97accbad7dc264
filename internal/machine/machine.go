// Package machine finds out what a process may use of its host: cores, after
// affinity and cgroup quotas, and GPUs.
package machine

import (
	"math"
	"os"
	"runtime"
)

// Machine says where a process runs and how much processor time it may use.
type Machine struct {
	Kernel    string  `msgpack:"kernel"`    // equal for processes under one running kernel
	Network   string  `msgpack:"network"`   // on one kernel, equal for processes that share a loopback interface
	Processes string  `msgpack:"processes"` // on one kernel, equal for processes that see each other's ids; may be empty
	CPUs      []int   `msgpack:"cpus"`      // its affinity
	Quota     float64 `msgpack:"quota"`     // in cores; zero when there is none
	Group     string  `msgpack:"group"`     // on one kernel, equal for processes that share the quota
}

// Probe describes the calling process.
func Probe() Machine {
	m := Machine{CPUs: affinity()}
	m.Kernel, m.Network, m.Processes = identity()
	m.Quota, m.Group = quota(os.DirFS("/"))
	if m.Quota > 0 {
		host, _ := os.Hostname() // containers see different cgroups under one path
		m.Group = host + ":" + m.Group
	}
	return m
}

// Cores returns how many cores the process can keep busy, at least 1.
func (m Machine) Cores() int {
	if m.Quota > 0 {
		return max(1, min(len(m.CPUs), int(m.Quota)))
	}
	return max(1, len(m.CPUs))
}

// SharesLoopback reports whether both processes reach each other on 127.0.0.1.
func (m Machine) SharesLoopback(other Machine) bool {
	return m.Kernel == other.Kernel && m.Network == other.Network
}

// Share divides processor time among processes. It returns the whole cores that
// each can count on, at least 1, and whether any gets less than one.
func Share(processes []Machine) (cores []int, crowded bool) {
	type cpu struct {
		kernel string
		id     int
	}
	type group struct{ kernel, name string }
	onCPU, inGroup := map[cpu]int{}, map[group]int{}
	for _, m := range processes {
		for _, id := range m.CPUs {
			onCPU[cpu{m.Kernel, id}]++
		}
		inGroup[group{m.Kernel, m.Group}]++
	}
	for _, m := range processes {
		share := 0.0
		for _, id := range m.CPUs {
			share += 1 / float64(onCPU[cpu{m.Kernel, id}])
		}
		if m.Quota > 0 {
			share = min(share, m.Quota/float64(inGroup[group{m.Kernel, m.Group}]))
		}
		whole := int(math.Floor(share + 1e-6))
		cores, crowded = append(cores, max(1, whole)), crowded || whole == 0
	}
	return cores, crowded
}

func allCPUs() []int {
	cpus := make([]int, runtime.NumCPU())
	for i := range cpus {
		cpus[i] = i
	}
	return cpus
}
