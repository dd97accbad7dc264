package exchange

import (
	"context"
	"fmt"
)

// A wire is what the protocol needs of a kind of memory: to hold it, and to
// move it. At most two chunks are under way, in slots 0 and 1 by turns.
type wire[B any] interface {
	Alloc(n int) (B, error)
	Free(b B) error
	Slice(b B, off, n int) B
	// Read returns b's bytes after the work of the callbacks so far. If they are
	// not in host memory, it copies them to *room, which it grows.
	Read(b B, room *[]byte) ([]byte, error)

	// Post starts to move one chunk, after the work of the callbacks so far.
	// Messages match in order for each peer. It does not keep the slices.
	Post(ctx context.Context, slot int, sends, recvs []message[B]) error
	// Await returns once the chunk in a slot has arrived.
	Await(ctx context.Context, slot int) error
	// Drain returns once no message touches its memory, whatever has failed.
	Drain(ctx context.Context) error
	// Settle waits for the work that callbacks have queued.
	Settle(ctx context.Context) error

	// Abort fails the wire on all ranks, which ends their waits.
	Abort(cause error)
	Err() error
	Close() error
}

type message[B any] struct {
	peer   int
	memory B
}

// A slab is pooled memory that only grows.
type slab[B any] struct {
	memory B
	size   int
}

// grow makes s hold at least n bytes, with room to spare up to limit. The old
// memory goes first, so that it can be part of the new.
func (s *slab[B]) grow(w wire[B], n, limit int) error {
	if n <= s.size {
		return nil
	}
	roomy := max(n, min(limit, s.size+s.size/2))
	if err := s.release(w); err != nil {
		return err
	}
	memory, err := w.Alloc(roomy)
	if err != nil && roomy > n {
		roomy = n
		memory, err = w.Alloc(n)
	}
	if err != nil {
		return fmt.Errorf("reserving %d bytes: %w", n, err)
	}
	s.memory, s.size = memory, roomy
	return nil
}

func (s *slab[B]) release(w wire[B]) error {
	old := *s
	*s = slab[B]{}
	if old.size == 0 {
		return nil
	}
	return w.Free(old.memory)
}
