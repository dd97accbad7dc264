package engine

import (
	"encoding/binary"

	"github.com/rankwire/rankwire/transport"
)

// The kinds of frame, in the low bits of Header.Kind.
const (
	// A message, with its group, tag and check in the header.
	eagerFrame = iota // the payload is the message
	offerFrame        // words: size, sender's op, loan

	// The rest of an offered message's journey. Context is the op at the
	// frame's destination.
	requestFrame // send me a range; Check is my op; words: start, end, loan
	dataFrame    // Check is the offset
	movedFrame   // Check bytes were copied directly, in Tag nanoseconds

	creditFrame // Check bytes of eager messages were consumed
	revokeFrame // the group failed; a verdict
	askFrame    // where are you in the group's collective Tag, or have you left it?
	tellFrame   // the answer; a testimony
	cycleFrame  // a search for a cycle of waits; a trail
	pingFrame   // answer when you have seen all my frames
	pongFrame

	kindMask      = 1<<7 - 1
	collectiveBit = 1 << 7 // Tag is a sequence number
	sourceShift   = 8      // above it, the sender's rank in the group
)

// MaxRanks is the most that a frame can name.
const MaxRanks = 1 << (32 - sourceShift)

// address fills in the header of a frame about a group and a tag.
func (g *Group) address(h *transport.Header, kind uint32, tag int) {
	h.Context, h.Tag, h.Kind = g.id, uint32(tag), kind|uint32(tag>>32)*collectiveBit|g.stamp
}

func tagOf(h *transport.Header) int    { return int(h.Tag) | int(h.Kind&collectiveBit)<<25 }
func sourceOf(h *transport.Header) int { return int(h.Kind >> sourceShift) }

// words is the payload of offers and requests. It fits a frame's first cache line.
type words [32]byte

func pack(a, b uint64, l transport.Loan) (w words) {
	for i, v := range [...]uint64{a, b, l.Address, l.Terms} {
		binary.LittleEndian.PutUint64(w[8*i:], v)
	}
	return w
}

func (w *words) unpack() (a, b uint64, l transport.Loan) {
	le := binary.LittleEndian
	return le.Uint64(w[:]), le.Uint64(w[8:]), transport.Loan{Address: le.Uint64(w[16:]), Terms: le.Uint64(w[24:])}
}
