package exchange

import (
	"cmp"
	"context"
	"fmt"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/devicewire"
)

// NewHost returns an exchange of rows in host memory among the ranks of c. It
// is collective, and fails on all ranks or on none. If some ranks open a device
// wire instead, all get [devicewire.ErrMixed].
//
// Blocks live in shared memory, so a row that stays on its host is copied once.
func NewHost(ctx context.Context, c *collective.Comm, cfg Config) (*Exchange[[]byte], error) {
	return newHost(ctx, c, cfg, setup{})
}

func newHost(ctx context.Context, c *collective.Comm, cfg Config, s setup) (*Exchange[[]byte], error) {
	if _, err := devicewire.Roll(ctx, c, nil, nil); err != nil {
		return nil, err
	}
	link, err := c.Dup(ctx)
	if err != nil {
		return nil, fmt.Errorf("exchange: setting up: %w", err)
	}
	return newExchange[[]byte](ctx, c, &hostWire{link: link}, cfg, s)
}

// hostWire moves host memory through a communicator of its own.
type hostWire struct {
	link         *collective.Comm
	sends, recvs [2][]collective.Request
}

func (w *hostWire) Alloc(n int) ([]byte, error)       { return collective.Alloc[byte](w.link, n) }
func (w *hostWire) Slice(b []byte, off, n int) []byte { return b[off : off+n : off+n] }

func (w *hostWire) Free(b []byte) error { return collective.Release(w.link, b) }

func (w *hostWire) Read(b []byte, _ *[]byte) ([]byte, error) { return b, nil }

func (w *hostWire) Post(ctx context.Context, slot int, sends, recvs []message[[]byte]) error {
	if err := w.wait(ctx, &w.sends[slot]); err != nil {
		return err
	}
	for _, m := range sends {
		w.sends[slot] = append(w.sends[slot], collective.Isend(w.link, m.memory, m.peer, 0))
	}
	for _, m := range recvs {
		w.recvs[slot] = append(w.recvs[slot], collective.Irecv(w.link, m.memory, m.peer, 0))
	}
	return nil
}

func (w *hostWire) Await(ctx context.Context, slot int) error { return w.wait(ctx, &w.recvs[slot]) }

func (w *hostWire) Drain(ctx context.Context) error {
	return cmp.Or(w.wait(ctx, &w.recvs[0]), w.wait(ctx, &w.recvs[1]), w.wait(ctx, &w.sends[0]), w.wait(ctx, &w.sends[1]))
}

func (w *hostWire) wait(ctx context.Context, requests *[]collective.Request) error {
	if len(*requests) == 0 {
		return nil
	}
	err := collective.WaitAll(ctx, *requests)
	*requests = (*requests)[:0]
	if err != nil {
		w.Abort(err)
		return &devicewire.FailedError{Wire: "host", Cause: err}
	}
	return nil
}

func (w *hostWire) Settle(context.Context) error { return nil }
func (w *hostWire) Abort(cause error)            { w.link.Revoke(cause) }

func (w *hostWire) Err() error {
	if err := w.link.Err(); err != nil {
		return &devicewire.FailedError{Wire: "host", Cause: err}
	}
	return nil
}

func (w *hostWire) Close() error {
	w.link.Free()
	return nil
}
