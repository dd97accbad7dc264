package device

import (
	"context"
	"time"
)

// A Stream is a queue of work that runs in order. It is safe for concurrent
// use. Queuing calls return before the work runs; when one fails, it has
// queued nothing. Work on zero bytes does nothing.
type Stream interface {
	// Copy copies between buffers of equal length that do not overlap.
	Copy(dst, src Buffer) error
	// Upload copies src to dst, of equal length. A pinned src belongs to the
	// stream until the copy has run. Any other src is the caller's again on
	// return, and the call may wait for earlier work on the stream.
	Upload(dst Buffer, src []byte) error
	// Download copies src to dst, of equal length. A pinned dst belongs to the
	// stream until the copy has run. For any other dst the call waits.
	Download(dst []byte, src Buffer) error
	// Fill sets every byte of dst.
	Fill(dst Buffer, value byte) error
	// Launch runs a kernel. It does not keep args, so a caller that reuses one
	// slice allocates nothing. A grid of no blocks does nothing.
	Launch(k *Kernel, grid Grid, args ...Arg) error
	// Foreign queues another library's work. It calls enqueue at once, as
	// [Device.Do] does, with the CUstream (0 on the host device), and returns
	// its error. Ranges lists the memory that the work reads and writes.
	Foreign(name string, ranges []Arg, enqueue func(stream uintptr) error) error

	// Record makes e stand for the work queued on this stream so far.
	Record(e Event) error
	// Wait holds later work back until the work that e stands for now is done.
	// It does not block the caller.
	Wait(e Event) error
	// Sync blocks until the work queued so far is done. If ctx ends first, the
	// work goes on and still owns its memory.
	Sync(ctx context.Context) error

	// Capture records the work that body queues on this stream, and runs none
	// of it. Another stream joins the capture by waiting for an event recorded
	// within it, and this stream must wait for that stream's work before body
	// returns. Within a capture, Sync, copies with pageable memory and waits
	// for events recorded outside it are ErrInvalid. An event recorded within
	// it must be recorded again before it is used outside.
	Capture(body func() error) (Graph, error)
	// Capturing reports whether work queued now would be recorded.
	Capturing() bool
	// Replay queues a recorded graph, at the addresses that it was recorded with.
	Replay(g Graph) error

	// Close releases the stream. Queued work still runs.
	Close() error
}

// EventKind says what an event can do besides ordering work.
type EventKind uint8

// The kinds of event.
const (
	Plain  EventKind = iota
	Timed            // supports Since
	Shared           // can be exported
)

// An Event stands for the work that preceded its latest [Stream.Record]. One
// that was never recorded is done.
type Event interface {
	// Done reports, without blocking, whether the work has finished.
	Done() (bool, error)
	// Sync blocks until the work has finished or ctx ends.
	Sync(ctx context.Context) error
	// Since returns the device time from start to this event. Both must be
	// Timed, recorded and done.
	Since(start Event) (time.Duration, error)
	// Close releases the event. Waits that are already queued still hold.
	Close() error
}

// A Graph is work recorded by [Stream.Capture]. The memory that it uses must
// stay where it is for as long as it is replayed.
type Graph interface {
	Close() error
}
