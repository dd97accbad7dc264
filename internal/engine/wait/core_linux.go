package wait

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
	chosen := choose(allowed, int(core))
	if chosen.Count() == 0 || chosen.IsSet(int(core)) {
		return
	}
	if err := unix.SchedSetaffinity(0, &chosen); err == nil {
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

// moveToCore deals a host's ranks over its cores, if they outnumber them, and moves
// this thread to the core of the rank with some index.
func moveToCore(index, ranks int) {
	move(func(allowed unix.CPUSet, _ int) (chosen unix.CPUSet) {
		count := allowed.Count()
		if ranks <= count {
			return allowed
		}
		for core, skip := 0, index%count; chosen.Count() == 0; core++ {
			if allowed.IsSet(core) && skip == 0 {
				chosen.Set(core)
			} else if allowed.IsSet(core) {
				skip--
			}
		}
		return chosen
	})
}
