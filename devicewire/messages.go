package devicewire

import (
	"math"
	"slices"

	"github.com/rankwire/rankwire/device"
)

// A Message is a buffer that goes to, or comes from, a peer.
type Message struct {
	Peer   int
	Buffer device.Buffer
}

// NextPeer removes the lowest peer's messages from two lists that are sorted by
// peer and not both empty, and returns them.
func NextPeer(sends, recvs *[]Message) (peer int, to, from []Message) {
	peer = math.MaxInt
	for _, messages := range [...][]Message{*sends, *recvs} {
		if len(messages) > 0 {
			peer = min(peer, messages[0].Peer)
		}
	}
	to, from = withPeer(*sends, peer), withPeer(*recvs, peer)
	*sends, *recvs = (*sends)[len(to):], (*recvs)[len(from):]
	return peer, to, from
}

// withPeer returns one peer's part of messages that are sorted by peer.
func withPeer(messages []Message, peer int) []Message {
	byPeer := func(m Message, peer int) int { return m.Peer - peer }
	first, _ := slices.BinarySearchFunc(messages, peer, byPeer)
	end, _ := slices.BinarySearchFunc(messages, peer+1, byPeer)
	return messages[first:end]
}

// A Cursor walks through messages as if they were one run of bytes.
type Cursor struct {
	Messages []Message // those that are not finished
	offset   int
}

// Peek returns the rest of the current message, or an empty buffer at the end.
func (c *Cursor) Peek() device.Buffer {
	if len(c.Messages) == 0 {
		return device.Buffer{}
	}
	b := c.Messages[0].Buffer
	return b.Slice(c.offset, b.Len-c.offset)
}

// Next returns at most limit bytes of what Peek does, and moves past them.
func (c *Cursor) Next(limit int) device.Buffer {
	b := c.Peek()
	if b.Len > limit {
		c.offset += limit
		return b.Slice(0, limit)
	}
	if len(c.Messages) > 0 {
		c.Messages, c.offset = c.Messages[1:], 0
	}
	return b
}
