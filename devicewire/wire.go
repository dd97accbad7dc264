// Package devicewire moves device memory between ranks, and runs collectives
// on it, in stream order.
//
// [Open] makes a [Group]. Its ranks choose one [Wire] together from a list of
// drivers, and [Group.Choice] says which and why. Package wires has the usual
// list: CUDA IPC for ranks that share a GPU, NCCL between different GPUs, and
// [Staged], which goes through host memory, for every other case.
//
// [Group.Transfer] moves buffers. [Allreduce], [Reduce], [ReduceScatter],
// [Bcast], [Gather], [Scatter], [Allgather], [Allgatherv], [Alltoall],
// [Alltoallv], [Send] and [Recv] work on every wire. All of these follow the same rules:
//
//   - A call takes effect on its stream, after the work queued before it and
//     before the work queued after it. Its buffers are the stream's until then.
//   - Ranks first compare their arguments on the host, so a call blocks until
//     its peers have made theirs. A disagreement is an error on each of them.
//     [Group.Prepare] compares collectives once, to start them without waiting.
//   - Wait for results with [Group.Sync] or [Group.Wait]. Unlike the stream's
//     own Sync, they report a transfer that failed after it was queued.
//   - A failure of the wire, the death of a rank or the end of a context fails
//     the group on all ranks, with a [FailedError]. Streams then drain, received
//     bytes are arbitrary, and [Group.Close] is all that is left to do.
//   - One goroutine at a time may start operations on a group. Groups that
//     share a device and run side by side need [Config.Concurrent].
package devicewire

import (
	"context"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
)

// A Wire is one rank's end of a way to move device memory. Applications use it
// through a [Group], which checks the arguments and revokes the site's Link
// after any error. A wire's waits must end once Link has failed.
type Wire interface {
	// Transfer moves the messages in the order of stream s. They are sorted by
	// peer, and none is empty or for this rank. Every peer is making a call
	// whose messages match these in order and size.
	Transfer(ctx context.Context, s device.Stream, sends, recvs []Message) error
	// Err returns a failure of work that was queued earlier, or nil. Any
	// goroutine may call it. If a stream has finished a transfer that left wrong
	// bytes, then Err or Link.Err must already say so.
	Err() error
	// Close is collective among the live ranks, even after a failure. The
	// wire's work on streams has finished. Once ctx has ended it releases what
	// it can without its peers.
	Close(ctx context.Context) error
}

// A Registrar is a [Wire] that moves registered memory faster. Both methods
// are collective, and get an empty buffer from a rank that has nothing to add
// or remove.
type Registrar interface {
	Register(ctx context.Context, b device.Buffer) error
	Deregister(ctx context.Context, b device.Buffer) error
}

// A Native is a [Wire] with collectives of its own.
type Native interface {
	// Supports reports whether the wire has a form of op. Ranks that agree on
	// op get the same answer.
	Supports(op Operation) bool
	// Collective queues a supported, non-empty operation that all ranks agree on.
	Collective(ctx context.Context, s device.Stream, op Operation) error
}

// A Capturer is a [Wire] whose calls may be recorded in a graph, because they
// only queue work on their stream.
type Capturer interface {
	// CanCapture gives the same answer on all ranks, for as long as the wire is open.
	CanCapture() bool
	// Capture is s.Capture for a body that uses the wire. The wire may close the
	// graph when it fails.
	Capture(s device.Stream, body func() error) (device.Graph, error)
	// Replay queues a graph that Capture returned.
	Replay(ctx context.Context, s device.Stream, g device.Graph) error
}

// An Exclusive is a [Wire] that cannot always be used while other wires on its
// device are. Every call of the group lies between Acquire and Release.
type Exclusive interface {
	// Acquire does not wait. It fails if a wire that conflicts is in use.
	Acquire() error
	Release()
}

// A Driver opens one kind of wire.
type Driver interface {
	Name() string
	// Probe is this rank's vote: an offer, or an error that gives the reason
	// for a no. It does not communicate.
	Probe(site Site) (Offer, error)
	// Open is collective over site.Link, and is called only after every rank
	// has voted yes. It should return when ctx ends or Link fails.
	Open(ctx context.Context, site Site) (Wire, error)
}

// An Offer is a yes for a wire.
type Offer struct {
	Reason  string `msgpack:"reason"`  // why the wire suits the group
	Version string `msgpack:"version"` // ranks whose versions differ cannot use it
}

// A Site is where a wire is opened.
type Site struct {
	// Link is the wire's communicator. Tag 0 is the group's.
	Link       *collective.Comm
	Device     device.Device
	Members    []Member      // by rank
	Timeout    time.Duration // see Config.Timeout
	Concurrent bool          // see Config.Concurrent
}
