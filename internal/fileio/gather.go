package fileio

import (
	"context"
	"errors"
	"io"
	"math"
	"math/bits"
	"unsafe"

	"github.com/rankwire/rankwire/internal/call"
	"github.com/rankwire/rankwire/internal/engine"
	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/layout"
	"github.com/rankwire/rankwire/internal/reduce"
)

// notice is what a rank tells the handler of a stripe in each round.
type notice struct {
	strips, units int // that it has in the stripe
	next          int // its first place after this round's stripes
}

var (
	notices = datatype.Compound(int(unsafe.Sizeof(notice{})), reduce.Invalid, "fileio.notice")
	strips  = datatype.Compound(int(unsafe.Sizeof(layout.Strip{})), reduce.Invalid, "layout.Strip")
)

// side is this rank's own data in a round, or everyone's data in its stripe.
type side struct {
	notices            []notice
	strips             []layout.Strip // counted from the start of their stripe
	stripCounts, bytes []int          // by rank
	total              int            // bytes
}

func newSide(ranks int) *side {
	return &side{notices: make([]notice, ranks), stripCounts: make([]int, ranks), bytes: make([]int, ranks)}
}

// count fills in the counts from the notices, and returns the number of strips.
func (s *side) count(unit int) (strips int) {
	s.total = 0
	for rank, n := range s.notices {
		s.stripCounts[rank], s.bytes[rank] = n.strips, n.units*unit
		strips, s.total = strips+n.strips, s.total+n.units*unit
	}
	return strips
}

// gathered moves the data in two phases. Each round starts at the lowest place that any rank
// has left, so gaps in the file cost nothing.
func (t *Transfer) gathered(ctx context.Context, start int) error {
	width := max(stripeBytes/t.Unit, 1)
	own, stripe, buf := newSide(t.Place.Size), newSide(t.Place.Size), make([]byte, width*t.Unit)
	for at := 0; start != math.MaxInt; {
		t.describe(own, at, start, width)
		if err := t.tell(ctx, own, stripe); err != nil {
			return err
		}
		data := t.Data.Slice(at*t.Unit, own.total)
		if err := t.move(ctx, own, stripe, data, buf, start+t.Place.Rank*width); err != nil {
			return err
		}
		at, start = at+own.total/t.Unit, math.MaxInt
		for _, n := range stripe.notices {
			start = min(start, n.next)
		}
	}
	return nil
}

// describe finds this rank's data in each stripe of a round, from a unit of it on.
func (t *Transfer) describe(own *side, at, start, width int) {
	own.strips = own.strips[:0]
	for rank := range own.notices {
		origin, before, units := start+rank*width, len(own.strips), 0
		if t.firstFrom(at) < origin+width {
			units = t.Where.Before(origin+width) - at
		}
		t.Where.Strips(at, units, func(s layout.Strip) bool {
			s.Offset -= origin
			own.strips = append(own.strips, s)
			return true
		})
		own.notices[rank] = notice{strips: len(own.strips) - before, units: units}
		at += units
	}
	next := t.firstFrom(at)
	for rank := range own.notices {
		own.notices[rank].next = next
	}
	own.count(t.Unit)
}

// tell gives each stripe's handler the places of the data in it.
func (t *Transfer) tell(ctx context.Context, own, stripe *side) error {
	var first, second engine.Collective
	call.Alltoall(&first, t.Place, notices, bufferOf(stripe.notices), bufferOf(own.notices))
	if err := t.do(ctx, &first); err != nil {
		return err
	}
	stripe.strips = append(stripe.strips[:0], make([]layout.Strip, stripe.count(t.Unit))...)
	call.Alltoallv(&second, t.Place, strips, bufferOf(stripe.strips), stripe.stripCounts, bufferOf(own.strips), own.stripCounts)
	return t.do(ctx, &second)
}

// move trades a round's data, and reads or writes this rank's stripe, which starts at origin.
func (t *Transfer) move(ctx context.Context, own, stripe *side, data layout.Region, buf []byte, origin int) error {
	parts := make([]*layout.Layout, len(stripe.strips))
	for i, s := range stripe.strips {
		parts[i] = s.Layout()
	}
	places := layout.Concat(parts...)
	low, high := places.Bounds()
	region, _ := places.Over(buf, t.Unit) // the strips were cut to the stripe
	used, position := buf[low*t.Unit:high*t.Unit], t.position(origin+low)

	var k engine.Collective
	if !t.Write {
		t.access(used, position)
		call.Alltoallv(&k, t.Place, datatype.Bytes, call.Buffer{Len: own.total}, own.bytes, call.Buffer{Len: stripe.total}, stripe.bytes)
		call.Spread(&k, data, region)
		return t.do(ctx, &k)
	}
	if covered(places) < high-low {
		t.readGaps(used, position)
	}
	call.Alltoallv(&k, t.Place, datatype.Bytes, call.Buffer{Len: stripe.total}, stripe.bytes, call.Buffer{Len: own.total}, own.bytes)
	call.Spread(&k, region, data)
	if err := t.do(ctx, &k); err != nil {
		return err
	}
	t.access(used, position)
	return nil
}

// readGaps reads what lies between the pieces of a stripe, so that one write keeps it. No
// other rank touches the stripe meanwhile.
func (t *Transfer) readGaps(buf []byte, position int64) {
	n, err := t.File.ReadAt(buf, position)
	clear(buf[n:])
	if !errors.Is(err, io.EOF) && t.failure == nil {
		t.failure = err
	}
}

// covered counts the units that are in at least one run.
func covered(l *layout.Layout) (units int) {
	if l.Ascending() {
		return l.Size()
	}
	_, high := l.Bounds()
	marks := make([]uint64, high/64+1)
	for at, n := range l.Runs {
		for n > 0 {
			some := min(n, 64-at%64)
			marks[at/64] |= math.MaxUint64 >> (64 - some) << (at % 64)
			at, n = at+some, n-some
		}
	}
	for _, word := range marks {
		units += bits.OnesCount64(word)
	}
	return units
}
