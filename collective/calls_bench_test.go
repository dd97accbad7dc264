package collective_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/collective"
)

// operands are one rank's arguments, for blocks of some length.
type operands struct {
	c                    comm
	grid                 *collective.Grid
	one, other, all, out []float64   // a block each, and a block for each rank
	cut, apart           [][]float64 // all in blocks, and copies of those
	halo, haloOut        []float64
	ring                 map[int][]float64
	counts               []int
}

func newOperands(ctx context.Context, c comm, n int) (o *operands, err error) {
	p := c.Size()
	o = &operands{c: c, one: filled(n, 1.0), other: filled(n, 1.0), all: filled(n*p, 1.0), out: filled(n*p, 1.0),
		halo: filled(4*n, 1.0), haloOut: filled(4*n, 1.0), counts: filled(p, n)}
	for rank := range p {
		block := o.all[rank*n : (rank+1)*n]
		o.cut, o.apart = append(o.cut, block), append(o.apart, slices.Clone(block))
	}
	o.ring = map[int][]float64{(c.Rank() + 1) % p: o.one, (c.Rank() + p - 1) % p: o.other}
	o.grid, err = collective.NewGrid(ctx, c, []int{0, 0}, []bool{true, true})
	return o, err
}

func errOf[T any](_ T, err error) error { return err }

func (o *operands) calls(ctx context.Context) map[string]func() error {
	c, sum := o.c, collective.Sum
	add := func(a, b float64) float64 { return a + b }
	free, ordered := collective.Func("add", true, add), collective.Func("add", false, add)
	return map[string]func() error{
		"Allreduce":          func() error { return collective.Allreduce(ctx, c, o.other, o.one, sum) },
		"Iallreduce":         func() error { return errOf(collective.Iallreduce(c, o.other, o.one, sum).Wait(ctx)) },
		"Func":               func() error { return collective.Allreduce(ctx, c, o.other, o.one, free) },
		"OrderedFunc":        func() error { return collective.Allreduce(ctx, c, o.other, o.one, ordered) },
		"ExactSum":           func() error { return errOf(collective.ExactSum(ctx, c, o.one)) },
		"Scan":               func() error { return collective.Scan(ctx, c, o.other, o.one, sum) },
		"Exscan":             func() error { return collective.Exscan(ctx, c, o.other, o.one, sum) },
		"Bcast":              func() error { return collective.Bcast(ctx, c, o.one, 0) },
		"BcastSlice":         func() error { return errOf(collective.BcastSlice(ctx, c, o.one, 0)) },
		"BcastValue":         func() error { return errOf(collective.BcastValue(ctx, c, o.one, 0)) },
		"Gather":             func() error { return collective.Gather(ctx, c, o.out, o.one, 0) },
		"GatherSlices":       func() error { return errOf(collective.GatherSlices(ctx, c, o.one, 0)) },
		"Scatter":            func() error { return collective.Scatter(ctx, c, o.one, o.all, 0) },
		"ScatterSlices":      func() error { return errOf(collective.ScatterSlices(ctx, c, o.cut, 0)) },
		"Allgather":          func() error { return collective.Allgather(ctx, c, o.out, o.one) },
		"AllgatherSlices":    func() error { return errOf(collective.AllgatherSlices(ctx, c, o.one)) },
		"AllgatherValue":     func() error { return errOf(collective.AllgatherValue(ctx, c, o.one)) },
		"Alltoallv":          func() error { return collective.Alltoallv(ctx, c, o.out, o.counts, o.all, o.counts) },
		"AlltoallSlices":     func() error { return errOf(collective.AlltoallSlices(ctx, c, o.cut)) },
		"AlltoallSlicesCopy": func() error { return errOf(collective.AlltoallSlices(ctx, c, o.apart)) },
		"AlltoallSparse":     func() error { return errOf(collective.AlltoallSparse(ctx, c, o.ring)) },
		"NeighborAlltoall":   func() error { return collective.NeighborAlltoall(ctx, o.grid, o.haloOut, o.halo) },
	}
}

// BenchmarkCalls times the calls that `rankwire bench` does not, beside their plain
// kin, by ranks and by the float64s in a block. The ranks are goroutines.
func BenchmarkCalls(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(new(operands).calls(b.Context()))) {
		for _, size := range [][2]int{{2, 1}, {2, 100_000}, {2, 1_000_000}, {8, 1}, {8, 10_000}, {64, 1}, {64, 1000}} {
			b.Run(fmt.Sprintf("%s/%dx%d", name, size[0], size[1]), func(b *testing.B) {
				newWorld(b, "shm", size[0], nil).Run(func(ctx context.Context, c comm) error {
					o, err := newOperands(ctx, c, size[1])
					if err != nil {
						return err
					}
					return timeCall(ctx, b, c, o.calls(ctx)[name])
				})
			})
		}
	}
}

// timeCall leaves out the first call, which makes the schedule.
func timeCall(ctx context.Context, b *testing.B, c comm, call func() error) error {
	for _, phase := range []struct {
		calls int
		then  func()
	}{{1, b.ResetTimer}, {b.N, b.StopTimer}} {
		for range phase.calls {
			if err := call(); err != nil {
				return err
			}
		}
		if err := c.Barrier(ctx); err != nil {
			return err
		}
		if c.Rank() == 0 {
			phase.then()
		}
	}
	return nil
}
