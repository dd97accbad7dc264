package main

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// The first process of a container inherits every orphan, and must reap them. The
// kernel gives them to its first thread, while a child that it starts belongs to the
// thread that started it. So the first thread is kept for reaping alone, and takes
// no exit status that other code is waiting for.

func init() {
	if os.Getpid() == 1 {
		runtime.LockOSThread() // during init, this keeps main on the first thread
	}
}

// reapingOrphans calls run, which must exit the process.
func reapingOrphans(run func()) {
	if os.Getpid() != 1 {
		run()
		return
	}
	changed := make(chan os.Signal, 1)
	signal.Notify(changed, syscall.SIGCHLD)
	go run()
	for {
		if pid, _ := unix.Wait4(-1, nil, unix.WNOHANG|unix.WNOTHREAD, nil); pid <= 0 {
			<-changed
		}
	}
}
