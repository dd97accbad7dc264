package engine

import (
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// yieldCore lets another process run, without telling Go's scheduler.
func yieldCore() { _, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) }

// move sends this thread to one of the cores that choose leaves in the set, if it
// is on none of them. It leaves the thread as free to move as it was.
func move(choose func(cores unix.CPUSet, current int) unix.CPUSet) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed unix.CPUSet
	var core uint32
	_, _, errno := unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&core)), 0, 0)
	if errno != 0 || unix.SchedGetaffinity(0, &allowed) != nil {
		return
	}
	if chosen := choose(allowed, int(core)); chosen.Count() > 0 && !chosen.IsSet(int(core)) && unix.SchedSetaffinity(0, &chosen) == nil {
		_ = unix.SchedSetaffinity(0, &allowed) // it was valid a moment ago
	}
}

// leaveCore moves this thread to any other core.
func leaveCore() {
	move(func(cores unix.CPUSet, current int) unix.CPUSet {
		cores.Clear(current)
		return cores
	})
}

// takeSeat moves this thread to where dealing some ranks over the cores puts one of
// them, if they are more than the cores.
func takeSeat(seat, ranks int) {
	move(func(cores unix.CPUSet, _ int) unix.CPUSet {
		count := cores.Count()
		for core, i := 0, 0; ranks > count && i < count; core++ {
			if cores.IsSet(core) {
				if i++; i-1 != seat%count {
					cores.Clear(core)
				}
			}
		}
		return cores
	})
}
