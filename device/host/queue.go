package host

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rankwire/rankwire/device"
)

type opcode uint8

const (
	opForeign  opcode = iota // has ranges and nothing to do
	opCopy                   // args are dst and src
	opUpload                 // args are dst and, if it is pinned, src
	opDownload               // args are src and, if it is pinned, dst
	opFill
	opLaunch
	opWait
	opStamp
)

// An op is one piece of work, apart from its arguments.
type op struct {
	code     opcode
	name     string
	kernel   *device.Kernel
	grid     device.Grid
	value    byte
	pageable []byte
	awaited  *queue
	until    uint64
	stamp    *atomic.Int64
}

// A slot holds a queued op. Slots are reused with their slices, so steady work
// allocates nothing.
type slot struct {
	op
	call   device.Call
	staged []byte
}

// stagedBytes is the largest pageable upload that is copied aside at once.
const stagedBytes = 64 << 10

// A queue runs the ops of one stream on a goroutine.
type queue struct {
	device   *Device
	finished atomic.Uint64 // how many ops have run
	busy     time.Time     // until when the slowed copy engine is occupied

	mu      sync.Mutex
	work    sync.Cond
	slots   []slot
	waiters []waiter
	stopped bool
}

type waiter struct {
	until uint64
	wake  chan struct{}
}

var wakeups = sync.Pool{New: func() any { return make(chan struct{}, 1) }}

func newQueue(d *Device) *queue {
	q := &queue{device: d}
	q.work.L = &q.mu
	go q.run()
	return q
}

func (q *queue) push(o op, args []device.Arg, memory [][]byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.slots = slices.Grow(q.slots, 1)[:len(q.slots)+1]
	s := &q.slots[len(q.slots)-1]
	s.op = o
	s.call = device.Call{Grid: o.grid, Args: append(s.call.Args[:0], args...), Memory: append(s.call.Memory[:0], memory...)}
	if o.code == opUpload && o.pageable != nil && len(o.pageable) <= stagedBytes {
		s.staged = append(s.staged[:0], o.pageable...)
		s.pageable = s.staged
	}
	q.work.Signal()
}

// stop ends the goroutine once it has run what is queued.
func (q *queue) stop() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopped = true
	q.work.Signal()
}

// await blocks until the given number of ops have run.
func (q *queue) await(ctx context.Context, until uint64) error {
	q.mu.Lock()
	if q.finished.Load() >= until {
		q.mu.Unlock()
		return nil
	}
	w := waiter{until, wakeups.Get().(chan struct{})}
	q.waiters = append(q.waiters, w)
	q.mu.Unlock()
	select {
	case <-w.wake:
		wakeups.Put(w.wake)
		return nil
	case <-ctx.Done():
		q.mu.Lock()
		defer q.mu.Unlock()
		q.waiters = slices.DeleteFunc(q.waiters, func(v waiter) bool { return v == w })
		return context.Cause(ctx)
	}
}

func (q *queue) run() {
	debug.SetPanicOnFault(true)
	var batch []slot
	for {
		q.mu.Lock()
		for len(q.slots) == 0 && !q.stopped {
			q.work.Wait()
		}
		batch, q.slots = q.slots, batch[:0]
		q.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		for i := range batch {
			q.execute(&batch[i])
			batch[i].op = op{}
			q.advance()
		}
	}
}

func (q *queue) advance() {
	q.mu.Lock()
	defer q.mu.Unlock()
	finished := q.finished.Add(1)
	q.waiters = slices.DeleteFunc(q.waiters, func(w waiter) bool {
		if w.until <= finished {
			w.wake <- struct{}{}
		}
		return w.until <= finished
	})
}

func (q *queue) execute(s *slot) {
	if s.code == opWait {
		_ = s.awaited.await(context.Background(), s.until) // only its context fails it
		return
	}
	if q.device.faulted() != nil {
		return
	}
	defer func() {
		if cause := recover(); cause != nil {
			err := fmt.Errorf("%w: %s: %v\n%s", device.ErrFault, s.name, cause, debug.Stack())
			q.device.fault.CompareAndSwap(nil, &err)
		}
	}()
	memory := s.call.Memory
	hostSide := s.pageable
	if len(memory) == 2 {
		hostSide = memory[1]
	}
	switch s.code {
	case opCopy:
		copy(memory[0], memory[1])
	case opUpload:
		q.throttle(len(hostSide))
		copy(memory[0], hostSide)
	case opDownload:
		q.throttle(len(hostSide))
		copy(hostSide, memory[0])
	case opFill:
		fill(memory[0], s.value)
	case opLaunch:
		s.kernel.Twin(&s.call)
	case opStamp:
		s.stamp.Store(int64(time.Since(epoch)))
	}
}

// throttle takes as long as n bytes need at the configured rate. Sleeps are
// coarse, so it lets a millisecond of debt or credit build up.
func (q *queue) throttle(n int) {
	rate := q.device.config.CopyBytesPerSecond
	if rate <= 0 {
		return
	}
	if idle := time.Now().Add(-time.Millisecond); q.busy.Before(idle) {
		q.busy = idle
	}
	q.busy = q.busy.Add(time.Duration(float64(n) / float64(rate) * float64(time.Second)))
	time.Sleep(time.Until(q.busy))
}
