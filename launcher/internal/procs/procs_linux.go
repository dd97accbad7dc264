package procs

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

func groupAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// armLifeline has the kernel kill a whole process group when this process ends,
// however it ends; Pdeathsig reaches only the group's leader. fd is the reading
// end of a pipe that the group has inherited and that is never written, so the
// only event that it can signal is the loss of its writer.
func armLifeline(fd uintptr, group int) {
	for _, setting := range [][2]int{{unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETOWN, -group}, {unix.F_SETFL, unix.O_ASYNC}} {
		if _, err := unix.FcntlInt(fd, setting[0], setting[1]); err != nil {
			return // the group has ended already
		}
	}
}

// groupMembers names the processes of a group that still run. Zombies do not
// count: in a container there may be nobody to reap them.
func groupMembers(group int) (names []string) {
	files, _ := filepath.Glob("/proc/[0-9]*/stat") // the pattern is valid
	for _, file := range files {
		data, _ := os.ReadFile(file) // empty once the process is gone
		stat := string(data)         // "PID (NAME) STATE PARENT GROUP ...", where NAME may hold anything
		open, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
		fields := strings.Fields(stat[end+1:])
		if open >= 0 && len(fields) > 2 && fields[0] != "Z" && fields[2] == strconv.Itoa(group) {
			names = append(names, stat[open+1:end])
		}
	}
	return names
}

// bindThread sets the affinity that the calling thread's next child inherits.
func bindThread(cpus []int) error {
	if cpus == nil {
		return nil
	}
	var set unix.CPUSet
	for _, id := range cpus {
		set.Set(id)
	}
	return os.NewSyscallError("sched_setaffinity", unix.SchedSetaffinity(0, &set))
}
