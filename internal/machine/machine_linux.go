package machine

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func identity() (kernel, network string) {
	if id, err := os.ReadFile("/proc/sys/kernel/random/boot_id"); err == nil {
		kernel = strings.TrimSpace(string(id))
	}
	network, err := os.Readlink("/proc/self/ns/net")
	if kernel == "" || err != nil { // no /proc
		kernel, _ = os.Hostname()
	}
	return kernel, network
}

func affinity() []int {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil { // more CPUs than the set holds
		return allCPUs()
	}
	cpus := make([]int, 0, set.Count())
	for id := 0; len(cpus) < cap(cpus); id++ {
		if set.IsSet(id) {
			cpus = append(cpus, id)
		}
	}
	return cpus
}
