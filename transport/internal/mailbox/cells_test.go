package mailbox

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/transport"
)

// pairSpace is the memory of two ranks.
type pairSpace struct {
	g                        Geometry
	doors, head, bulk, cells [2][]byte // by the rank that receives
	noCells                  error
}

func made(part *[]byte, n int) []byte {
	if *part == nil {
		*part = make([]byte, n)
	}
	return *part
}

func (s *pairSpace) Door(rank int) []byte           { return made(&s.doors[rank], DoorBytes(2)) }
func (s *pairSpace) Head(_, to int) ([]byte, error) { return made(&s.head[to], s.g.HeadBytes()), nil }
func (s *pairSpace) Bulk(_, to int) ([]byte, error) { return made(&s.bulk[to], int(s.g.Bulk)), nil }
func (s *pairSpace) Wake(int, uint32)               {}

func (s *pairSpace) Cells(_, to int) ([]byte, error) {
	return made(&s.cells[to], s.g.CellBytes()), s.noCells
}

// side is a rank that sends a stream of bytes, cut into frames, and keeps what it receives.
type side struct {
	box       Mailbox
	peer      int
	rest      []byte // of its open frame
	sent, got []byte
	landed    []uintptr // where each piece lay
	onPiece   func()
	broken    error
}

func newLink(g Geometry) (a, b *side, space *pairSpace) {
	space = &pairSpace{g: g}
	return &side{box: New(space, g, []int{0, 1}, 0, 2), peer: 1}, &side{box: New(space, g, []int{0, 1}, 1, 2)}, space
}

func (s *side) Begin(from int, _ *transport.Header, piece []byte) { s.Continue(from, piece) }
func (s *side) Window(int) []byte                                 { return nil }
func (s *side) Broken(_ int, cause error)                         { s.broken = cause }

func (s *side) Continue(_ int, piece []byte) {
	if s.onPiece != nil {
		s.onPiece()
	}
	s.got, s.landed = append(s.got, piece...), append(s.landed, memory.Address(piece))
}

// send goes on with the open frame, or else offers a new one.
func (s *side) send(frame []byte) {
	if len(s.rest) > 0 {
		s.rest = s.rest[s.box.Continue(s.peer, s.rest):]
	} else if n, ok := s.box.Begin(s.peer, &transport.Header{Len: uint32(len(frame))}, frame); ok {
		s.sent, s.rest = append(s.sent, frame...), frame[n:]
	}
}

func (s *side) drain() {
	for s.box.Poll(s) {
	}
}

func (s *side) peek() {
	if h, piece := s.box.Peek(s.peer, 0); h != nil && int(h.Len) == len(piece) {
		s.Continue(s.peer, piece)
		s.box.Skip(s.peer)
	}
}

func TestAnAnswerIsWrittenWhereTheMessageWasRead(t *testing.T) {
	a, b, _ := newLink(GeometryFor(2))
	frame := make([]byte, 2*claimBytes)
	for range 100 { // these leave all the cells with b
		a.send(frame)
		b.drain()
	}
	for round := range 20 {
		b.send(frame)
		a.drain()
		a.send(frame)
		b.drain()
		if a.landed[len(a.landed)-1] != b.landed[len(b.landed)-1] {
			t.Fatalf("answer %d was written elsewhere", round)
		}
	}
}

func TestThePiecesOfAFrameLieInARow(t *testing.T) {
	a, b, _ := newLink(GeometryFor(2))
	for _, n := range []int{200_000, 40_000, 300_000, 64 << 10} {
		for _, turn := range [][2]*side{{a, b}, {b, a}} {
			from, to := turn[0], turn[1]
			to.landed = nil
			from.send(make([]byte, n))
			to.drain()
			piece := from.box.writers[from.peer].cut(n)
			for i, at := range to.landed {
				if at != to.landed[0]+uintptr(i*piece) || len(to.landed) < 2 {
					t.Fatalf("pieces of %d bytes of %d lie at %v", piece, n, to.landed)
				}
			}
		}
	}
}

func TestASmallLastPieceLeavesNoRowOpen(t *testing.T) {
	g := GeometryFor(64)
	for _, n := range []int{2*claimBytes + 1, 3*g.pieceBytes() - 1, 126*g.pieceBytes() + 1, 127*g.pieceBytes() + 1} {
		a, b, _ := newLink(g)
		a.send(make([]byte, n))
		for b.drain(); len(a.rest) > 0; b.drain() {
			b.send(make([]byte, g.pieceBytes())) // this returns cells
			a.drain()
			a.send(nil)
		}
		if c := a.box.writers[1].pair.cells; c.at != c.end || len(b.got) != n {
			t.Errorf("%d bytes: %d arrived, and %d of a row are unfilled", n, len(b.got), c.end-c.at)
		}
	}
}

// The reader frees slots while the writer tries again and again in the middle of a row.
func TestARowEndsWithItsFrameWhenTheSlotsRunOut(t *testing.T) {
	g, frame := GeometryFor(2), make([]byte, 200_000)
	for range 100 {
		a, b, _ := newLink(g)
		for range g.Slots - 1 {
			a.send(frame[:8])
		}
		a.send(frame)
		var reader sync.WaitGroup
		reader.Go(b.drain)
		for len(a.rest) > 0 {
			a.send(nil)
		}
		reader.Wait()
		if c := a.box.writers[1].pair.cells; c.at != c.end {
			t.Fatalf("the frame has ended, and %d bytes of its row are unfilled", c.end-c.at)
		}
	}
}

func TestARefusedFrameTakesNoCells(t *testing.T) {
	g := GeometryFor(2)
	a, _, _ := newLink(g)
	for range g.Slots {
		a.send(make([]byte, 8))
	}
	a.send(make([]byte, 100_000))
	if c := a.box.writers[1].pair.cells; len(a.rest) > 0 || c.held[c.own] != span(0, halfCells) {
		t.Errorf("the writer holds %#x, and has %d bytes to send", c.held[c.own], len(a.rest))
	}
}

func TestTheChoiceOfARow(t *testing.T) {
	const cell = 16 << 10
	for name, test := range map[string]struct {
		held              [2]cellSet
		lastRead          uint8
		pieces            int // of two cells each
		half, first, size int
	}{
		"the lowest that fits":    {[2]cellSet{span(0, 3) | span(5, 20), 0}, 0, 2, 0, 5, 4},
		"the half read last":      {[2]cellSet{span(0, 32), span(8, 12)}, 1, 2, 1, 8, 4},
		"whole in the other half": {[2]cellSet{span(4, 32), span(0, 3)}, 1, 2, 0, 4, 4},
		"for fewer pieces":        {[2]cellSet{span(1, 6), 0}, 0, 8, 0, 1, 4},
		"none":                    {[2]cellSet{0x55555555, span(31, 32)}, 0, 8, 0, 0, 0},
	} {
		c := cells{size: cell}
		c.keep(&place{half: 1 - test.lastRead, passed: test.held[1-test.lastRead]})
		c.keep(&place{half: test.lastRead, passed: test.held[test.lastRead]})
		found := c.hasRow(2*cell, test.pieces*2*cell)
		if found != (test.size > 0) || int(c.half) != test.half || c.at != test.first*cell || c.end-c.at != test.size*cell {
			t.Errorf("%s: found %t, cells %d to %d of half %d", name, found, c.at/cell, c.end/cell, c.half)
		}
	}
}

func TestCellsAreNeitherLostNorOverwritten(t *testing.T) {
	source := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(source)
	for seed, ranks := range []int{2, 8, 16, 64, 100, 1000} {
		g, random := GeometryFor(ranks), rand.New(rand.NewPCG(uint64(seed), 0))
		frame := func() []byte {
			n := random.IntN(max(1, int(g.Bulk)>>random.IntN(9)))
			return source[random.IntN(len(source)-n):][:n]
		}
		a, b, _ := newLink(g)
		b.onPiece = func() { // a sink may send while it still reads
			if random.IntN(4) == 0 {
				b.send(frame())
			}
		}
		for range 600 {
			switch s := []*side{a, b}[random.IntN(2)]; random.IntN(5) {
			case 0, 1:
				s.send(frame())
			case 2:
				s.box.Poll(s)
			case 3:
				s.peek()
			default:
				s.drain()
			}
		}
		b.onPiece = nil
		for range 3 {
			for _, s := range []*side{a, b} {
				s.drain()
				s.send(nil)
			}
		}
		a.drain()
		b.drain()
		if !bytes.Equal(a.got, b.sent) || !bytes.Equal(b.got, a.sent) {
			t.Errorf("among %d ranks: what arrived is not what was sent", ranks)
		}
		want := span(0, halfCells)
		if g.pieceBytes() <= claimBytes {
			want = 0
		}
		for half := range 2 {
			if x, y := a.box.writers[1].pair.cells.held[half], b.box.writers[0].pair.cells.held[half]; x|y != want || x&y != 0 {
				t.Errorf("among %d ranks: the two hold %#x and %#x of half %d", ranks, x, y, half)
			}
		}
	}
}

func TestOnlyALargePieceNeedsMemoryForCells(t *testing.T) {
	a, _, space := newLink(GeometryFor(2))
	space.noCells = errors.New("no memory")
	a.send(make([]byte, claimBytes))
	if a.drain(); a.broken != nil {
		t.Fatalf("a small frame failed: %v", a.broken)
	}
	a.send(make([]byte, claimBytes+1))
	if a.drain(); !errors.Is(a.broken, space.noCells) {
		t.Errorf("the link's error is %v", a.broken)
	}
}

func TestFramesAreCutIntoEqualPieces(t *testing.T) {
	c := cursor{limit: maxPiece}
	for frame, want := range map[int]int{0: 0, 32 << 10: 32 << 10, 48 << 10: 24 << 10, 200 << 10: 50 << 10, 1 << 20: 64 << 10, 100_000: 50_048} {
		if got := c.cut(frame); got != want {
			t.Errorf("%d bytes are cut into pieces of %d, not %d", frame, got, want)
		}
	}
}
