package wait

import (
	"sync"
	"sync/atomic"
)

// Lock is a mutex whose holder can see that others want it. A call that polls holds it
// for microseconds at a time, and lets go early for them.
type Lock struct {
	sync.Mutex
	contenders atomic.Int32
}

// Lock takes the lock. It is too long to be inlined, so the hottest path calls
// TryLock and Contend itself.
func (l *Lock) Lock() {
	if !l.TryLock() {
		l.Contend()
	}
}

// Contend takes a lock that TryLock could not.
func (l *Lock) Contend() {
	l.contenders.Add(1)
	l.Mutex.Lock()
	l.contenders.Add(-1)
}

// Wanted reports whether a goroutine waits for the lock.
func (l *Lock) Wanted() bool { return l.contenders.Load() > 0 }
