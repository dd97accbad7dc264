package typemap

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/rankwire/rankwire/internal/engine/datatype"
	"github.com/rankwire/rankwire/internal/reduce"
)

func newGenerator(t *testing.T, seed uint64) generator {
	return generator{rand.New(rand.NewPCG(seed, 16)), t}
}

func TestRandomTypesAgreeWithTheirTypeMaps(t *testing.T) {
	for seed := range uint64(3000) {
		g := newGenerator(t, seed)
		built, m := g.random(3)
		if lb, ub := m.bounds(); built.LB() != lb || built.Extent() != ub-lb {
			t.Fatalf("seed %d: lower bound %d and extent %d, want %d and %d", seed, built.LB(), built.Extent(), lb, ub-lb)
		}
		checkShape(t, built, m)
		if padded := g.must(Padded(built)); padded.Extent() != m.padded().extent() {
			t.Errorf("the padded extent is %d", padded.Extent())
		}
		count := g.between(0, 3)
		var all model
		all.add(m, 0, count)
		checkData(g, built, count, all.data())
		checkSignature(t, built, count, all.data())
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

func addresses(entries []entry) (all []int) {
	for _, e := range entries {
		for i := range e.of.Size() {
			all = append(all, e.at+i)
		}
	}
	return all
}

func isOneRun(addresses []int) bool {
	for i, at := range addresses {
		if at != addresses[0]+i {
			return false
		}
	}
	return true
}

func checkShape(t *testing.T, built *Type, m model) {
	want, low, high := addresses(m.data()), 0, 0
	if want != nil {
		low, high = slices.Min(want), slices.Max(want)+1
	}
	if built.Size() != len(want) || built.TrueLB() != low || built.TrueExtent() != high-low {
		t.Errorf("%d bytes in %d from %d on, want %d in %d from %d on", built.Size(), built.TrueExtent(), built.TrueLB(), len(want), high-low, low)
	}
	if dense := want == nil || isOneRun(want) && m.extent() == len(want); built.Dense() != dense {
		t.Errorf("Dense is %v", !dense)
	}
}

func checkData(g generator, built *Type, count int, entries []entry) {
	t, want := g.t, addresses(entries)
	var got []int
	for offset, n := range built.Layout(count).Runs {
		for i := range n {
			got = append(got, offset+i)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the layout has %v, want %v", got, want)
	}
	if want == nil {
		return
	}
	origin := max(-slices.Min(want), 0)
	memory := make([]byte, origin+max(slices.Max(want), 0)+1)
	for i := range memory {
		memory[i] = byte(i ^ i>>8*31)
	}
	base := unsafe.Pointer(&memory[origin])
	region, packed := built.Region(base, count), make([]byte, len(want))
	region.Pack(packed, 0)
	for i, at := range want {
		if packed[i] != memory[origin+at] {
			t.Fatalf("byte %d was not packed from %d", i, at)
		}
	}
	if within := built.Within(memory, -origin, count); &within.Reach()[0] != &region.Reach()[0] || within.Layout != region.Layout {
		t.Errorf("Within and Region differ")
	}
	if region.Len != len(want) || (region.Layout == nil) != isOneRun(want) {
		t.Errorf("a region of %d bytes with the layout %v for %v", region.Len, region.Layout, want)
	}

	var bigEndian []byte
	for _, e := range entries {
		for number := range slices.Chunk(slices.Clone(memory[origin+e.at:][:e.of.Size()]), e.of.scalar.width) {
			slices.Reverse(number)
			bigEndian = append(bigEndian, number...)
		}
	}
	external := make([]byte, count*built.ExternalSize())
	built.PackExternal(external, base, count)
	clear(memory)
	built.UnpackExternal(base, count, external)
	again := make([]byte, len(packed))
	region.Pack(again, 0)
	if !bytes.Equal(external, bigEndian) || !bytes.Equal(again, packed) {
		t.Errorf("%x is %x in external32 and then %x, want %x", packed, external, again, bigEndian)
	}
}

func checkSignature(t *testing.T, built *Type, count int, entries []entry) {
	var lengths []int
	var types []*Type
	size := 0
	for i, e := range entries {
		if n, whole := built.Elements(size); n != i || !whole || built.Bytes(i) != size {
			t.Errorf("%d bytes hold %d elements (whole: %v) and %d need %d", size, n, whole, i, built.Bytes(i))
		}
		if n, whole := built.Elements(size + 1); e.of.Size() > 1 && (n != i || whole) {
			t.Errorf("%d bytes hold %d elements (whole: %v), want %d and a piece", size+1, n, whole, i)
		}
		lengths, types, size = append(lengths, 1), append(types, e.of), size+e.of.Size()
	}
	flat, _ := Struct(lengths, lengths, types)
	if flat.Signature(1) != built.Signature(count) {
		t.Errorf("the signature depends on how the type was built")
	}
	if i := slices.IndexFunc(types, func(of *Type) bool {
		return of.Size() != types[0].Size() && of.scalar.numbers+types[0].scalar.numbers == 2
	}); i > 0 {
		types[0], types[i] = types[i], types[0]
		if swapped, _ := Struct(lengths, lengths, types); swapped.Signature(1) == flat.Signature(1) {
			t.Errorf("the signature does not depend on the order")
		}
	}
}

func TestPredefinedTypes(t *testing.T) {
	for name, want := range map[string][3]int{
		"MPI_LONG": {8, 8, 4}, "MPI_WCHAR": {4, 4, 2}, "MPI_LONG_LONG": {8, 8, 8}, "MPI_LB": {}, "MPIX_C_FLOAT16": {2, 2, 2},
		"MPI_SHORT_INT": {6, 8, 6}, "MPI_LONG_INT": {12, 16, 8}, "MPI_LONG_DOUBLE_INT": {20, 32, 20}, "MPI_COMPLEX32": {32, 32, 32},
	} {
		p := Named(name)
		if got := [3]int{p.Size(), p.Extent(), p.ExternalSize()}; got != want || p.Basic() != p {
			t.Errorf("%s has the size, extent and external size %v, want %v", name, got, want)
		}
	}
	if Named("MPI_DATATYPE_NULL") != nil || Pair(Named("MPI_SHORT"), Named("MPI_INT")) != Named("MPI_SHORT_INT") {
		t.Error("a wrong type was found")
	}
	g := newGenerator(t, 0)
	for name, got := range map[string]*Type{
		"MPI_REAL4": g.must(F90Real(6, -1)), "MPI_REAL8": g.must(F90Real(-1, 38)), "MPI_COMPLEX32": g.must(F90Complex(19, 1)),
		"MPI_INTEGER4": g.must(F90Integer(9)), "MPI_INTEGER8": g.must(F90Integer(10)),
	} {
		if got != Named(name) {
			t.Errorf("the kind is %s, want %s", got.Constant(), name)
		}
	}
}

func TestBasicIgnoresWhatHoldsNoData(t *testing.T) {
	g, integer, double, pair := newGenerator(t, 0), Named("MPI_INT"), Named("MPI_DOUBLE"), Named("MPI_2INT")
	of := func(lengths []int, types ...*Type) *Type { return g.must(Struct(lengths, lengths, types)) }
	mixed := of([]int{1, 1}, integer, double)
	for i, c := range []struct{ built, want *Type }{
		{of([]int{1, 0, 2, 0}, lbMarker, integer, double, integer), double},
		{g.must(Vector(2, 2, 3, pair)), pair},
		{g.must(Contiguous(0, integer)), integer},
		{of([]int{1, 1}, pair, integer), nil},
		{of([]int{1, 1}, mixed, integer), nil},
		{of([]int{0, 1}, integer, mixed), nil},
	} {
		element := datatype.Bytes
		if c.want == double || c.want == integer {
			element = c.want.Element()
		}
		if c.built.Basic() != c.want || c.built.Element() != element {
			t.Errorf("type %d has the wrong basic type, or the element %v", i, c.built.Element())
		}
	}
	if double.Element() != datatype.Scalar(8, reduce.Float64) {
		t.Errorf("a double is %v", double.Element())
	}
}

func TestCostFollowsTheDescription(t *testing.T) {
	g := newGenerator(t, 0)
	huge := g.must(Vector(1<<31, 3, 5, Named("MPI_DOUBLE_INT")))
	if n, whole := huge.Elements(huge.Size() - 4); n != 6<<31-1 || !whole || huge.Signature(4) != Named("MPI_DOUBLE_INT").Signature(12<<31) {
		t.Errorf("%d elements, or a wrong signature", n)
	}
	nested := Named("MPI_CHAR")
	for range 50 {
		nested = g.must(Struct([]int{1, 1, 1}, []int{nested.Extent() + 2, 0, -2}, []*Type{nested, nested, Named("MPI_SHORT")}))
	}
	if n, _ := nested.Elements(nested.Size() - 2); n != 1<<51-2 || nested.Layout(2).Size() != 2*nested.Size() {
		t.Errorf("%d elements", n)
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	integer, one, two := Named("MPI_INT"), []int{1}, []int{2}
	second := func(_ *Type, err error) error { return err }
	for i, c := range [][2]error{
		{second(Contiguous(-1, integer)), ErrCount},
		{second(Vector(1, -1, 1, integer)), ErrCount},
		{second(Indexed([]int{-1}, one, integer)), ErrCount},
		{second(Contiguous(1<<61, integer)), ErrOverflow},
		{second(Vector(2, 1, 1<<62, integer)), ErrOverflow},
		{second(IndexedBlock(1, []int{1 << 62}, integer)), ErrOverflow},
		{second(HIndexedBlock(1, []int{math.MinInt, 0}, integer)), ErrOverflow},
		{second(Resized(integer, 1, math.MaxInt)), ErrOverflow},
		{second(Subarray([]int{1 << 31, 1 << 31}, []int{1, 1}, []int{0, 0}, LastFastest, integer)), ErrOverflow},
		{second(Subarray(two, two, one, LastFastest, integer)), ErrArgument},
		{second(Subarray(nil, nil, nil, LastFastest, integer)), ErrArgument},
		{second(Darray(3, 0, two, []Distribution{Block}, one, two, LastFastest, integer)), ErrArgument},
		{second(Darray(2, 2, two, []Distribution{Block}, one, two, LastFastest, integer)), ErrArgument},
		{second(Darray(2, 0, []int{3}, []Distribution{Block}, one, two, LastFastest, integer)), ErrArgument},
		{second(F90Real(34, -1)), ErrArgument},
		{second(F90Complex(-1, -1)), ErrArgument},
		{second(F90Integer(39)), ErrArgument},
	} {
		if !errors.Is(c[0], c[1]) {
			t.Errorf("case %d gave %v, want %v", i, c[0], c[1])
		}
	}
	if !integer.Fits(1<<60) || integer.Fits(1<<61) || integer.Fits(-1) {
		t.Error("Fits is wrong")
	}
}

var absolute [4]int32

func TestAbsoluteAddressesNeedNoBase(t *testing.T) {
	absolute = [4]int32{1, 2, 3, 4}
	address := func(i int) int { return int(uintptr(unsafe.Pointer(&absolute[i]))) }
	for want, places := range map[[2]int32][]int{{4, 1}: {address(3), address(0)}, {2, 3}: {address(1), address(2)}} {
		region := newGenerator(t, 0).must(HIndexedBlock(1, places, Named("MPI_INT"))).Region(nil, 1)
		var got [2]int32
		region.Pack(bytesOf(got[:]), 0)
		if got != want {
			t.Errorf("packed %v, want %v", got, want)
		}
	}
}

func TestRegionsAreRemembered(t *testing.T) {
	column := newGenerator(t, 0).must(Vector(2, 1, 2, Named("MPI_CHAR")))
	base := unsafe.Pointer(new([64]byte))
	var threads sync.WaitGroup
	for range 4 {
		threads.Go(func() {
			for i := range 1000 {
				if n := column.Region(base, i%20).Len; n != i%20*2 {
					t.Errorf("%d elements have %d bytes", i%20, n)
				}
			}
		})
	}
	threads.Wait()
	if n := testing.AllocsPerRun(100, func() { _, _ = column.Region(base, 1), column.Region(base, 9) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func bytesOf[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), len(values)*int(unsafe.Sizeof(values[0])))
}
