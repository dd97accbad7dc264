package partition

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestBlocksCoverEveryItemOnce(t *testing.T) {
	for n := range 40 {
		for parts := 1; parts < 20; parts++ {
			next := 0
			for i := range parts {
				r := Block(n, parts, i)
				if r.Lo != next || r.Len() < n/parts || r.Len() > n/parts+1 {
					t.Fatalf("Block(%d, %d, %d) = %v after %d", n, parts, i, r, next)
				}
				for ; next < r.Hi; next++ {
					if got := BlockOwner(n, parts, next); got != i {
						t.Fatalf("BlockOwner(%d, %d, %d) = %d, want %d", n, parts, next, got, i)
					}
				}
			}
			if next != n {
				t.Fatalf("%d parts cover %d of %d items", parts, next, n)
			}
		}
	}
}

func TestBlocksDoNotOverflow(t *testing.T) {
	for i := range 1000 {
		r := Block(math.MaxInt, 1000, i)
		if BlockOwner(math.MaxInt, 1000, r.Lo) != i || BlockOwner(math.MaxInt, 1000, r.Hi-1) != i {
			t.Fatalf("part %d is %v, but does not own its ends", i, r)
		}
	}
}

func sum(weights []int64) (total int64) {
	for _, w := range weights {
		total += w
	}
	return total
}

func lightestByExhaustion(weights []int64, parts int) int64 {
	best := sum(weights)
	for cut := 0; parts > 1 && cut <= len(weights); cut++ {
		best = min(best, max(sum(weights[:cut]), lightestByExhaustion(weights[cut:], parts-1)))
	}
	return best
}

func TestWeightedIsOptimal(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		weights := make([]int64, random.IntN(10))
		for i := range weights {
			weights[i] = random.Int64N(1 << random.IntN(7))
		}
		parts := 1 + random.IntN(5)
		ranges := Weighted(weights, parts)
		next, heaviest := 0, int64(0)
		for _, r := range ranges {
			if r.Lo != next {
				t.Fatalf("Weighted(%v, %d) = %v has a gap", weights, parts, ranges)
			}
			next, heaviest = r.Hi, max(heaviest, sum(weights[r.Lo:r.Hi]))
		}
		if want := lightestByExhaustion(weights, parts); next != len(weights) || len(ranges) != parts || heaviest != want {
			t.Fatalf("Weighted(%v, %d) = %v with heaviest %d, want %d", weights, parts, ranges, heaviest, want)
		}
	}
}

func TestWeightedSharesWhatIsLeftEvenly(t *testing.T) {
	got := Weighted([]int64{100, 1, 1, 1, 1, 1, 1}, 4)
	if want := []Range{{0, 1}, {1, 3}, {3, 5}, {5, 7}}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestHashIsLinearAndEven(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	h := NewHash(254, 64, 7)
	for range 200 {
		var a, b, both [4]uint64
		for i := range a {
			a[i], b[i] = random.Uint64(), random.Uint64()
			both[i] = a[i] ^ b[i]
		}
		if h.Bucket(both[:]) != h.Bucket(a[:])^h.Bucket(b[:]) {
			t.Fatalf("not linear on %x and %x", a, b)
		}
	}
	for seed := range uint64(50) {
		h := NewHash(8, 7, seed)
		keys := make([]int, 1<<h.Bits())
		for key := range uint64(256) {
			keys[h.Bucket([]uint64{key})]++
		}
		if slices.Max(keys) != 2 {
			t.Fatalf("seed %d gives uneven buckets: %v", seed, keys)
		}
	}
	if got := HashFromRows([][]uint64{{1, 0}, {2, 1}}).Bucket([]uint64{3, 1}); got != 1 {
		t.Fatalf("bucket by given rows is %d, want 1", got)
	}
}

func TestPlanAgreesWithEveryBucket(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	var p Plan
	for range 300 {
		bucketBits, ranks := random.IntN(8), 1+random.IntN(9)
		m := NewBuckets(bucketBits, ranks)
		deltas := make([]uint64, random.IntN(4))
		for i := range deltas {
			deltas[i] = random.Uint64N(1 << bucketBits)
		}
		for rank := range ranks {
			var want Plan
			for b := range uint64(1) << bucketBits {
				for _, d := range deltas {
					switch from, to := m.Owner(b), m.Owner(b^d); {
					case from == rank && to == rank:
						want.Local = append(want.Local, d)
					case from == rank:
						want.Remote, want.Sends = append(want.Remote, d), append(want.Sends, Route{to, d})
					case to == rank:
						want.Recvs = append(want.Recvs, Route{from, d})
					}
				}
			}
			m.Plan(&p, rank, deltas)
			if !isSetOf(p.Local, want.Local) || !isSetOf(p.Remote, want.Remote) || !isSetOf(p.Sends, want.Sends) || !isSetOf(p.Recvs, want.Recvs) {
				t.Fatalf("rank %d of %d, 2^%d buckets, deltas %v: got %v, want the set of %v", rank, ranks, bucketBits, deltas, p, want)
			}
			if ranks&(ranks-1) == 0 && len(p.Sends) != len(p.Remote) {
				t.Fatalf("%d ranks: %v has more than one partner per delta", ranks, p)
			}
			if m.Range(rank).Len() > m.Positions() {
				t.Fatalf("rank %d holds %v, above %d positions", rank, m.Range(rank), m.Positions())
			}
		}
	}
	if n := testing.AllocsPerRun(10, func() { NewBuckets(40, 7).Plan(&p, 3, []uint64{1 << 39, 5}) }); n != 0 {
		t.Errorf("a reused plan allocates %v times", n)
	}
}

func isSetOf[T comparable](got, repeated []T) bool {
	set := map[T]bool{}
	for _, v := range repeated {
		set[v] = true
	}
	for _, v := range got {
		if !set[v] {
			return false
		}
		delete(set, v)
	}
	return len(set) == 0
}

func TestOrder(t *testing.T) {
	got := Order(nil, []Route{{2, 1}, {0, 9}, {2, 0}, {0, 9}, {0, 3}})
	if want := []int{4, 1, 3, 2, 0}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestChunksNestAndAreFewest(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	for range 1000 {
		offsets := []int64{0}
		for range 1 + random.IntN(40) {
			offsets = append(offsets, offsets[len(offsets)-1]+random.Int64N(10))
		}
		positions, limit := len(offsets)-1, 7+random.Int64N(100)
		fits := func(count int) bool {
			for i := range count {
				r := Chunk(positions, count, i)
				if r.Lo != Chunk(positions, 2*count, 2*i).Lo {
					t.Fatalf("cuts of %d positions into %d do not nest", positions, count)
				}
				if offsets[r.Hi]-offsets[r.Lo] > limit {
					return false
				}
			}
			return true
		}
		switch count, p := CountChunks(offsets, limit); {
		case count == 0 && offsets[p+1]-offsets[p] <= limit:
			t.Fatalf("%v: position %d is within %d", offsets, p, limit)
		case count > 0 && (!fits(count) || !fits(2*count) || count > 1 && fits(count/2)):
			t.Fatalf("%v within %d: %d chunks are not the fewest", offsets, limit, count)
		}
	}
}

func TestBadArgumentsPanic(t *testing.T) {
	for name, f := range map[string]func(){
		"part":     func() { Block(4, 2, 2) },
		"item":     func() { BlockOwner(4, 2, 4) },
		"weight":   func() { Weighted([]int64{5, -1}, 2) },
		"overflow": func() { Weighted([]int64{math.MaxInt64, 1}, 2) },
		"bits":     func() { NewHash(4, 5, 0) },
		"rows":     func() { HashFromRows([][]uint64{{1}, {1, 2}}) },
		"delta":    func() { NewBuckets(3, 2).Plan(new(Plan), 0, []uint64{8}) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("no panic")
				}
			}()
			f()
		})
	}
}
