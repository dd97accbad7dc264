package main

import (
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// memoryRoom returns how much memory this process can take, if that many ranks
// share the host alike, or 0 if it cannot tell.
func memoryRoom(localRanks int) int64 {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0
	}
	info, err1 := proc.Meminfo()
	self, err2 := proc.Self()
	if err1 != nil || err2 != nil || info.MemAvailableBytes == nil || info.SwapFreeBytes == nil {
		return 0
	}
	room := min(*info.MemAvailableBytes+*info.SwapFreeBytes, cgroupLimit(self)) / uint64(max(1, localRanks))
	limits, err1 := self.Limits()
	status, err2 := self.NewStatus()
	if err1 == nil && err2 == nil {
		room = min(room, limits.DataSize-min(limits.DataSize, status.VmData), limits.AddressSpace-min(limits.AddressSpace, status.VmSize))
	}
	return int64(room)
}

// cgroupLimit returns the lowest memory limit of the process's control group and
// those above it. Containers and Slurm set theirs so.
func cgroupLimit(self procfs.Proc) uint64 {
	limit := uint64(math.MaxInt64)
	groups, _ := self.Cgroups() // without them there is no limit to find
	for _, g := range groups {
		root, file := "/sys/fs/cgroup", "memory.max"
		if slices.Contains(g.Controllers, "memory") {
			root, file = "/sys/fs/cgroup/memory", "memory.limit_in_bytes"
		} else if g.HierarchyID != 0 {
			continue
		}
		for folder := path.Join(root, g.Path); strings.HasPrefix(folder, root); folder = path.Dir(folder) {
			text, _ := os.ReadFile(path.Join(folder, file))
			if n, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 63); err == nil {
				limit = min(limit, n)
			}
		}
	}
	return limit
}
