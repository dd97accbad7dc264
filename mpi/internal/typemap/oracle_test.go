package typemap

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// entry is a scalar or a marker of a type map, as the standard writes it.
type entry struct {
	of *Type
	at int
}

// model is a type map spelt out. Its bounds are entries too: markers if they stick.
type model struct {
	entries []entry
	ends    []int // of what the bounds enclose if no marker says otherwise
}

var lbMarker, ubMarker = Named("MPI_LB"), Named("MPI_UB")

func modelOf(name string) model {
	t := Named(name)
	switch name {
	case "MPI_DOUBLE_INT":
		return model{[]entry{{Named("MPI_DOUBLE"), 0}, {Named("MPI_INT"), 8}}, []int{0, 16}}
	case "MPI_SHORT_INT":
		return model{[]entry{{Named("MPI_SHORT"), 0}, {Named("MPI_INT"), 4}}, []int{0, 8}}
	}
	return model{[]entry{{t, 0}}, []int{0, t.Size()}}
}

func (m model) marks(marker *Type) (at []int) {
	for _, e := range m.entries {
		if e.of == marker {
			at = append(at, e.at)
		}
	}
	return at
}

func (m model) bounds() (lb, ub int) {
	if len(m.ends) > 0 {
		lb, ub = slices.Min(m.ends), slices.Max(m.ends)
	}
	if at := m.marks(lbMarker); at != nil {
		lb = slices.Min(at)
	}
	if at := m.marks(ubMarker); at != nil {
		ub = slices.Max(at)
	}
	return lb, ub
}

func (m model) extent() int {
	lb, ub := m.bounds()
	return ub - lb
}

func (m model) data() []entry {
	return slices.DeleteFunc(slices.Clone(m.entries), func(e entry) bool { return e.of.Size() == 0 })
}

// add appends count elements of old from an offset on.
func (m *model) add(old model, offset, count int) {
	for i, extent := 0, old.extent(); i < count; i++ {
		for _, e := range old.entries {
			m.entries = append(m.entries, entry{e.of, e.at + offset + i*extent})
		}
		for _, end := range old.ends {
			m.ends = append(m.ends, end+offset+i*extent)
		}
	}
}

func (m model) padded() model {
	align := 1
	for _, e := range m.data() {
		align = max(align, e.of.scalar.width)
	}
	for m.marks(ubMarker) == nil && m.extent() > 0 && m.extent()%align != 0 {
		m.ends = append(m.ends, slices.Max(m.ends)+1)
	}
	return m
}

func (m model) resized(lb, extent int) model {
	return model{entries: append(m.data(), entry{lbMarker, lb}, entry{ubMarker, lb + extent})}
}

// picked is the elements of an array for whose every index has(d, index) holds.
func (m model) picked(sizes []int, order Order, has func(d, index int) bool) model {
	var all model
	total := 1
	for _, n := range sizes {
		total *= n
	}
	for flat := range total {
		rest, taken := flat, true
		for i := range sizes {
			d := i
			if order == LastFastest {
				d = len(sizes) - 1 - i
			}
			taken, rest = taken && has(d, rest%sizes[d]), rest/sizes[d]
		}
		if taken {
			all.add(m, flat*m.extent(), 1)
		}
	}
	return all.resized(0, total*m.extent())
}

// generator builds a random type and its model side by side.
type generator struct {
	*rand.Rand
	t *testing.T
}

func (g generator) must(t *Type, err error) *Type {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
	return t
}

func (g generator) between(low, high int) int { return low + g.IntN(high-low+1) }

func (g generator) list(n, low, high int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = g.between(low, high)
	}
	return list
}

var leaves = []string{"MPI_CHAR", "MPI_BYTE", "MPI_SHORT", "MPI_INT", "MPI_FLOAT", "MPI_DOUBLE", "MPI_C_COMPLEX", "MPI_DOUBLE_INT", "MPI_SHORT_INT"}

func (g generator) random(depth int) (*Type, model) {
	if depth == 0 {
		name := leaves[g.IntN(len(leaves))]
		return Named(name), modelOf(name)
	}
	old, of := g.random(g.between(depth/2, depth-1))
	var m model
	n, length, unit := g.between(0, 4), g.between(0, 3), of.extent()
	if depth == 1 && g.IntN(4) == 0 {
		n = 24
	}
	lengths, places := g.list(n, 0, 2), g.list(n, -4, 6)
	slices.Sort(lengths[n/3:]) // for stretches of like blocks
	blocks := func(length func(i int) int, place func(i int) int) model {
		for i := range n {
			m.add(of, place(i), length(i))
		}
		return m
	}
	same, listed := func(int) int { return length }, func(i int) int { return lengths[i] }
	inElements, inBytes := func(i int) int { return places[i] * unit }, func(i int) int { return places[i] }
	switch stride := g.between(-3, 5); g.IntN(12) {
	case 0:
		m.add(of, 0, n)
		return g.must(Contiguous(n, old)), m
	case 1:
		return g.must(Vector(n, length, stride, old)), blocks(same, func(i int) int { return i * stride * unit })
	case 2:
		return g.must(HVector(n, length, stride*7, old)), blocks(same, func(i int) int { return i * stride * 7 })
	case 3:
		return g.must(Indexed(lengths, places, old)), blocks(listed, inElements)
	case 4:
		return g.must(HIndexed(lengths, places, old)), blocks(listed, inBytes)
	case 5:
		return g.must(IndexedBlock(length, places, old)), blocks(same, inElements)
	case 6:
		return g.must(HIndexedBlock(length, places, old)), blocks(same, inBytes)
	case 7:
		lb, extent := g.between(-8, 8), g.between(-8, 40)
		return g.must(Resized(old, lb, extent)), of.resized(lb, extent)
	case 8:
		return Dup(old), of
	case 9:
		return g.subarray(old, of)
	case 10:
		return g.darray(old, of)
	}
	return g.structure(depth)
}

func (g generator) structure(depth int) (*Type, model) {
	n := g.between(1, 4)
	lengths, places, types := g.list(n, 0, 2), g.list(n, -20, 60), make([]*Type, n)
	var m model
	for i := range n {
		var of model
		types[i], of = g.random(g.IntN(depth))
		m.add(of, places[i], lengths[i])
	}
	if g.IntN(4) == 0 {
		lengths, places, types = append(lengths, 1, 1), append(places, g.list(2, -20, 60)...), append(types, lbMarker, ubMarker)
		m.entries = append(m.entries, entry{lbMarker, places[n]}, entry{ubMarker, places[n+1]})
	}
	return g.must(Struct(lengths, places, types)), m.padded()
}

func (g generator) subarray(old *Type, of model) (*Type, model) {
	sizes, order := g.list(g.between(1, 3), 1, 3), Order(g.IntN(2))
	var starts, subsizes []int
	for d, n := range sizes {
		starts = append(starts, g.IntN(n))
		subsizes = append(subsizes, g.between(0, n-starts[d]))
	}
	return g.must(Subarray(sizes, subsizes, starts, order, old)), of.picked(sizes, order, func(d, i int) bool {
		return starts[d] <= i && i < starts[d]+subsizes[d]
	})
}

func (g generator) darray(old *Type, of model) (*Type, model) {
	sizes, grid, lengths, order := g.list(2, 1, 7), g.list(2, 1, 3), g.list(2, 1, 3), Order(g.IntN(2))
	asked, distributions := slices.Clone(lengths), []Distribution{Cyclic, Cyclic}
	for d := range sizes {
		switch share := (sizes[d] + grid[d] - 1) / grid[d]; g.IntN(6) {
		case 0:
			distributions[d], grid[d] = Undistributed, 1
		case 1:
			distributions[d], asked[d], lengths[d] = Block, DefaultBlock, share
		case 2:
			distributions[d], asked[d], lengths[d] = Block, share+1, share+1
		case 3:
			asked[d], lengths[d] = DefaultBlock, 1
		}
	}
	place := []int{g.IntN(grid[0]), g.IntN(grid[1])}
	t := g.must(Darray(grid[0]*grid[1], place[0]*grid[1]+place[1], sizes, distributions, asked, grid, order, old))
	return t, of.picked(sizes, order, func(d, i int) bool { return i/lengths[d]%grid[d] == place[d] })
}
