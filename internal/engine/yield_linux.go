package engine

import "syscall"

// yieldCore lets another process run, without telling Go's scheduler.
func yieldCore() { _, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) }
