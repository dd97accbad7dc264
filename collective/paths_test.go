package collective_test

import (
	"context"
	"errors"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/internal/endpoint"
	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/transport"
	"github.com/rankwire/rankwire/transport/shm"
)

// counting is a rank's shared memory that counts its copies through the kernel. Its peers
// are idle once it has made some reads.
type counting struct {
	*shm.Transport
	idleAfter            int
	reads, read, written int
	loans                int
}

func (m *counting) Lend(to int, buf []byte, access transport.Access) transport.Loan {
	m.loans++
	return m.Transport.Lend(to, buf, access)
}

func (m *counting) Idle(int) bool { return m.reads >= m.idleAfter }

func (m *counting) Read(from int, l transport.Loan, off int, dst []byte) bool {
	m.reads++
	m.read += len(dst)
	return m.Transport.Read(from, l, off, dst)
}

func (m *counting) Write(from int, l transport.Loan, off int, src []byte) int {
	m.written += len(src)
	return m.Transport.Write(from, l, off, src)
}

// host is what the engine is told of its machine.
type host struct{ crowded, fastQueues bool }

func runCounting(t *testing.T, idleAfter int, h host, body func(context.Context, comm) error) (counts [2]counting) {
	newWorld(t, "shm", 2, func(cfg *endpoint.Config) {
		link, _ := cfg.Routes[1-cfg.Rank].(*shm.Transport)
		counts[cfg.Rank] = counting{Transport: link, idleAfter: idleAfter}
		cfg.Routes[1-cfg.Rank], cfg.Crowded, cfg.FastQueues = &counts[cfg.Rank], h.crowded, h.fastQueues
	}).Run(body)
	return counts
}

func TestAMessageChangesToTheQueueWhenItsSenderHasTime(t *testing.T) {
	type triple [3]int64 // pieces cut its elements
	const n, bytes = 120_000, 120_000 * 24
	data := func(factor int64) []triple {
		return fill(n, func(i int) triple { return triple{factor * int64(i), factor, -factor} })
	}
	for _, reads := range []int{0, 1, 3, 1000} {
		for _, reducing := range []bool{false, true} {
			counts := runCounting(t, reads, host{}, func(ctx context.Context, c comm) error {
				got := data(int64(c.Rank() + 1))
				if !reducing {
					return errors.Join(collective.Bcast(ctx, c, got, 0), same("copy", got, data(1)))
				}
				return errors.Join(collective.Scan(ctx, c, got, data(int64(c.Rank()+1)), collective.Sum), same("sum", got, data(int64(2*c.Rank()+1))))
			})
			if m := counts[1]; m.reads > reads || m.read == bytes != (reads == 1000) || counts[0].written > 0 {
				t.Errorf("idle after %d reads, reducing %t: %d reads took %d bytes", reads, reducing, m.reads, m.read)
			}
		}
	}
}

func TestOnACrowdedHostOnlyAPointToPointMessageWaitsForItsSender(t *testing.T) {
	const n = 1 << 18
	want := fill(n, func(i int) int64 { return int64(i) })
	for _, inCollective := range []bool{false, true} {
		counts := runCounting(t, 0, host{crowded: true}, func(ctx context.Context, c comm) (err error) {
			got := make([]int64, n)
			if c.Rank() == 0 {
				copy(got, want)
			}
			switch {
			case inCollective:
				err = collective.Bcast(ctx, c, got, 0)
			case c.Rank() == 0:
				err = collective.Send(ctx, c, got, 1, 0)
			default:
				_, err = collective.Recv(ctx, c, got, 0, 0)
			}
			return errors.Join(err, same("data", got, want))
		})
		if throughKernel := counts[1].read > 0; throughKernel != inCollective {
			t.Errorf("in a collective %t: the kernel read %d bytes", inCollective, counts[1].read)
		}
	}
}

func TestTwoRanksLendTheSharedOperandsOfAReductionButNotItsResult(t *testing.T) {
	const n = 1 << 15
	for _, sharedResult := range []bool{false, true} {
		counts := runCounting(t, 0, host{fastQueues: true}, func(ctx context.Context, c comm) error {
			shared, err := collective.Alloc[int64](c, n)
			if err != nil {
				return err
			}
			dst, src := make([]int64, n), shared
			if sharedResult {
				dst, src = src, dst
			}
			copy(src, filled(n, int64(c.Rank()+1)))
			return errors.Join(collective.Allreduce(ctx, c, dst, src, collective.Sum), same("sum", dst, filled[int64](n, 3)))
		})
		if lent := counts[0].loans > 0; lent == sharedResult {
			t.Errorf("result shared %t: %d loans", sharedResult, counts[0].loans)
		}
	}
}

func TestAnIdleSenderWritesAShareOfAMessageOnHugePagesUnlessQueuesAreFast(t *testing.T) {
	const rounds = 5
	buffers := [2][]int32{make([]int32, 2<<20), filled[int32](2<<20, 1)}
	broadcast := func(ctx context.Context, c comm) (err error) {
		for round := range int32(rounds) {
			want := fill(2<<20, func(i int) int32 { return round + int32(i) })
			if c.Rank() == 0 {
				copy(buffers[0], want)
			}
			err = errors.Join(err, collective.Bcast(ctx, c, buffers[c.Rank()], 0), same("data", buffers[c.Rank()], want))
		}
		return err
	}
	var heat memory.Heat
	probe := filled[byte](8<<20, 1)
	for range rounds {
		heat.Note(probe)
	}
	if counts := runCounting(t, 0, host{}, broadcast); heat.Huge(probe) && counts[0].written == 0 { // a machine may have no huge pages to give
		t.Error("the sender never helped")
	}
	if counts := runCounting(t, 0, host{fastQueues: true}, broadcast); counts[0].written+counts[1].read > 0 {
		t.Error("the kernel copied beside fast queues")
	}
}
