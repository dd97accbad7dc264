package devicewire

import (
	"context"

	"github.com/rankwire/rankwire/device"
)

// collect checks a collective, compares it with the other ranks' and queues it.
func (g *Group) collect(ctx context.Context, s device.Stream, c call) error {
	c.Type = c.element.number()
	if r, ok := s.(*recorder); ok {
		return r.addCollective(g, c)
	}
	if err := g.enter(ctx, &c); err != nil {
		return err
	}
	defer g.leave()
	problem := checkStream(s)
	if problem == nil {
		problem = g.check(&c)
	}
	problem = argumentError(problem)
	need := 0
	if problem == nil {
		need = g.scratchBytes(&c)
		problem = g.growScratch(ctx, need)
	}
	if err := g.compare(ctx, problem, c); err != nil {
		return err
	}
	if need == 0 {
		return g.fail(g.run(ctx, s, &c, device.Buffer{}))
	}
	// The previous reduction may still be using the scratch on another stream.
	if err := s.Wait(g.scratchUsed); err != nil {
		return g.fail(err)
	}
	err := g.fail(g.run(ctx, s, &c, g.scratch))
	if recordErr := s.Record(g.scratchUsed); recordErr != nil {
		return g.fail(recordErr)
	}
	return err
}

// isNative reports whether the wire runs c itself.
func (g *Group) isNative(c *call) bool {
	return g.native != nil && c.Kind <= KindAlltoall && g.native.Supports(c.Operation)
}

// run queues a collective that all ranks agree on.
func (g *Group) run(ctx context.Context, s device.Stream, c *call, scratch device.Buffer) error {
	if c.Src.Len == 0 && c.Dst.Len == 0 {
		return nil
	}
	defer g.site.Link.Span(c.Kind.String()).End()
	switch {
	case g.isNative(c):
		defer g.stopTimeout(g.startTimeout())
		return g.native.Collective(ctx, s, c.Operation)
	case c.Kind.Reduces() && g.Size() == 1:
		return copyUnlessSame(s, c.Dst, c.Src)
	case c.Kind.Reduces():
		return g.reduce(ctx, s, c, scratch)
	case c.Kind == KindBcast:
		return g.broadcast(ctx, s, c.Src, c.Root)
	}
	g.listMessages(c)
	return g.move(ctx, s)
}

// listMessages sets g.sends and g.recvs for a collective that is one transfer.
func (g *Group) listMessages(c *call) {
	g.sends, g.recvs = g.sends[:0], g.recvs[:0]
	isRoot := g.Rank() == c.Root
	sent, received := 0, 0
	for peer := range g.Size() {
		var out, in device.Buffer
		switch c.Kind {
		case KindAllgather:
			out, in = c.Src, g.block(c.Dst, peer)
		case KindAlltoall:
			out, in = g.block(c.Src, peer), g.block(c.Dst, peer)
		case kindAllgatherv:
			out, in = c.Src, c.Dst.Slice(received, c.bytes(c.dstCounts[peer]))
		case kindAlltoallv:
			out, in = c.Src.Slice(sent, c.bytes(c.srcCounts[peer])), c.Dst.Slice(received, c.bytes(c.dstCounts[peer]))
		case kindGather:
			if peer == c.Root {
				out = c.Src
			}
			if isRoot {
				in = g.block(c.Dst, peer)
			}
		case kindScatter:
			if isRoot {
				out = g.block(c.Src, peer)
			}
			if peer == c.Root {
				in = c.Dst
			}
		}
		sent += out.Len
		received += in.Len
		g.sends = append(g.sends, Message{peer, out})
		g.recvs = append(g.recvs, Message{peer, in})
	}
}

// block returns a rank's part of a buffer that holds an equal one for each.
func (g *Group) block(b device.Buffer, rank int) device.Buffer {
	n := b.Len / g.Size()
	return device.Buffer{Ptr: b.Ptr + device.Ptr(rank*n), Len: n}
}

// broadcast uses a tree that is flat up to 8 ranks, because each level waits
// for the device.
func (g *Group) broadcast(ctx context.Context, s device.Stream, buf device.Buffer, root int) error {
	const radix = 8
	size := g.Size()
	own := (g.Rank() - root + size) % size
	for reached := 1; reached < size; reached *= radix {
		g.sends, g.recvs = g.sends[:0], g.recvs[:0]
		for peer := range size {
			other := (peer - root + size) % size
			if other >= reached && other < reached*radix && other%reached == own {
				g.sends = append(g.sends, Message{peer, buf})
			} else if own >= reached && own < reached*radix && own%reached == other {
				g.recvs = append(g.recvs, Message{peer, buf})
			}
		}
		if err := g.move(ctx, s); err != nil {
			return err
		}
	}
	return nil
}
