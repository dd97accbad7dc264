package fileio

import (
	"context"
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
	own, stripe, staging := newSide(t.Place.Size), newSide(t.Place.Size), takeBuffer()
	defer staging.release()
	buf := staging[:]
	if t.Unit > stripeBytes {
		buf = make([]byte, t.Unit)
	}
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
	places := layoutOf(stripe.strips)
	region, _ := places.Over(buf, t.Unit) // the strips were cut to the stripe
	a := Access{Write: t.Write, Base: t.position(origin), Unit: t.Unit}

	var k engine.Collective
	if !t.Write {
		low, high := places.Bounds()
		a.Base, a.Data = t.position(origin+low), layout.Plain(buf[low*t.Unit:high*t.Unit])
		t.access(ctx, a, false)
		call.Alltoallv(&k, t.Place, datatype.Bytes, call.Buffer{Len: own.total}, own.bytes, call.Buffer{Len: stripe.total}, stripe.bytes)
		call.Spread(&k, data, region)
		return t.do(ctx, &k)
	}
	call.Alltoallv(&k, t.Place, datatype.Bytes, call.Buffer{Len: stripe.total}, stripe.bytes, call.Buffer{Len: own.total}, own.bytes)
	call.Spread(&k, region, data)
	if err := t.do(ctx, &k); err != nil {
		return err
	}
	a.Where = covered(places)
	a.Data, _ = a.Where.Over(buf, t.Unit)
	t.access(ctx, a, false)
	return nil
}

// layoutOf returns the runs of some strips. It lists those that stand alone, as irregular data's do.
func layoutOf(strips []layout.Strip) *layout.Layout {
	var parts []*layout.Layout
	var offsets, lengths []int
	for i, s := range strips {
		if s.Count > 1 {
			parts = append(parts, s.Layout())
			continue
		}
		offsets, lengths = append(offsets, s.Offset), append(lengths, s.Length)
		if i+1 == len(strips) || strips[i+1].Count > 1 {
			parts, offsets, lengths = append(parts, layout.List(offsets, lengths)), offsets[:0], lengths[:0]
		}
	}
	return layout.Concat(parts...)
}

// covered returns the units that are in at least one run, in ascending order.
func covered(l *layout.Layout) *layout.Layout {
	if l.Ascending() {
		return l
	}
	low, high := l.Bounds()
	first := low / 64
	marks := make([]uint64, high/64+1-first)
	for at, n := range l.Runs {
		for n > 0 {
			some := min(n, 64-at%64)
			marks[at/64-first] |= math.MaxUint64 >> (64 - some) << (at % 64)
			at, n = at+some, n-some
		}
	}
	// A run starts or ends wherever a bit differs from the one before.
	var offsets, lengths []int
	var carry uint64
	for i, word := range marks {
		for edges := word ^ (word<<1 | carry); edges != 0; edges &= edges - 1 {
			if at := 64*(first+i) + bits.TrailingZeros64(edges); len(offsets) == len(lengths) {
				offsets = append(offsets, at)
			} else {
				lengths = append(lengths, at-offsets[len(lengths)])
			}
		}
		carry = word >> 63
	}
	return layout.List(offsets, lengths)
}
