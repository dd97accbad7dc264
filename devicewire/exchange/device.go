package exchange

import (
	"context"
	"errors"

	"github.com/rankwire/rankwire/arena"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/devicewire"
)

// An Allocator provides device memory that stays at its address until it is
// freed. A [device.Device] is one, and [FromArena] makes one.
type Allocator interface {
	Alloc(n int) (device.Buffer, error)
	// Free is called when no work uses b any more.
	Free(b device.Buffer) error
}

// FromArena returns an Allocator whose memory counts against a's budget, and
// is held in place until it is freed. The stream is the exchange's.
func FromArena(a *arena.Arena, s device.Stream) Allocator {
	return &arenaAllocator{a.With(arena.Dedicated), s, map[device.Buffer]arena.Block{}}
}

// arenaAllocator uses dedicated blocks, which leave the page size alone and do
// not pin a page that other blocks share.
type arenaAllocator struct {
	arena  *arena.Arena
	stream device.Stream
	blocks map[device.Buffer]arena.Block
}

func (a *arenaAllocator) Alloc(n int) (device.Buffer, error) {
	block, b, err := a.arena.AllocHeld(a.stream, n)
	if err == nil {
		a.blocks[b] = block
	}
	return b, err
}

func (a *arenaAllocator) Free(b device.Buffer) error {
	block := a.blocks[b]
	delete(a.blocks, b)
	return block.Free()
}

// NewDevice returns an exchange of rows in device memory among the ranks of g.
// It is collective over g.Comm(), and fails on all ranks or on none.
//
// Callbacks queue their work on s, and need not wait for it. Chunks travel on
// a stream of the exchange's own, so that one can arrive while another is
// consumed. Memory comes from mem, or from g's device if mem is nil. Between
// steps g is free for other uses.
func NewDevice(ctx context.Context, g *devicewire.Group, s device.Stream, mem Allocator, cfg Config) (*Exchange[device.Buffer], error) {
	w, err := newDeviceWire(g, s, mem)
	if err != nil {
		return newExchange[device.Buffer](ctx, g.Comm(), nil, cfg, setup{problem: err})
	}
	return newExchange[device.Buffer](ctx, g.Comm(), w, cfg, setup{})
}

// deviceWire moves device memory through a group. A transfer can block its
// caller, so a goroutine makes it, one chunk at a time.
type deviceWire struct {
	group     *devicewire.Group
	memory    Allocator
	compute   device.Stream
	transfers device.Stream
	queued    device.Event // the callbacks' work before a chunk

	sends, recvs []devicewire.Message
	start        chan context.Context
	result       chan error
	moving       bool
}

func newDeviceWire(g *devicewire.Group, s device.Stream, mem Allocator) (*deviceWire, error) {
	if s == nil {
		return nil, errors.New("the stream is nil")
	}
	if mem == nil {
		mem = g.Device()
	}
	w := &deviceWire{group: g, memory: mem, compute: s, start: make(chan context.Context, 1), result: make(chan error, 1)}
	var err error
	w.transfers, err = g.Device().NewStream()
	if err != nil {
		return nil, err
	}
	w.queued, err = g.Device().NewEvent(device.Plain)
	if err != nil {
		return nil, errors.Join(err, w.transfers.Close())
	}
	go func() {
		for ctx := range w.start {
			w.result <- w.carry(ctx)
		}
	}()
	return w, nil
}

// carry waits for the chunk on the host, so that no consumer is ever queued
// behind a transfer that goes on to fail.
func (w *deviceWire) carry(ctx context.Context) error {
	err := w.group.Transfer(ctx, w.transfers, w.sends, w.recvs)
	if err == nil {
		err = w.group.Sync(ctx, w.transfers)
	}
	if err != nil {
		_ = w.transfers.Sync(context.WithoutCancel(ctx)) // a failed group lets its streams drain
	}
	return err
}

func (w *deviceWire) Alloc(n int) (device.Buffer, error)              { return w.memory.Alloc(n) }
func (w *deviceWire) Slice(b device.Buffer, off, n int) device.Buffer { return b.Slice(off, n) }

func (w *deviceWire) Free(b device.Buffer) error {
	return errors.Join(w.compute.Sync(context.Background()), w.memory.Free(b))
}

func (w *deviceWire) Read(b device.Buffer, room *[]byte) ([]byte, error) {
	*room = resize(*room, (b.Len+7)&^7) // a length that Go aligns
	return (*room)[:b.Len], w.compute.Download((*room)[:b.Len], b)
}

func (w *deviceWire) Post(ctx context.Context, _ int, sends, recvs []message[device.Buffer]) error {
	if len(sends)+len(recvs) == 0 {
		return nil
	}
	if err := w.compute.Record(w.queued); err != nil {
		return err
	}
	if err := w.transfers.Wait(w.queued); err != nil {
		return err
	}
	w.sends, w.recvs = convert(w.sends[:0], sends), convert(w.recvs[:0], recvs)
	w.moving = true
	w.start <- ctx
	return nil
}

func convert(dst []devicewire.Message, src []message[device.Buffer]) []devicewire.Message {
	for _, m := range src {
		dst = append(dst, devicewire.Message{Peer: m.peer, Buffer: m.memory})
	}
	return dst
}

func (w *deviceWire) Await(ctx context.Context, _ int) error { return w.Drain(ctx) }

func (w *deviceWire) Drain(context.Context) error {
	if !w.moving {
		return nil
	}
	w.moving = false
	return <-w.result
}

func (w *deviceWire) Settle(ctx context.Context) error { return w.compute.Sync(ctx) }
func (w *deviceWire) Abort(cause error)                { w.group.Abort(cause) }
func (w *deviceWire) Err() error                       { return w.group.Err() }

func (w *deviceWire) Close() error {
	close(w.start)
	return errors.Join(w.queued.Close(), w.transfers.Close())
}
