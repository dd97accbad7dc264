package nccl

import (
	"runtime"

	"github.com/rankwire/rankwire/device"
)

// threadlessVersion is the first NCCL that keeps nothing of a call in its thread.
// Earlier ones keep a non-blocking launch there until the communicator's next
// call, and a launch of another communicator on that thread would overwrite it.
const threadlessVersion = 22700

// A thread makes all the launches of one communicator, and no others.
type thread struct {
	calls   chan func() error
	results chan error
}

func startThread(d device.Device) *thread {
	t := &thread{make(chan func() error), make(chan error)}
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine
		for f := range t.calls {
			t.results <- d.Do(f)
		}
	}()
	return t
}

// do calls f on the thread, or on the caller's if t is nil.
func (t *thread) do(f func() error) error {
	if t == nil {
		return f()
	}
	t.calls <- f
	return <-t.results
}

func (t *thread) stop() {
	if t != nil {
		close(t.calls)
	}
}
