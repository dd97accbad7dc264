// Package transport defines the links that carry frames between ranks.
//
// A link is a reliable, ordered stream of frames from one rank to another. A
// frame is a [Header] and up to [MaxPayload] bytes, and may be taken and
// delivered in pieces. Links know nothing of tags, matching or collectives.
//
// The caller's goroutine drives every link: no method blocks, and a steady
// stream of frames allocates nothing. A transport holds a bounded number of
// bytes per link, and refuses more until the receiver polls.
package transport

import (
	"context"
	"time"
)

// MaxPayload is the largest payload of one frame.
const MaxPayload = 1 << 20

// Header opens a frame. A transport reads Len and carries the other fields
// unchanged: their meaning depends on the kind of frame, and is the engine's affair.
type Header struct {
	Context uint64
	Check   uint64
	Tag     uint32
	Len     uint32 // payload bytes, at most MaxPayload
	Kind    uint32
}

// Transport carries one rank's links. Peers are named by world rank, and a
// rank has no link to itself. Links open on first use.
//
// Calls on one Transport never overlap. It keeps no slice or header after a
// call returns.
type Transport interface {
	// Name appears in errors and in Rank.Route, as "tcp" does.
	Name() string

	// Begin starts a frame whose payload has h.Len bytes, and returns how many
	// of them it took. If ok is false it took nothing, not even the header.
	// After a short count, Continue must finish the frame before the next
	// Begin to that peer.
	Begin(to int, h *Header, payload []byte) (n int, ok bool)

	// Continue offers all the rest of the open frame, and returns how many
	// bytes it took.
	Continue(to int, rest []byte) int

	// Flush pushes out bytes that were taken but held back, and reports whether
	// none are left. A transport may hold small frames back to send them
	// together, but not the first one on a link after a Flush.
	Flush() bool

	// Poll hands sink some of what has arrived, and reports whether anything
	// happened. The sink may call Begin, Continue and Flush.
	Poll(sink Sink) bool

	// Arm asks for a send on bell, without blocking, once Poll has something to
	// deliver or a refused Begin, Continue or Flush may succeed. The caller
	// tries those once more after Arm, and then sleeps. One ring ends the
	// request. Needless rings are allowed, and so is arming twice.
	Arm(bell chan<- struct{})

	// Disarm withdraws Arm, so that peers need not wake this rank.
	Disarm()

	// Close releases everything, without waiting for peers. What a completed
	// Flush pushed out still arrives.
	Close() error
}

// Sink receives frames during [Transport.Poll]. Headers and pieces are valid
// only until the method returns.
type Sink interface {
	// Begin delivers a header and the first piece of its payload, which may be
	// empty, partial or whole.
	Begin(from int, h *Header, piece []byte)

	// Continue delivers the next piece of the open frame.
	Continue(from int, piece []byte)

	// Window returns the memory where the rest of the open frame belongs, or
	// nil. A transport may read into its start and pass that part to Continue,
	// which saves a copy. It must ask again before each read.
	Window(from int) []byte

	// Broken reports, once and after all that did arrive, that the links with
	// peer have ended. Later frames to that peer are taken and discarded.
	Broken(peer int, cause error)
}

// Queue is a [Transport] whose frames can be looked at where they land.
type Queue interface {
	// Peek looks for the next frame from one peer, once and then up to polls times
	// more. It returns the frame's header and first piece, or a nil header.
	Peek(from, polls int) (*Header, []byte)
	// Skip consumes a frame that Peek returned whole.
	Skip(from int)
}

// Sleeper is a [Transport] in which a thread can sleep until there is something to do. That
// takes one wake-up, where a bell takes several.
type Sleeper interface {
	// ArmSleep is Arm for a caller that will poll once more, and then Sleep. Disarm withdraws it.
	ArmSleep()
	// Sleep blocks until a bell would ring, until Disarm, or for a limit, and may return early.
	// It is the one method that runs beside the others.
	Sleep(limit time.Duration)
}

// Meeting lets the ranks of a job learn each other's addresses.
type Meeting interface {
	Rank() int
	Size() int

	// Allgather gives every rank each rank's card, by rank. It is collective,
	// and each round has its own name.
	Allgather(ctx context.Context, round string, card []byte) ([][]byte, error)
}
