package procs

import (
	"os"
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
