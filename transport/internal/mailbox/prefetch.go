package mailbox

import (
	"sync/atomic"
	"unsafe"

	"github.com/rankwire/rankwire/internal/memory"
)

// A small piece in the ring costs little but the trips of its cache lines between the cores: the writer
// takes them from the reader, and the reader fetches the slot and then the piece. Each end guesses that
// the next piece will be like the last, and makes some of those trips early or together. A wrong guess
// costs only time.
//
//	short   The reader fetches its place with every look at the slot, so both arrive together.
//	middle  That would take the lines from the writer before it has filled them all. The writer
//	        claims them ahead of time, and a reader that is behind fetches the next piece early.
//
// Short pieces in a stream are claimed ahead too, since nobody waits for one alone.
const (
	shortBytes = 512
	// claimBytes is the largest middle piece. Up to it, pieces always get ordinary stores.
	claimBytes = 4 << 10
	// streamPieces is how many short pieces make a stream, if nothing comes back meanwhile.
	streamPieces = 3
	// shortMemory is for how many inline pieces a reader goes on expecting a short one.
	shortMemory = 4
)

func isMiddle(n int) bool { return n > shortBytes && n <= claimBytes }

// gap is the room that the writer leaves after a piece. The reader's processor fetches on into the next,
// which serves a large message. After a middle piece it would take the lines that the writer has claimed,
// so the gap has a length that it cannot learn.
func (c *cursor) gap(n int) uint32 {
	const leastGap = 2 << 10
	if !isMiddle(n) || c.gapless > 0 {
		return 0
	}
	return leastGap + 64*(c.bytes*0x9e3779b1>>26)
}

// foundFull gives up the gaps for some laps, because a reader that is far behind takes no claimed lines.
func (c *cursor) foundFull() { c.gapless = 4 * len(c.slots) }

// claimAhead follows a piece of n bytes into the ring.
func (c *cursor) claimAhead(n int) {
	c.gapless = max(c.gapless-1, 0)
	if n <= shortBytes {
		c.pair.unanswered++
	}
	if n > claimBytes || n <= shortBytes && c.pair.unanswered < streamPieces {
		return
	}
	if off, next := c.locate(n); next-c.seenBytes <= uint32(len(c.bulk)) {
		memory.Claim(unsafe.Pointer(&c.bulk[off]), n)
	}
}

// noteRead follows the reader's use of a piece of n bytes.
func (c *cursor) noteRead(n int) {
	c.pair.unanswered = 0
	switch {
	case n <= inlineBytes:
		c.expectsShort = max(c.expectsShort-1, 0)
	case n <= shortBytes:
		c.expectsShort = shortMemory
	default:
		c.expectsShort = 0
	}
}

// shortPlace is where a short piece would come next, unless the ring wraps first.
func (c *cursor) shortPlace() unsafe.Pointer {
	return unsafe.Pointer(&c.bulk[min(int(c.bytes)&(len(c.bulk)-1), len(c.bulk)-shortBytes)])
}

// fetchFollower starts on the frame after the reader's, which is one middle piece, if it is like that and has come.
func (c *cursor) fetchFollower() {
	if s := c.at(c.slot + 1); atomic.LoadUint32(&s.stamp) == c.slot+2 && isMiddle(int(s.len)) {
		memory.Fetch(unsafe.Pointer(&c.bulk[s.place().off]), int(s.len))
	}
}
