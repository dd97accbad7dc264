package threads

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// setSlices sets the time slice of every ordinary thread; new ones inherit it. A woken thread
// gets a core once the one running there has used its slice, and any thread may be either,
// because goroutines move. Each keeps its share of the processor.
//
// Linux before 6.12 ignores the slice. That and any failure only delay woken threads.
func setSlices(nanoseconds uint64) {
	tasks, _ := os.ReadDir("/proc/self/task")
	for _, task := range tasks {
		id, _ := strconv.Atoi(task.Name())
		if attr, err := unix.SchedGetAttr(id, 0); err == nil && attr.Policy == unix.SCHED_NORMAL {
			attr.Runtime = nanoseconds
			_ = unix.SchedSetAttr(id, attr, 0)
		}
	}
}
