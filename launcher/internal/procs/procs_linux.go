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

// A binder sets the affinity and the memory policy of the calling thread, which
// its next child inherits.
type binder struct {
	original *unix.CPUSet // set once the thread has been bound
}

// bind takes nil for a child that is not to be bound.
func (b *binder) bind(cpus []int, numa int) error {
	if b.original == nil {
		if cpus == nil {
			return nil
		}
		b.original = new(unix.CPUSet)
		if err := unix.SchedGetaffinity(0, b.original); err != nil {
			return os.NewSyscallError("sched_getaffinity", err)
		}
	}
	set, mode, nodes := *b.original, unix.MPOL_DEFAULT, unix.CPUSet{}
	if cpus != nil {
		set.Zero()
		for _, id := range cpus {
			set.Set(id)
		}
		if numa >= 0 { // preferred, so that a full node spills and kills nothing
			mode = unix.MPOL_PREFERRED
			nodes.Set(numa)
		}
	}
	_ = unix.SetMemPolicy(mode, &nodes) // containers forbid it, and memory then follows the CPU that touches it first
	return os.NewSyscallError("sched_setaffinity", unix.SchedSetaffinity(0, &set))
}
