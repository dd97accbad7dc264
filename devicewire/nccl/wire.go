package nccl

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire"
)

// A wire turns transfers and collectives into calls on a communicator.
type wire struct {
	*communicator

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

func newWire(c *communicator) *wire {
	w := &wire{communicator: c}
	w.launchFunc, w.enqueueFunc = w.launch, w.enqueue
	return w
}

// connect has the two ranks of a pair swap a byte. NCCL connects peers on first
// use, with driver calls that can wait for every kernel on the GPU. Pairs run side
// by side, so later those could be another pair's kernels, which wait for a peer
// that is itself connecting.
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

// Transfer implements [devicewire.Wire].
func (w *wire) Transfer(ctx context.Context, s device.Stream, sends, recvs []devicewire.Message) error {
	w.ctx, w.sends, w.recvs, w.ranges = ctx, sends, recvs, w.ranges[:0]
	for _, m := range sends {
		w.ranges = append(w.ranges, device.In(m.Buffer))
	}
	for _, m := range recvs {
		w.ranges = append(w.ranges, device.Out(m.Buffer))
	}
	return s.Foreign("NCCL transfer", w.ranges, w.launchFunc)
}

// Supports implements [devicewire.Native].
func (w *wire) Supports(op devicewire.Operation) bool {
	if op.Kind.Reduces() {
		return slices.Contains(dataTypes, op.Type) && slices.Contains(redOps, op.Op)
	}
	return op.Kind != devicewire.KindAlltoall || w.issuer.address[alltoAll] != 0
}

// Collective implements [devicewire.Native].
func (w *wire) Collective(ctx context.Context, s device.Stream, op devicewire.Operation) error {
	w.ctx, w.sends, w.recvs, w.op = ctx, nil, nil, op
	w.ranges = append(w.ranges[:0], device.In(op.Src))
	if op.Kind != devicewire.KindBcast || op.Root != w.link.Rank() {
		w.ranges = append(w.ranges, device.Out(op.Dst))
	}
	return s.Foreign("NCCL collective", w.ranges, w.launchFunc)
}

// launch runs on a locked thread, where NCCL keeps the state of a group.
func (w *wire) launch(stream uintptr) error {
	w.stream = stream
	err := w.issue(w.enqueueFunc)
	if err == nil {
		err = w.complete(w.ctx)
	}
	if err != nil {
		w.stop(err) // a launch in progress could otherwise reach the stream later
	}
	return err
}

func (w *wire) enqueue() error {
	if len(w.sends)+len(w.recvs) == 0 {
		return w.collect()
	}
	if err := w.issuer.invoke(groupStart); err != nil {
		return err
	}
	err := w.post(send, w.sends)
	if err == nil {
		err = w.post(recv, w.recvs)
	}
	return cmp.Or(err, w.issuer.invoke(groupEnd)) // the thread must leave the group in any case
}

func (w *wire) post(f function, messages []devicewire.Message) error {
	for _, m := range messages {
		if err := w.issuer.invoke(f, uintptr(m.Buffer.Ptr), uintptr(m.Buffer.Len), byteType, uintptr(m.Peer), w.native.handle, w.stream); err != nil {
			return err
		}
	}
	return nil
}

func (w *wire) collect() error {
	op, c, comm, stream := w.op, &w.issuer, w.native.handle, w.stream
	src, dst, root := uintptr(op.Src.Ptr), uintptr(op.Dst.Ptr), uintptr(op.Root)
	switch op.Kind {
	case devicewire.KindBcast:
		return c.invoke(broadcast, src, dst, uintptr(op.Src.Len), byteType, root, comm, stream)
	case devicewire.KindAllgather:
		return c.invoke(allGather, src, dst, uintptr(op.Src.Len), byteType, comm, stream)
	case devicewire.KindAlltoall:
		return c.invoke(alltoAll, src, dst, uintptr(op.Src.Len/w.link.Size()), byteType, comm, stream)
	}
	dataType, redOp := uintptr(slices.Index(dataTypes, op.Type)), uintptr(slices.Index(redOps, op.Op))
	count := uintptr(op.Src.Len / op.Type.Size())
	switch op.Kind {
	case devicewire.KindReduce:
		return c.invoke(reduceToRoot, src, dst, count, dataType, redOp, root, comm, stream)
	case devicewire.KindReduceScatter:
		return c.invoke(reduceScatter, src, dst, count/uintptr(w.link.Size()), dataType, redOp, comm, stream)
	}
	return c.invoke(allReduce, src, dst, count, dataType, redOp, comm, stream)
}
