package devicewire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
)

// Transfer makes a set of sends and receives that progress together, in the
// order of stream s. Only the peers that it names take part, each with one call
// whose messages match these in order and size. Empty messages count too, and
// a rank may send to itself. A receive's buffer may overlap no other buffer.
//
// Any error, a bad argument included, fails the group.
func (g *Group) Transfer(ctx context.Context, s device.Stream, sends, recvs []Message) error {
	return g.transfer(ctx, s, sends, recvs, element{})
}

// Send sends the elements in buf to a rank that calls [Recv] with the same type
// and size. It is a [Group.Transfer] of one message, so two ranks that send to
// each other need Transfer instead.
func Send[T any](ctx context.Context, g *Group, s device.Stream, buf device.Buffer, to int) error {
	return g.transfer(ctx, s, []Message{{to, buf}}, nil, elementOf[T]())
}

// Recv fills buf from a rank that calls [Send].
func Recv[T any](ctx context.Context, g *Group, s device.Stream, buf device.Buffer, from int) error {
	return g.transfer(ctx, s, nil, []Message{{from, buf}}, elementOf[T]())
}

func (g *Group) transfer(ctx context.Context, s device.Stream, sends, recvs []Message, e element) error {
	c := transferCall(sends, recvs, e)
	if r, ok := s.(*recorder); ok {
		return r.refuse(c.Kind.String())
	}
	if err := g.enter(ctx, &c); err != nil {
		return err
	}
	defer g.leave()
	g.sends, g.recvs = append(g.sends[:0], sends...), append(g.recvs[:0], recvs...)
	return g.fail(g.matchAndMove(ctx, s, e))
}

// transferCall describes a transfer for reports.
func transferCall(sends, recvs []Message, e element) call {
	c := call{element: e}
	switch {
	case e.Size == 0:
		c.Kind = kindTransfer
	case len(sends) > 0:
		c.Kind, c.Src, c.Root = kindSend, sends[0].Buffer, sends[0].Peer
	default:
		c.Kind, c.Src, c.Root = kindRecv, recvs[0].Buffer, recvs[0].Peer
	}
	return c
}

func (g *Group) matchAndMove(ctx context.Context, s device.Stream, e element) error {
	if err := cmp.Or(checkStream(s), g.checkMessages(e)); err != nil {
		return argumentError(err)
	}
	byPeer := func(a, b Message) int { return a.Peer - b.Peer }
	slices.SortStableFunc(g.sends, byPeer)
	slices.SortStableFunc(g.recvs, byPeer)
	if err := g.matchMessages(ctx, e); err != nil {
		return err
	}
	return g.move(ctx, s)
}

func argumentError(problem error) error {
	if problem == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", collective.ErrArgument, problem)
}

func checkStream(s device.Stream) error {
	if s == nil {
		return errors.New("the stream is nil")
	}
	if s.Capturing() {
		return errors.New("the stream is being captured, which takes a call that Group.Prepare has prepared")
	}
	return nil
}

// An access is a message's use of memory.
type access struct {
	device.Buffer
	written bool
}

func (g *Group) checkMessages(e element) error {
	g.sorted = g.sorted[:0]
	for i, messages := range [...][]Message{g.sends, g.recvs} {
		for _, m := range messages {
			if m.Peer < 0 || m.Peer >= g.Size() {
				return fmt.Errorf("there is no rank %d among %d", m.Peer, g.Size())
			}
			if err := e.checkBuffer(m.Buffer); err != nil {
				return err
			}
			if m.Buffer.Len > 0 {
				g.sorted = append(g.sorted, access{m.Buffer, i == 1})
			}
		}
	}
	slices.SortFunc(g.sorted, func(a, b access) int { return cmp.Compare(a.Ptr, b.Ptr) })
	var used, written device.Ptr // the highest ends so far
	for _, a := range g.sorted {
		if a.Ptr < written || a.written && a.Ptr < used {
			return fmt.Errorf("%v overlaps another buffer, and one of them is received into", a.Buffer)
		}
		used = max(used, a.End())
		if a.written {
			written = a.End()
		}
	}
	return nil
}

// move carries g.sends and g.recvs, which are sorted by peer and known to match.
func (g *Group) move(ctx context.Context, s device.Stream) error {
	targets := withPeer(g.recvs, g.Rank())
	for i, m := range withPeer(g.sends, g.Rank()) {
		if err := copyUnlessSame(s, targets[i].Buffer, m.Buffer); err != nil {
			return err
		}
	}
	local := func(m Message) bool { return m.Peer == g.Rank() || m.Buffer.Len == 0 }
	g.sends, g.recvs = slices.DeleteFunc(g.sends, local), slices.DeleteFunc(g.recvs, local)
	if len(g.sends)+len(g.recvs) == 0 {
		return nil
	}
	defer g.site.Link.Span("transfer").End()
	defer g.stopTimeout(g.startTimeout())
	return g.wire.Transfer(ctx, s, g.sends, g.recvs)
}

func copyUnlessSame(s device.Stream, dst, src device.Buffer) error {
	if dst == src || dst.Len == 0 {
		return nil
	}
	return s.Copy(dst, src)
}
