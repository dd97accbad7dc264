package machine

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// cgroups returns the directories of the process's cgroup for a controller and
// of its ancestors, innermost first. A container may show only the outer ones.
func cgroups(root fs.FS, controller string) (dirs []string, unified bool) {
	var mount, leaf string
	for line := range strings.Lines(read(root, "proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 {
			continue
		}
		if slices.Contains(strings.Split(fields[1], ","), controller) {
			mount, leaf, unified = "sys/fs/cgroup/"+controller, fields[2], false
			break
		}
		if fields[1] == "" {
			mount, leaf, unified = "sys/fs/cgroup", fields[2], true
		}
	}
	if mount == "" {
		return nil, false
	}
	for leaf = path.Clean("/" + leaf); leaf != "/"; leaf = path.Dir(leaf) {
		dirs = append(dirs, mount+leaf)
	}
	return append(dirs, mount), unified
}

func read(root fs.FS, name string) string {
	data, _ := fs.ReadFile(root, name) // an absent file sets no limit
	return strings.TrimSpace(string(data))
}

// quota returns the tightest CPU quota over the process, in cores, and the
// cgroup that sets it.
func quota(root fs.FS) (cores float64, group string) {
	dirs, unified := cgroups(root, "cpu")
	for _, dir := range dirs {
		var limit, period string
		if unified {
			limit, period, _ = strings.Cut(read(root, dir+"/cpu.max"), " ")
		} else if given := read(root, dir+"/cpu.cfs_quota_us"); given != "-1" {
			limit, period = given, read(root, dir+"/cpu.cfs_period_us")
		}
		l, _ := strconv.ParseFloat(limit, 64) // "max" is no limit
		p, _ := strconv.ParseFloat(period, 64)
		if l > 0 && p > 0 && (cores == 0 || l/p < cores) {
			cores, group = l/p, dir
		}
	}
	return cores, group
}

// OOMKills returns how many processes the kernel has killed for lack of memory
// in the caller's cgroup. root is the file system's root.
func OOMKills(root fs.FS) int {
	dirs, unified := cgroups(root, "memory")
	file := "/memory.oom_control"
	if unified {
		file = "/memory.events"
	}
	for _, dir := range dirs {
		for line := range strings.Lines(read(root, dir+file)) {
			if count, found := strings.CutPrefix(line, "oom_kill "); found {
				n, _ := strconv.Atoi(strings.TrimSpace(count))
				return n
			}
		}
	}
	return 0
}
