package collective_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/internal/endpoint"
)

// reduces checks an Allreduce in which rank r gives values[r].
func reduces[T comparable](ctx context.Context, c comm, op collective.Op, want T, values ...T) error {
	got := filled(67, values[c.Rank()])
	return errors.Join(collective.Allreduce(ctx, c, got, got, op), same(fmt.Sprintf("%v of %T", op, want), got, filled(67, want)))
}

func integers[T ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr](ctx context.Context, c comm) (err error) {
	ones := ^T(0)
	for _, test := range []struct {
		op   collective.Op
		want T
	}{
		{collective.Sum, 6 + ones + 3}, {collective.Prod, 6 * ones * 3}, {collective.Min, min(3, ones)}, {collective.Max, max(6, ones)},
		{collective.And, 2}, {collective.Or, ones}, {collective.Xor, 5 ^ ones}, {collective.LogicalAnd, 1}, {collective.LogicalXor, 1},
	} {
		err = errors.Join(err, reduces(ctx, c, test.op, test.want, 6, ones, 3))
	}
	return err
}

type celsius float32

func TestEveryTypeAndOperator(t *testing.T) {
	type at = collective.Located[float32]
	half, brain := collective.NewFloat16, collective.NewBFloat16
	collectivetest.Run(t, 3, func(ctx context.Context, c comm) error {
		zero, nan := []float64{math.Copysign(0, float64(1-c.Rank()))}, []float64{[]float64{1, math.NaN(), 3}[c.Rank()]}
		return errors.Join(
			integers[int](ctx, c), integers[int8](ctx, c), integers[int16](ctx, c), integers[int32](ctx, c), integers[int64](ctx, c),
			integers[uint](ctx, c), integers[uint8](ctx, c), integers[uint16](ctx, c), integers[uint32](ctx, c), integers[uint64](ctx, c),
			integers[uintptr](ctx, c),
			reduces[celsius](ctx, c, collective.Sum, 3.75, 0.25, 1.5, 2), reduces(ctx, c, collective.Prod, -3.0, 0.5, -2, 3),
			reduces[complex64](ctx, c, collective.Sum, 3+1i, 1, 2, 1i), reduces(ctx, c, collective.Prod, -2+0i, 1i, 2, 1i),
			reduces(ctx, c, collective.Sum, half(3.5), half(1), half(2), half(0.5)), reduces(ctx, c, collective.Min, brain(-2), brain(1), brain(-2), brain(-1)),
			reduces(ctx, c, collective.LogicalOr, true, false, true, false), reduces(ctx, c, collective.LogicalAnd, false, true, false, true),
			reduces(ctx, c, collective.MinLoc, at{1, 4}, at{1, 9}, at{2, 0}, at{1, 4}), reduces(ctx, c, collective.MaxLoc, at{2, 0}, at{1, 9}, at{2, 0}, at{1, 4}),
			collective.Allreduce(ctx, c, zero, zero, collective.Min), collective.Allreduce(ctx, c, nan, nan, collective.Max),
			same("-0 and NaN win", []bool{math.Signbit(zero[0]), math.IsNaN(nan[0])}, []bool{true, true}),
		)
	})
}

func wild(random *rand.Rand, n int) []float64 {
	return fill(n, func(int) float64 { return math.Ldexp(random.NormFloat64(), random.IntN(200)-100) })
}

func TestFloatSumsHaveTheSameBits(t *testing.T) {
	for _, wiring := range []string{"shm", "hosts"} {
		var results sync.Map
		newWorld(t, wiring, 5, nil).Run(func(ctx context.Context, c comm) error {
			for _, n := range []int{3, 3, 3, 20_000, 20_000, 20_000} {
				x := wild(rand.New(rand.NewPCG(1, uint64(c.Rank()))), n)
				for range rand.N(50) {
					runtime.Gosched()
				}
				err := collective.Allreduce(ctx, c, x, x, collective.Sum)
				first, _ := results.LoadOrStore(n, x)
				if err = errors.Join(err, same("sum", x, first.([]float64))); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

func TestExactSumIgnoresTheRankCount(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 3))
	values := wild(random, 500)
	for _, v := range values[:490] {
		values = append(values, -v*(1+0x1p-52))
	}
	random.Shuffle(len(values), reflect.Swapper(values))
	exact := new(big.Float).SetPrec(2200)
	for _, v := range values {
		exact.Add(exact, big.NewFloat(v))
	}
	want, _ := exact.Float64()
	for i, n := range []int{1, 2, 3, 5, 8} {
		newWorld(t, []string{"shm", "tcp"}[i%2], n, nil).Run(func(ctx context.Context, c comm) error {
			mine := values[len(values)*c.Rank()/n : len(values)*(c.Rank()+1)/n]
			later, request := collective.IexactSum(c, mine)
			got, err := collective.ExactSum(ctx, c, mine)
			_, waitErr := request.Wait(ctx)
			return errors.Join(err, waitErr, same("sum", []float64{got, later.Value()}, []float64{want, want}))
		})
	}
}

func equal[T any](what string, got, want T) error {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		return fmt.Errorf("%s: got %.200v, want %.200v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
	return nil
}

func TestVariableLengths(t *testing.T) {
	lengths := []int{0, 1, 5, 100_000}
	part := func(from, to int) []int32 {
		if n := lengths[(from+to)%4]; n > 0 {
			return fill(n, func(i int) int32 { return int32(i<<4 + from<<2 + to) })
		}
		return nil
	}
	everywhere(t, 4, func(ctx context.Context, c comm) error {
		me := c.Rank()
		out, in, firsts := fill(4, func(to int) []int32 { return part(me, to) }), fill(4, func(from int) []int32 { return part(from, me) }), fill(4, func(from int) []int32 { return part(from, 0) })
		var gathered, all, swapped [][]int32
		var scattered, cast []int32
		var sparse map[int][]int32
		total := make([]int32, lengths[me])
		err := collective.WaitAll(ctx, []collective.Request{ // all in flight at once
			collective.IgatherSlices(c, &gathered, out[0], 2), collective.IallgatherSlices(c, &all, out[0]),
			collective.IalltoallSlices(c, &swapped, out), collective.IscatterSlices(c, &scattered, out, 1),
			collective.IbcastSlice(c, &cast, out[0], 3), collective.IalltoallSparse(c, &sparse, map[int][]int32{0: out[0], me: out[me]}),
			collective.IreduceScatterv(c, total, filled[int32](100_006, 1), lengths, collective.Sum),
		})
		eq := func(a, b []int32) bool { return slices.Equal(a, b) }
		wantSparse := map[int][]int32{me: in[me]}
		for from := 1; me == 0 && from < 4; from++ {
			wantSparse[from] = in[from]
		}
		return errors.Join(err, same("scatter", scattered, in[1]), same("bcast", cast, firsts[3]), same("reduce", total, filled[int32](lengths[me], 4)),
			same("gather, allgather, alltoall, sparse", []bool{
				me != 2 && gathered == nil || slices.EqualFunc(gathered, firsts, eq), slices.EqualFunc(all, firsts, eq),
				slices.EqualFunc(swapped, in, eq), maps.EqualFunc(sparse, wantSparse, eq),
			}, filled(4, true)))
	})
}

type person struct {
	Name   string
	Scores map[string]float64
}

func TestValues(t *testing.T) {
	of := func(rank int) person {
		return person{fmt.Sprint("rank ", rank), map[string]float64{"x": float64(rank)}}
	}
	collectivetest.Run(t, 3, func(ctx context.Context, c comm) error {
		me, everyone := c.Rank(), fill(3, of)
		cast, castErr := collective.BcastValue(ctx, c, of(me), 1)
		all, allErr := collective.AllgatherValue(ctx, c, of(me))
		gathered, gatherErr := collective.GatherValue(ctx, c, of(me), 0)
		swapped, swapErr := collective.AlltoallValue(ctx, c, everyone)
		var scattered person
		_, scatterErr := collective.IscatterValue(c, &scattered, everyone, 2).Wait(ctx)
		sendErr := errors.Join(collective.SendValue(ctx, c, of(me), (me+1)%3, 0), collective.SendValue(ctx, c, 300, (me+1)%3, 0))
		got, s, recvErr := collective.RecvValue[person](ctx, c, collective.AnySource, 0)
		_, _, wrongType := collective.RecvValue[int8](ctx, c, s.Source, 0)
		return errors.Join(castErr, allErr, gatherErr, swapErr, scatterErr, sendErr, recvErr, is(wrongType, collective.ErrMismatch),
			equal("bcast", cast, of(1)), equal("allgather", all, everyone), equal("gather", gathered, everyone[:3*(1-min(me, 1))]),
			equal("alltoall", swapped, filled(3, of(me))), equal("scatter", scattered, of(me)), equal("recv", got, of((me+2)%3)))
	})
}

func TestSplit(t *testing.T) {
	hosts := []string{"a", "b", "a", "b", "b"}
	newWorld(t, "inproc", 5, func(cfg *endpoint.Config) { cfg.Hosts = hosts }).Run(func(ctx context.Context, c comm) error {
		members := func(part comm, err error) []int {
			if part == nil {
				return nil
			}
			defer part.Free()
			all := make([]int, part.Size())
			_ = collective.Allgather(ctx, part, all, []int{c.Rank()}) // an error leaves zeros
			return all
		}
		me := c.Rank()
		return errors.Join(
			same("split", members(c.Split(ctx, []int{7, 0, 7, -1, 7}[me], -me/2)), [][]int{{4, 2, 0}, {1}, {4, 2, 0}, nil, {4, 2, 0}}[me]),
			same("host", members(c.SplitByHost(ctx)), map[string][]int{"a": {0, 2}, "b": {1, 3, 4}}[hosts[me]]))
	})
}

func TestCommsDoNotLeak(t *testing.T) {
	heap := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	collectivetest.Run(t, 2, func(ctx context.Context, c comm) error {
		var sizes []int
		for _, round := range []struct{ total, held int }{{100, 1}, {10_000, 1}, {3000, 3000}} {
			var held []comm
			for range round.total {
				part, err := c.Split(ctx, 0, 0)
				if err == nil {
					err = part.Barrier(ctx)
				}
				if err != nil {
					return err
				}
				for held = append(held, part); len(held) == round.held; held = nil {
					for _, part := range held {
						part.Free()
					}
				}
			}
			if err := c.Barrier(ctx); err != nil {
				return err
			}
			sizes = append(sizes, heap())
		}
		if sizes[2] > sizes[0]+1<<20 {
			return fmt.Errorf("the heap grew: %v", sizes)
		}
		return c.Barrier(ctx)
	})
}

func TestGrid(t *testing.T) {
	collectivetest.Run(t, 6, func(ctx context.Context, c comm) error {
		g, err := collective.NewGrid(ctx, c, []int{0, 1, 0}, []bool{false, true, true})
		if err != nil {
			return err
		}
		me := g.Rank()
		faces := []int{me - 2, me + 2, me, me, me ^ 1, me ^ 1}
		ranks, wantRanks, blocks, wantBlocks := filled(6, -1), filled(6, -1), filled(6, -1), filled(6, -1)
		for face, peer := range faces {
			if peer >= 0 && peer < 6 {
				wantRanks[face], wantBlocks[face] = peer, 10*peer+(face^1)
			}
		}
		sent := fill(6, func(face int) int { return 10*me + face })
		inPlace, wantInPlace := slices.Clone(sent[2:]), wantBlocks[2:]
		err = errors.Join(collective.NeighborAllgather(ctx, g, ranks, []int{me}), collective.NeighborAlltoall(ctx, g, blocks, sent),
			collective.NeighborAlltoallv(ctx, g, inPlace, inPlace, []int{0, 0, 1, 1, 1, 1}))
		column, subErr := g.Sub(ctx, 0)
		if err = errors.Join(err, subErr); err != nil {
			return err
		}
		_, uneven := collective.NewGrid(ctx, column.Comm, []int{2, 0}, nil)
		return errors.Join(same("dims", g.Dims(), []int{3, 1, 2}), same("coords", g.Coords(me), []int{me / 2, 0, me % 2}),
			same("ranks", ranks, wantRanks), same("blocks", blocks, wantBlocks), same("in place", inPlace, wantInPlace),
			same("column", []int{column.Size(), column.Rank()}, []int{3, me / 2}), is(uneven, collective.ErrArgument))
	})
}

func TestShare(t *testing.T) {
	newWorld(t, "hosts", 3, nil).Run(func(ctx context.Context, c comm) error {
		buf, err := collective.Alloc[int](c, 1000)
		if err != nil {
			return err
		}
		buf[10] = c.Rank() + 1
		views, err := collective.Share(ctx, c, buf[10:11])
		err = errors.Join(err, equal("views", views, [][][]int{{{1}, {2}, nil}, {nil, nil, {3}}}[c.Rank()/2]), c.Barrier(ctx))
		if c.Rank() < 2 {
			err = errors.Join(err, is(collective.Release(c, buf[1:]), collective.ErrArgument))
		}
		return errors.Join(err, collective.Release(c, buf))
	})
}

// steadyAllocations has every rank repeat a step, and returns on rank 0 what two rounds of all
// allocate. A rank's first sleep and its questions to a late peer allocate, and a busy machine
// can cause those at any time, so the lowest of many tries counts. testing.AllocsPerRun would
// leave the ranks one thread, which makes each of them late.
func steadyAllocations(c comm, step func()) uint64 {
	const warm, tries = 10, 20
	for range warm + c.Rank()*tries*2 {
		step()
	}
	if c.Rank() > 0 {
		return 0
	}
	var before, after runtime.MemStats
	return slices.Min(fill(tries, func(int) uint64 {
		runtime.ReadMemStats(&before)
		step()
		step()
		runtime.ReadMemStats(&after)
		return after.Mallocs - before.Mallocs
	}))
}

// largeForAllocations shrinks a count for the race detector, under which a round of large
// messages takes so long that the ranks ask each other why they are late.
func largeForAllocations(n int) int {
	if testing.Short() {
		return n / 25
	}
	return n
}

func TestSteadyCallsDoNotAllocate(t *testing.T) {
	for _, wiring := range []string{"shm", "tcp"} {
		for _, n := range []int{1, 128, largeForAllocations(200_000)} {
			w, ctx := newWorld(t, wiring, 2, nil), t.Context()
			counts := []int{n, n}
			steps := fill(2, func(rank int) func() {
				c, dst, src := w.Endpoints[rank].World(), make([]float64, 2*n), make([]float64, 2*n)
				return func() {
					_, err := collective.Sendrecv(ctx, c, dst, 1-rank, 0, src, 1-rank, 0)
					_, waitErr := collective.Iallreduce(c, dst, dst, collective.Max).Wait(ctx)
					err = cmp.Or(err, waitErr, c.Barrier(ctx), collective.Bcast(ctx, c, dst, 1), collective.Allreduce(ctx, c, dst, src, collective.Sum),
						collective.Allgather(ctx, c, dst, src[:n]), collective.ReduceScatter(ctx, c, dst[:n], src, collective.Sum),
						collective.Alltoall(ctx, c, dst, src), collective.Alltoallv(ctx, c, dst, counts, src, counts))
					if err != nil {
						t.Error(err)
					}
				}
			})
			w.Run(func(_ context.Context, c comm) error {
				if allocs := steadyAllocations(c, steps[c.Rank()]); allocs > 0 {
					return fmt.Errorf("%s, %d elements: %v allocations in two rounds", wiring, n, allocs)
				}
				return nil
			})
		}
	}
}

func TestElementsThatPiecesCutDoNotAllocate(t *testing.T) {
	type row [500]float64
	last := collective.SliceFunc("last", false, func(dst, _, b []row) { copy(dst, b) })
	newWorld(t, "shm", 2, nil).Run(func(ctx context.Context, c comm) (err error) {
		dst, src := make([]row, 22), make([]row, 22)
		if allocs := steadyAllocations(c, func() { err = cmp.Or(err, collective.Allreduce(ctx, c, dst, src, last)) }); allocs > 0 {
			return fmt.Errorf("%v allocations in two rounds", allocs)
		}
		return err
	})
}

func TestSlicesAreSentHoweverTheyLieInMemory(t *testing.T) {
	for name, cut := range map[string]func(s []int) [][]int{
		"in order":    func(s []int) [][]int { return [][]int{s[1:3], nil, s[3:5]} },
		"with a gap":  func(s []int) [][]int { return [][]int{s[:1], s[1:2], s[3:]} },
		"reversed":    func(s []int) [][]int { return [][]int{s[4:], s[2:4], s[:2]} },
		"overlapping": func(s []int) [][]int { return [][]int{s[:2], s[:2], s[1:]} },
		"clipped":     func(s []int) [][]int { return [][]int{s[:1:2], s[1:4], s[4:]} },
	} {
		of := func(rank int) []int { return fill(6, func(i int) int { return 10*rank + i }) }
		collectivetest.Run(t, 3, func(ctx context.Context, c comm) error {
			me, src := c.Rank(), of(c.Rank())
			got, err := collective.AlltoallSlices(ctx, c, cut(src))
			for from := range got {
				err = errors.Join(err, same(name, got[from], cut(of(from))[me]))
			}
			part, scatterErr := collective.ScatterSlices(ctx, c, cut(src), 1)
			return errors.Join(err, scatterErr, same(name, part, cut(of(1))[me]), same("src", src, of(me)))
		})
	}
}

func TestASliceOfNumbersIsAValueLikeAnyOther(t *testing.T) {
	collectivetest.Run(t, 1, func(ctx context.Context, c comm) error {
		sent := []float32{1.5, -2, 3}
		for _, v := range [][]float32{sent, sent, sent, sent, nil, {}} {
			if err := collective.SendValue(ctx, c, v, 0, 0); err != nil {
				return err
			}
		}
		plain, _, plainErr := collective.RecvValue[[]float32](ctx, c, 0, 0)
		pointer, _, pointerErr := collective.RecvValue[*[]float32](ctx, c, 0, 0)
		boxed, _, boxedErr := collective.RecvValue[any](ctx, c, 0, 0)
		_, _, wrongType := collective.RecvValue[[]int32](ctx, c, 0, 0)
		none, _, noneErr := collective.RecvValue[[]float32](ctx, c, 0, 0)
		empty, _, emptyErr := collective.RecvValue[[]float32](ctx, c, 0, 0)
		ints, intsErr := collective.BcastValue(ctx, c, []int{-1 << 62, 7}, 0)
		if err := errors.Join(plainErr, pointerErr, boxedErr, noneErr, emptyErr, intsErr, is(wrongType, collective.ErrMismatch)); err != nil {
			return err
		}
		if fmt.Sprint(boxed) != fmt.Sprint(sent) || none != nil || empty == nil {
			return fmt.Errorf("got %#v, %#v and %#v", boxed, none, empty)
		}
		return errors.Join(same("plain", plain, sent), same("pointer", *pointer, sent), same("ints", ints, []int{-1 << 62, 7}))
	})
}
