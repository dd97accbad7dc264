package machine

import (
	"context"
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func identity() (kernel, network, processes string) {
	if id, err := os.ReadFile("/proc/sys/kernel/random/boot_id"); err == nil {
		kernel = strings.TrimSpace(string(id))
	}
	network, err := os.Readlink("/proc/self/ns/net")
	if kernel == "" || err != nil { // no /proc
		kernel, _ = os.Hostname()
	}
	processes, _ = os.Readlink("/proc/self/ns/pid")
	return kernel, network, processes
}

// AwaitExit returns true when a process, which need not be a child, has ended.
// It returns false if ctx ends first or the kernel cannot tell.
func AwaitExit(ctx context.Context, pid int) bool {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if err != nil {
		return errors.Is(err, unix.ESRCH)
	}
	file := os.NewFile(uintptr(fd), "pidfd")
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	raw, err := file.SyscallConn()
	return err == nil && raw.Read(func(fd uintptr) bool {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return err == nil && ready > 0
	}) == nil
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
