package bench

import (
	"context"
	"slices"

	"github.com/rankwire/rankwire/collective"
)

// cell is one operation at one size. Elements are float64.
type cell struct {
	rank             int
	sendLen, recvLen int
	send, recv       []float64
	call             func(round int) error
	want             func(i, round int) float64 // element i of recv after a call
	turns            int                        // batches have a multiple of this many calls
	messages         int                        // that a call's time is divided among
	in, out          []int                      // the counts of alltoallv
	sink             float64
}

type operation struct {
	name  string
	setup func(ctx context.Context, c *collective.Comm, count int) *cell
}

var operations = []operation{
	{"pingpong", pingpong}, {"bandwidth", bandwidth}, {"barrier", barrier}, {"bcast", bcast},
	{"allreduce", allreduce}, {"allgather", allgather}, {"reduce_scatter", reduceScatter},
	{"alltoall", alltoall}, {"alltoallv", alltoallv},
}

// Ops lists the operations in the order in which they run.
func Ops() (names []string) {
	for _, op := range operations {
		names = append(names, op.name)
	}
	return names
}

// pingpong is half a round trip between ranks 0 and 1.
func pingpong(ctx context.Context, c *collective.Comm, count int) *cell {
	x := &cell{rank: c.Rank(), sendLen: count, messages: 2}
	if x.rank < 2 {
		x.recvLen = count
	}
	x.call = func(int) (err error) {
		if x.rank == 0 {
			err = collective.Send(ctx, c, x.send, 1, 0)
		}
		if x.rank < 2 && err == nil {
			_, err = collective.Recv(ctx, c, x.recv, 1-x.rank, 0)
		}
		if x.rank == 1 && err == nil {
			err = collective.Send(ctx, c, x.send, 0, 0)
		}
		return err
	}
	x.want = func(i, round int) float64 { return value(1-x.rank, i, round) }
	return x
}

// bandwidth is one of a window of 64 non-blocking messages from rank 0 to distinct
// slots on rank 1, or of as many as fit in MaxBytes.
func bandwidth(ctx context.Context, c *collective.Comm, count int) *cell {
	requests := make([]collective.Request, min(64, MaxBytes/(8*count)))
	x := &cell{rank: c.Rank(), sendLen: count, messages: len(requests)}
	if x.rank == 1 {
		x.recvLen = count * len(requests)
	}
	x.call = func(int) (err error) {
		switch x.rank {
		case 0:
			for k := range requests {
				requests[k] = collective.Isend(c, x.send, 1, 0)
			}
			if err = collective.WaitAll(ctx, requests); err == nil {
				_, err = collective.Recv(ctx, c, x.recv, 1, 1)
			}
		case 1:
			for k := range requests {
				requests[k] = collective.Irecv(c, x.recv[k*count:][:count], 0, 0)
			}
			if err = collective.WaitAll(ctx, requests); err == nil {
				err = collective.Send(ctx, c, x.send[:0], 0, 1) // the whole window has arrived
			}
		}
		return err
	}
	x.want = func(i, round int) float64 { return value(0, i%count, round) }
	return x
}

func barrier(ctx context.Context, c *collective.Comm, _ int) *cell {
	return &cell{call: func(int) error { return c.Barrier(ctx) }}
}

// bcast rotates the root, so that no root can run ahead of the others.
func bcast(ctx context.Context, c *collective.Comm, count int) *cell {
	x := &cell{rank: c.Rank(), sendLen: count, recvLen: count, turns: c.Size()}
	x.call = func(round int) error {
		if root := round % x.turns; root != x.rank {
			return collective.Bcast(ctx, c, x.recv, root)
		}
		return collective.Bcast(ctx, c, x.send, x.rank)
	}
	x.want = func(i, round int) float64 {
		if root := round % x.turns; root != x.rank {
			return value(root, i, round)
		}
		return unset
	}
	return x
}

func total(ranks, i, round int) (sum float64) {
	for rank := range ranks {
		sum += value(rank, i, round)
	}
	return sum
}

func allreduce(ctx context.Context, c *collective.Comm, count int) *cell {
	x := &cell{rank: c.Rank(), sendLen: count, recvLen: count}
	x.call = func(int) error { return collective.Allreduce(ctx, c, x.recv, x.send, collective.Sum) }
	x.want = func(i, round int) float64 { return total(c.Size(), i, round) }
	return x
}

func allgather(ctx context.Context, c *collective.Comm, count int) *cell {
	x := &cell{rank: c.Rank(), sendLen: count, recvLen: count * c.Size()}
	x.call = func(int) error { return collective.Allgather(ctx, c, x.recv, x.send) }
	x.want = func(i, round int) float64 { return value(i/count, i%count, round) }
	return x
}

func reduceScatter(ctx context.Context, c *collective.Comm, count int) *cell {
	block := max(count/c.Size(), 1)
	x := &cell{rank: c.Rank(), sendLen: block * c.Size(), recvLen: block}
	x.call = func(int) error { return collective.ReduceScatter(ctx, c, x.recv, x.send, collective.Sum) }
	x.want = func(i, round int) float64 { return total(c.Size(), x.rank*block+i, round) }
	return x
}

func alltoall(ctx context.Context, c *collective.Comm, count int) *cell {
	block := max(count/c.Size(), 1)
	x := &cell{rank: c.Rank(), sendLen: block * c.Size(), recvLen: block * c.Size()}
	x.call = func(int) error { return collective.Alltoall(ctx, c, x.recv, x.send) }
	x.want = func(i, round int) float64 { return value(i/block, x.rank*block+i%block, round) }
	return x
}

// alltoallv gives rank j a share in proportion to 1/(j+1)^2 from each rank.
func alltoallv(ctx context.Context, c *collective.Comm, count int) *cell {
	x := &cell{rank: c.Rank()}
	shares, before := 0.0, 0
	for j := 1.0; j <= float64(c.Size()); j++ {
		shares += 1 / j / j
	}
	out := make([]int, c.Size())
	for j := range out {
		if j == x.rank {
			before = x.sendLen
		}
		out[j] = max(int(float64(count)/shares/float64(j+1)/float64(j+1)), 1)
		x.sendLen += out[j]
	}
	own := out[x.rank]
	in := slices.Repeat([]int{own}, c.Size())
	x.recvLen, x.in, x.out = own*c.Size(), in, out
	x.call = func(int) error { return collective.Alltoallv(ctx, c, x.recv, in, x.send, out) }
	x.want = func(i, round int) float64 { return value(i/own, before+i%own, round) }
	return x
}
