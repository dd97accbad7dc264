package point

import (
	"cmp"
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
func bufferAttach(address abi.Address, size int) { attach(nil, address, size) }

// detachOnFree is the key of an attribute by which MPI_Comm_free detaches a communicator's buffer.
var detachOnFree = core.Keyval{Delete: func(handle abi.Word, _ core.Attribute) error {
	_, err := detach(core.Comms.Get(handle))
	return err
}}

//mpi:call MPI_Comm_attach_buffer
func commAttachBuffer(c *core.Comm, address abi.Address, size int) error {
	attach(c, address, size)
	if _, found := c.Attribute(&detachOnFree); found || c.Predefined() {
		return nil
	}
	return c.SetAttribute(core.Attribute{Key: &detachOnFree})
}

func attach(c *core.Comm, address abi.Address, size int) {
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
	b, err := detach(c)
	address.Store(b.address)
	size.Set(b.size)
	return err
}

// detach returns the buffer, or an empty one if there was none, when its sends have ended.
func detach(c *core.Comm) (*attached, error) {
	buffers.Lock()
	b := cmp.Or(buffers.of[c], new(attached))
	delete(buffers.of, c)
	buffers.Unlock()
	_, err := b.flush().Wait()
	return b, err
}

//mpi:call MPI_Buffer_flush MPI_Buffer_iflush
func bufferFlush(form core.Form) error { return commFlushBuffer(nil, form) }

//mpi:call MPI_Comm_flush_buffer MPI_Comm_iflush_buffer
func commFlushBuffer(c *core.Comm, form core.Form) error {
	buffers.Lock()
	w := cmp.Or(buffers.of[c], new(attached)).flush()
	buffers.Unlock()
	if c == nil {
		return form.Hand(core.DefaultOwner(), w)
	}
	return form.Hand(&c.Object, w)
}

// flush returns work that takes the sends over. Their room is free at once.
func (b *attached) flush() (w core.Work) {
	sends := b.sends
	b.sends, b.used = nil, 0
	for _, s := range sends {
		w.Others = append(w.Others, s.request)
	}
	w.Finish = func(_ *abi.Receipt, err error) error {
		for _, s := range sends {
			s.comm.Release()
		}
		return err
	}
	return w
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
	b.sends = append(b.sends, &bufferedSend{t.isend(false), t.comm, t.data.Len})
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
