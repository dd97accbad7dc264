package core

import (
	"runtime"
	"sync"
)

// A thread that has returned to the program keeps its share of GOMAXPROCS until the runtime's monitor
// takes that away, which may be tens of milliseconds later. So there is a share for each, and some
// more for the goroutines that work beside them.
const spareThreads = 4

var threads struct {
	sync.Mutex
	most int
}

// ExpectThreads says how many of the program's threads have made calls and are alive.
func ExpectThreads(n int) {
	threads.Lock()
	defer threads.Unlock()
	threads.most = max(threads.most, n)
	if wanted := threads.most + spareThreads; runtime.GOMAXPROCS(0) < wanted {
		runtime.GOMAXPROCS(wanted)
	}
}
