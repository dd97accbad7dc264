package point

import (
	"slices"

	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/mpi/internal/abi"
	"github.com/rankwire/rankwire/mpi/internal/core"
)

var bufferAutomatic = abi.Named("MPI_BUFFER_AUTOMATIC")

// attached is a buffer for MPI_Bsend. Its size is the budget, but the copies are in Go's memory,
// which needs no allocator inside the buffer and never fragments.
type attached struct {
	address abi.Address
	size    int
	used    int
	sends   []*bufferedSend
	sweep   int // how many sends make it worth looking for those that have ended
}

// bufferedSend is one that did not end as it started.
type bufferedSend struct {
	request engine.Request
	comm    *core.Comm
	bytes   int
}

// buffers has those of communicators, and under nil that of the process.
var buffers = struct {
	core.Mutex
	of map[*core.Comm]*attached
}{of: map[*core.Comm]*attached{}}

//mpi:call MPI_Buffer_attach
func bufferAttach(address abi.Address, size int) { commAttachBuffer(nil, address, size) }

//mpi:call MPI_Comm_attach_buffer
func commAttachBuffer(c *core.Comm, address abi.Address, size int) {
	buffers.Lock()
	defer buffers.Unlock()
	switch {
	case buffers.of[c] != nil:
		abi.Refuse(abi.ErrBuffer, "a buffer is attached already")
	case address.Is(bufferAutomatic):
		size = 0
	case size < 0:
		abi.Refuse(abi.ErrArg, "the size %d is negative", size)
	}
	buffers.of[c] = &attached{address: address, size: size}
}

//mpi:call MPI_Buffer_detach
func bufferDetach(address abi.Address, size abi.Out) error {
	return commDetachBuffer(nil, address, size)
}

//mpi:call MPI_Comm_detach_buffer
func commDetachBuffer(c *core.Comm, address abi.Address, size abi.Out) error {
	err := commFlushBuffer(c, core.Form{})
	buffers.Lock()
	defer buffers.Unlock()
	b := buffers.of[c]
	if b == nil {
		b = new(attached)
	}
	delete(buffers.of, c)
	address.Store(b.address)
	size.Set(b.size)
	return err
}

//mpi:call MPI_Buffer_flush MPI_Buffer_iflush
func bufferFlush(form core.Form) error { return commFlushBuffer(nil, form) }

// The flush takes the sends over, and their room is free at once.
//
//mpi:call MPI_Comm_flush_buffer MPI_Comm_iflush_buffer
func commFlushBuffer(c *core.Comm, form core.Form) error {
	var w core.Work
	var sends []*bufferedSend
	buffers.Lock()
	if b := buffers.of[c]; b != nil {
		sends, b.sends, b.used = b.sends, nil, 0
	}
	buffers.Unlock()
	for _, s := range sends {
		w.Others = append(w.Others, s.request)
	}
	w.Finish = func(_ *abi.Receipt, err error) error {
		for _, s := range sends {
			s.comm.Release()
		}
		return err
	}
	return form.Hand(&core.Self.Object, w)
}

// flushBuffers waits for every buffered send, as MPI_Finalize must.
func flushBuffers() {
	for c := range buffers.of {
		if err := commFlushBuffer(c, core.Form{}); err != nil {
			core.Warn("a buffered send failed: %v", err)
		}
	}
}

func init() { core.AtFinalize(flushBuffers) }

//mpi:call MPI_Bsend MPI_Ibsend MPI_Bsend_init
func bsend(buf core.Buffer, dest abi.Rank, tag abi.Tag, c *core.Comm, form core.Form) error {
	var t transfer
	t.to(buf, dest, tag, c)
	return form.Run(&c.Object, func() (core.Work, error) { return core.Work{}, t.sendCopy() })
}

func (t transfer) sendCopy() error {
	if t.route.Peer == engine.NoRank {
		return nil
	}
	buffers.Lock()
	defer buffers.Unlock()
	b := buffers.of[t.comm]
	if b == nil {
		b = buffers.of[nil]
	}
	if b == nil {
		return abi.Errorf(abi.ErrBuffer, "no buffer is attached")
	}
	if err := b.reserve(t.data.Len); err != nil {
		return err
	}
	t.data = packedCopy(t.data)
	t.comm.Retain()
	b.sends = append(b.sends, &bufferedSend{t.startSend(false).First, t.comm, t.data.Len})
	return nil
}

func (b *attached) fits(bytes int) bool {
	return b.address.Is(bufferAutomatic) || b.used+bytes <= b.size
}

func (b *attached) reserve(bytes int) (err error) {
	if !b.fits(bytes) || len(b.sends) > b.sweep {
		err = b.forgetEnded()
	}
	if err == nil && !b.fits(bytes) {
		err = abi.Errorf(abi.ErrBuffer, "the attached buffer has %d of its %d bytes free, and the message needs %d", b.size-b.used, b.size, bytes)
	}
	if err == nil {
		b.used += bytes
	}
	return err
}

// forgetEnded frees the room of the sends that have ended, and returns the error of one that failed.
func (b *attached) forgetEnded() (failure error) {
	polled := false
	b.sends = slices.DeleteFunc(b.sends, func(s *bufferedSend) bool {
		if polled && !s.request.Ended() {
			return false
		}
		_, done, err := s.request.Test()
		polled = polled || !done
		if done {
			b.used -= s.bytes
			s.comm.Release()
		}
		if err != nil {
			failure = err
		}
		return done
	})
	b.sweep = 2 * len(b.sends)
	return failure
}
