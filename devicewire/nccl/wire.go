package nccl

import (
	"cmp"
	"context"
	"errors"
	"hash/fnv"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire"
)

const orderTag = 1

// A wire turns transfers and collectives into launches on a communicator.
type wire struct {
	*communicator
	concurrent bool
	gpu        *gpu
	ticket     ticket
	times      [2]uint64    // this rank's proposal, and the peer's
	launched   device.Event // follows this wire's latest launch; see gpu.follow

	// The work being queued: messages, or else op. It is kept here, and the
	// methods are bound once, so that a call allocates nothing.
	ctx          context.Context
	sends, recvs []devicewire.Message
	op           devicewire.Operation
	ranges       []device.Arg
	stream       uintptr
	launchFunc   func(stream uintptr) error
	enqueueFunc  func() error
}

var (
	_ devicewire.Native    = (*wire)(nil)
	_ devicewire.Capturer  = (*wire)(nil)
	_ devicewire.Exclusive = (*wire)(nil)
)

func newWire(c *communicator, site devicewire.Site, id uniqueID) *wire {
	hash := fnv.New64a()
	hash.Write(id.bytes[:])
	w := &wire{
		communicator: c, concurrent: site.Concurrent, gpu: gpuOf(site.Device.Info().UUID),
		ticket: ticket{tie: hash.Sum64(), turn: make(chan struct{}, 1)},
	}
	w.launchFunc, w.enqueueFunc = w.launch, w.enqueue
	return w
}

func (w *wire) open(ctx context.Context) (err error) {
	w.launched, err = w.device.NewEvent(device.Plain)
	if err != nil {
		return err
	}
	others, err := w.gpu.join(w)
	if err != nil {
		return err
	}
	if len(others) == 1 && !w.concurrent {
		// That wire has not marked its launches so far. Its device's errors are its own.
		_ = others[0].device.Sync()
	}
	if w.concurrent && w.link.Size() == 2 {
		return w.connect(ctx)
	}
	return nil
}

// connect has the two ranks of a pair swap a byte. NCCL connects peers on first
// use, and a pair that cannot connect should move on to another wire.
func (w *wire) connect(ctx context.Context) (err error) {
	s, err := w.device.NewStream()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	b, err := w.device.Alloc(2)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.device.Free(b)) }()
	peer := 1 - w.link.Rank()
	err = w.Transfer(ctx, s, []devicewire.Message{{Peer: peer, Buffer: b.Slice(0, 1)}}, []devicewire.Message{{Peer: peer, Buffer: b.Slice(1, 1)}})
	if err == nil {
		err = cmp.Or(s.Sync(ctx), w.Err())
	}
	if err != nil {
		w.stop(err)
	}
	return err
}

// stop returns once the communicator has been aborted.
func (w *wire) stop(cause error) {
	w.link.Revoke(cause)
	<-w.watched
}

// Close implements [devicewire.Wire].
func (w *wire) Close(ctx context.Context) error {
	err := w.close(ctx)
	if w.launched == nil {
		return err
	}
	w.gpu.leave(w)
	return errors.Join(err, w.launched.Close())
}

// Transfer implements [devicewire.Wire].
func (w *wire) Transfer(ctx context.Context, s device.Stream, sends, recvs []devicewire.Message) error {
	if !w.concurrent {
		return w.transfer(ctx, s, sends, recvs)
	}
	// Only the two ends of a message know of it, so each peer's messages are a
	// launch with a place of its own. Ascending order makes no cycle of waits.
	for len(sends)+len(recvs) > 0 {
		peer, to, from := devicewire.NextPeer(&sends, &recvs)
		if err := w.inTurn(ctx, peer, func() error { return w.transfer(ctx, s, to, from) }); err != nil {
			return err
		}
	}
	return nil
}

func (w *wire) transfer(ctx context.Context, s device.Stream, sends, recvs []devicewire.Message) error {
	w.sends, w.recvs, w.ranges = sends, recvs, w.ranges[:0]
	for _, m := range sends {
		w.ranges = append(w.ranges, device.In(m.Buffer))
	}
	for _, m := range recvs {
		w.ranges = append(w.ranges, device.Out(m.Buffer))
	}
	return w.queue(ctx, s, "NCCL transfer")
}

// Collective implements [devicewire.Native].
func (w *wire) Collective(ctx context.Context, s device.Stream, op devicewire.Operation) error {
	w.sends, w.recvs, w.op = nil, nil, op
	w.ranges = append(w.ranges[:0], device.In(op.Src))
	if op.Kind != devicewire.KindBcast || op.Root != w.link.Rank() {
		w.ranges = append(w.ranges, device.Out(op.Dst))
	}
	queue := func() error { return w.queue(ctx, s, "NCCL collective") }
	if w.concurrent {
		return w.inTurn(ctx, allRanks, queue)
	}
	return queue()
}

// allRanks stands for the peers of a collective.
const allRanks = -1

// inTurn agrees with the peer on a place among the GPU's launches, and calls
// launch when that has come. See order.go.
func (w *wire) inTurn(ctx context.Context, peer int, launch func() error) error {
	// A first round shows that the peer is here, so that a proposal is soon agreed.
	if _, err := w.largest(ctx, peer, 0); err != nil {
		return err
	}
	queue := &w.gpu.queue
	proposal := queue.propose(&w.ticket)
	defer queue.remove(&w.ticket)
	time, err := w.largest(ctx, peer, proposal)
	if err != nil {
		return err
	}
	queue.agree(&w.ticket, time)
	select {
	case <-w.ticket.turn:
		return launch()
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-w.link.Done():
		return w.link.Err()
	}
}

// largest returns the largest of the values that this rank and the peer give.
func (w *wire) largest(ctx context.Context, peer int, value uint64) (uint64, error) {
	w.times[0] = value
	own, theirs := w.times[:1], w.times[1:]
	var err error
	if peer == allRanks {
		err = collective.Allreduce(ctx, w.link, theirs, own, collective.Max)
	} else {
		_, err = collective.Sendrecv(ctx, w.link, theirs, peer, orderTag, own, peer, orderTag)
	}
	return max(value, theirs[0]), err
}

// queue launches the wire's messages or op on s.
func (w *wire) queue(ctx context.Context, s device.Stream, name string) error {
	w.ctx = ctx
	if s.Capturing() {
		// Nothing runs yet, so there is no order to keep. Nor can an error wait for the
		// abort, which waits for the capture's graph to go.
		return s.Foreign(name, w.ranges, w.launchFunc)
	}
	return w.afterLastLaunch(s, func() error {
		err := s.Foreign(name, w.ranges, w.launchFunc)
		if err != nil {
			w.stop(err) // a launch in progress could otherwise reach the stream later
		}
		return err
	})
}

// afterLastLaunch makes a launch on s wait, on the device, for the GPU's last one.
func (w *wire) afterLastLaunch(s device.Stream, launch func() error) error {
	mark, err := w.gpu.follow(w, s)
	if err != nil {
		return err
	}
	if err := launch(); err != nil || !mark {
		return err
	}
	return w.gpu.mark(w, s)
}

// launch runs on a locked thread, where NCCL keeps the state of a group.
func (w *wire) launch(stream uintptr) error {
	w.stream = stream
	if err := w.issue(w.enqueueFunc); err != nil {
		return err
	}
	return w.complete(w.ctx)
}
