package files

import "github.com/rankwire/rankwire/mpi/internal/core"

// queue runs immediate calls in the background, one at a time and in order.
type queue struct {
	mu   core.Mutex
	last chan struct{} // closed when the latest has ended
}

func (q *queue) start(name label, steps func() error) core.Work {
	done := make(chan struct{})
	q.mu.Lock()
	before := q.last
	q.last = done
	q.mu.Unlock()
	return core.Go(name, func() error {
		defer close(done)
		if before != nil {
			<-before
		}
		return steps()
	})
}

// drain waits for all that have been started.
func (q *queue) drain() {
	q.mu.Lock()
	last := q.last
	q.mu.Unlock()
	if last != nil {
		<-last
	}
}
