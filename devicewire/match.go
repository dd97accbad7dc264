package devicewire

import (
	"context"
	"fmt"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/devicewire/internal/digest"
)

const matchTag = 0

// A summary stands for the messages of one direction between two ranks.
type summary struct {
	Messages, Bytes, Sizes uint64 // Sizes is a hash of each message's size
	Element                element
}

func summarise(messages []Message, e element) (s summary) {
	for _, m := range messages {
		s.Messages++
		s.Bytes += uint64(m.Buffer.Len)
		s.Sizes = digest.Mix(s.Sizes, uint64(m.Buffer.Len))
		s.Element = e
	}
	return s
}

func (s summary) String() string {
	return fmt.Sprintf("%d messages, %d bytes of %v in all", s.Messages, s.Bytes, s.Element)
}

// A match is what two ranks tell each other before a transfer: what each
// sends, then what it expects.
type match struct {
	peer        int
	own, theirs [2]summary
}

// matchMessages compares the messages with every peer's. Without it a disagreement
// would hang NCCL, or pass unnoticed.
func (g *Group) matchMessages(ctx context.Context, e element) error {
	g.matches, g.requests = g.matches[:0], g.requests[:0]
	for sends, recvs := g.sends, g.recvs; len(sends)+len(recvs) > 0; {
		peer, to, from := NextPeer(&sends, &recvs)
		own := [2]summary{summarise(to, e), summarise(from, e)}
		g.matches = append(g.matches, match{peer, own, own})
	}
	link := g.site.Link
	for i := range g.matches {
		if h := &g.matches[i]; h.peer != g.Rank() {
			g.requests = append(g.requests,
				collective.Isend(link, h.own[:], h.peer, matchTag), collective.Irecv(link, h.theirs[:], h.peer, matchTag))
		}
	}
	if err := collective.WaitAll(ctx, g.requests); err != nil {
		return err
	}
	for _, h := range g.matches {
		if h.own[0] != h.theirs[1] {
			return g.disagreement(g.Rank(), h.peer, h.own[0], h.theirs[1])
		}
		if h.own[1] != h.theirs[0] {
			return g.disagreement(h.peer, g.Rank(), h.theirs[0], h.own[1])
		}
	}
	return nil
}

func (g *Group) disagreement(from, to int, sent, expected summary) error {
	cut := ""
	if sent.String() == expected.String() {
		cut = ", cut differently"
	}
	return fmt.Errorf("%w: rank %d on %s sends %v, but rank %d on %s expects %v%s",
		collective.ErrMismatch, from, g.comm.Host(from), sent, to, g.comm.Host(to), expected, cut)
}
