package nccl

import (
	"cmp"
	"slices"

	"github.com/rankwire/rankwire/devicewire"
)

// Supports implements [devicewire.Native].
func (w *wire) Supports(op devicewire.Operation) bool {
	if op.Kind.Reduces() {
		return slices.Contains(dataTypes, op.Type) && (op.Average || slices.Contains(redOps, op.Op))
	}
	return op.Kind != devicewire.KindAlltoall || w.issuer.address[alltoAll] != 0
}

// enqueue makes NCCL's calls for the wire's messages, or else for its op.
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
	if op.Average {
		redOp = averageOp
	}
	count := uintptr(op.Src.Len / op.Type.Size())
	switch op.Kind {
	case devicewire.KindReduce:
		return c.invoke(reduceToRoot, src, dst, count, dataType, redOp, root, comm, stream)
	case devicewire.KindReduceScatter:
		return c.invoke(reduceScatter, src, dst, count/uintptr(w.link.Size()), dataType, redOp, comm, stream)
	}
	return c.invoke(allReduce, src, dst, count, dataType, redOp, comm, stream)
}
