package devicewire

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/internal/reduce"
)

var errUntyped = errors.New("the element type is empty or holds pointers")

// Kind names a collective.
type Kind uint8

// The collectives that a [Native] wire may have.
const (
	KindAllreduce Kind = iota
	KindReduce
	KindReduceScatter
	KindBcast
	KindAllgather
	KindAlltoall
	kindAlltoallv
	kindRegister
	kindDeregister
)

func (k Kind) String() string {
	return [...]string{"Allreduce", "Reduce", "ReduceScatter", "Bcast", "Allgather", "Alltoall", "Alltoallv", "Register", "Deregister"}[k]
}

// Reduces reports whether the collective combines elements.
func (k Kind) Reduces() bool { return k <= KindReduceScatter }

// An Operation is a collective as a [Native] wire gets it.
type Operation struct {
	Kind     Kind
	Dst, Src device.Buffer // equal for Bcast; Dst is empty in Reduce except on the root
	Type     reduce.Type   // of a reduction
	Op       reduce.Op
	Root     int
}

// Allreduce combines src from all ranks, element by element, into dst on every
// rank. The buffers hold equally many T; dst may be src. All ranks get the
// same bits. Op is one of package collective's predefined operators.
//
// Like every collective here, it fails on all ranks and leaves the group
// usable if one rank's arguments are bad or the ranks disagree.
func Allreduce[T any](ctx context.Context, g *Group, s device.Stream, dst, src device.Buffer, op collective.Op) error {
	return g.collect(ctx, s, Operation{Kind: KindAllreduce, Dst: dst, Src: src, Op: op.Builtin()}, elementOf[T]())
}

// Reduce is like [Allreduce], but only root gets the result. Other ranks' dst
// is ignored.
func Reduce[T any](ctx context.Context, g *Group, s device.Stream, dst, src device.Buffer, op collective.Op, root int) error {
	if g.Rank() != root {
		dst = device.Buffer{}
	}
	return g.collect(ctx, s, Operation{Kind: KindReduce, Dst: dst, Src: src, Op: op.Builtin(), Root: root}, elementOf[T]())
}

// ReduceScatter combines src from all ranks, and leaves block r of the result
// in dst on rank r. Src holds one block per rank; dst may be this rank's.
func ReduceScatter[T any](ctx context.Context, g *Group, s device.Stream, dst, src device.Buffer, op collective.Op) error {
	return g.collect(ctx, s, Operation{Kind: KindReduceScatter, Dst: dst, Src: src, Op: op.Builtin()}, elementOf[T]())
}

// Bcast copies buf from root to all other ranks.
func Bcast[T any](ctx context.Context, g *Group, s device.Stream, buf device.Buffer, root int) error {
	return g.collect(ctx, s, Operation{Kind: KindBcast, Dst: buf, Src: buf, Root: root}, elementOf[T]())
}

// Allgather copies src from rank r to block r of dst on every rank. Src may be
// this rank's block.
func Allgather[T any](ctx context.Context, g *Group, s device.Stream, dst, src device.Buffer) error {
	return g.collect(ctx, s, Operation{Kind: KindAllgather, Dst: dst, Src: src}, elementOf[T]())
}

// Alltoall copies block j of src on rank i to block i of dst on rank j. The
// buffers may not overlap.
func Alltoall[T any](ctx context.Context, g *Group, s device.Stream, dst, src device.Buffer) error {
	return g.collect(ctx, s, Operation{Kind: KindAlltoall, Dst: dst, Src: src}, elementOf[T]())
}

// Alltoallv is like [Alltoall] with a count of elements for each block. The
// blocks are packed from the start of their buffers.
func Alltoallv[T any](ctx context.Context, g *Group, s device.Stream, dst device.Buffer, dstCounts []int, src device.Buffer, srcCounts []int) error {
	if err := g.enter(); err != nil {
		return err
	}
	defer g.leave()
	e := elementOf[T]()
	var badSends, badRecvs error
	g.sends, badSends = g.packed(g.sends[:0], src, srcCounts, e)
	g.recvs, badRecvs = g.packed(g.recvs[:0], dst, dstCounts, e)
	problem := cmp.Or(checkStream(s), badSends, badRecvs)
	if problem == nil {
		problem = g.checkMessages(e)
	}
	call := signature{kind: kindAlltoallv, element: e, sendCounts: srcCounts, recvCounts: dstCounts}
	if err := g.compare(ctx, call, argumentError(problem)); err != nil {
		return err
	}
	return g.fail(g.move(ctx, s))
}

func (g *Group) packed(messages []Message, b device.Buffer, counts []int, e element) ([]Message, error) {
	if e.Size == 0 {
		return messages, errUntyped
	}
	if len(counts) != g.Size() {
		return messages, fmt.Errorf("there are %d counts for %d ranks", len(counts), g.Size())
	}
	off := 0
	for peer, count := range counts {
		if count < 0 || b.Len < 0 || count > (b.Len-off)/int(e.Size) {
			return messages, fmt.Errorf("the count %d for rank %d is negative or goes past the end of %v", count, peer, b)
		}
		messages = append(messages, Message{peer, b.Slice(off, count*int(e.Size))})
		off += count * int(e.Size)
	}
	return messages, nil
}

func (g *Group) collect(ctx context.Context, s device.Stream, op Operation, e element) error {
	if err := g.enter(); err != nil {
		return err
	}
	defer g.leave()
	op.Type = e.number()
	problem := argumentError(cmp.Or(checkStream(s), e.checkBuffer(op.Src), e.checkBuffer(op.Dst), g.checkShape(op, e), checkOperator(op, e)))
	native, ok := g.wire.(Native)
	ok = ok && native.Supports(op)
	if problem == nil && op.Kind.Reduces() && !ok {
		problem = g.prepareReduction(ctx, op, int(e.Size))
	}
	call := signature{kind: op.Kind, element: e, op: op.Op, root: op.Root, count: op.Src.Len / max(1, int(e.Size))}
	if err := g.compare(ctx, call, problem); err != nil || op.Src.Len == 0 {
		return err
	}
	defer g.site.Link.Span(op.Kind.String()).End()
	switch {
	case ok:
		defer g.disarm(g.arm())
		return g.fail(native.Collective(ctx, s, op))
	case g.Size() == 1:
		return g.fail(copyUnlessSame(s, op.Dst, op.Src))
	case op.Kind.Reduces():
		return g.fail(g.reduce(ctx, s, op, int(e.Size)))
	case op.Kind == KindBcast:
		return g.fail(g.broadcast(ctx, s, op.Src, op.Root))
	}
	g.sends, g.recvs = g.sends[:0], g.recvs[:0]
	for peer := range g.Size() {
		src := op.Src
		if op.Kind == KindAlltoall {
			src = g.block(src, peer)
		}
		g.sends, g.recvs = append(g.sends, Message{peer, src}), append(g.recvs, Message{peer, g.block(op.Dst, peer)})
	}
	return g.fail(g.move(ctx, s))
}

func (g *Group) block(b device.Buffer, rank int) device.Buffer {
	n := b.Len / g.Size()
	return device.Buffer{Ptr: b.Ptr + device.Ptr(rank*n), Len: n}
}

func (g *Group) checkShape(op Operation, e element) error {
	if e.Size == 0 {
		return errUntyped
	}
	if op.Root < 0 || op.Root >= g.Size() {
		return fmt.Errorf("there is no root %d among %d ranks", op.Root, g.Size())
	}
	want, inPlace := op.Src.Len, op.Dst == op.Src
	switch op.Kind {
	case KindReduce:
		if g.Rank() != op.Root {
			want = 0
		}
	case KindAllgather:
		want, inPlace = op.Src.Len*g.Size(), op.Src == g.block(op.Dst, g.Rank())
	case KindReduceScatter:
		want, inPlace = op.Src.Len/g.Size(), op.Dst == g.block(op.Src, g.Rank())
	case KindAlltoall:
		inPlace = false
	}
	switch split := op.Kind == KindReduceScatter || op.Kind == KindAlltoall; {
	case split && op.Src.Len/int(e.Size)%g.Size() != 0:
		return fmt.Errorf("src has %d elements, which do not divide among %d ranks", op.Src.Len/int(e.Size), g.Size())
	case op.Dst.Len != want:
		return fmt.Errorf("dst has %d bytes, but needs %d", op.Dst.Len, want)
	case op.Dst.Overlaps(op.Src) && !inPlace:
		return fmt.Errorf("dst %v and src %v overlap, and are not in place", op.Dst, op.Src)
	}
	return nil
}

func checkOperator(op Operation, e element) error {
	if !op.Kind.Reduces() {
		return nil
	}
	if op.Op == 0 {
		return errors.New("only the predefined operators run on a device")
	}
	if reduce.Lookup(op.Type, op.Op) == nil || e.located() != (op.Op == reduce.MinLoc || op.Op == reduce.MaxLoc) {
		return fmt.Errorf("%v is not defined on %v", op.Op, e)
	}
	if align := device.Ptr(min(e.Size, 8)); op.Src.Len > 0 && (op.Dst.Ptr|op.Src.Ptr)%align != 0 {
		return fmt.Errorf("dst %v or src %v is not aligned to %d bytes", op.Dst, op.Src, align)
	}
	return nil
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
