// Package threads lets goroutines that mostly sleep run at once when they are woken, in a
// process whose cores are all computing. It changes the whole process, so only the code that
// owns the process may use it.
package threads

import "runtime"

// spare is what Reserve adds to GOMAXPROCS: one for the woken goroutine, and one because a
// goroutine that sleeps in a system call may keep its own for 10 ms.
const spare = 2

// Reserve makes room for such goroutines, until release is called. Without it they wait for
// Go to preempt a computing goroutine, and then for the kernel to preempt a computing thread.
//
// Crowded says that ranks outnumber cores. Time slices then stay as they are: a yield costs a
// thread one slice of its place in the queue, so ranks with short ones would get many turns in vain.
func Reserve(crowded bool) (release func()) {
	raised := runtime.GOMAXPROCS(0) + spare
	runtime.GOMAXPROCS(raised)
	if !crowded {
		setSlices(shortSlice)
	}
	return func() {
		if !crowded {
			setSlices(defaultSlice)
		}
		if runtime.GOMAXPROCS(0) == raised { // or else the program has chosen since
			runtime.GOMAXPROCS(raised - spare)
		}
	}
}

// Time slices, in nanoseconds. The short one is the least that Linux allows.
const (
	defaultSlice = 0
	shortSlice   = 100_000
)
