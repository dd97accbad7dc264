//go:build gpu

package wires_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebitengine/purego"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/devicewire"
	"github.com/rankwire/rankwire/devicewire/wires"
	"github.com/rankwire/rankwire/launcher"
)

// rankVariable marks the processes that a benchmark starts as its ranks.
const rankVariable = "RANKWIRE_WIRE_BENCHMARK"

// A bench is one rank of a benchmark. Ranks must be processes here, because
// that is what makes them take turns on the GPU.
type bench struct {
	*devicewire.Group
	ctx      context.Context
	stream   device.Stream
	dst, src device.Buffer
}

// benchmark runs body once on n processes, and reports what rank 0 measures.
func benchmark(b *testing.B, n int, wire string, bytes int, body func(r bench) error, env ...string) {
	if os.Getenv(rankVariable) != "" {
		rankwire.Main(func(ctx context.Context, r *rankwire.Rank) error {
			dev, err := asOwnHost(r.World.Rank())
			if err != nil {
				return err
			}
			g, err := wires.Open(ctx, r.World, dev, wire)
			if err != nil {
				return err
			}
			s, dst, src := devicetest.Stream(b, dev), devicetest.Alloc(b, dev, bytes), devicetest.Alloc(b, dev, bytes)
			return errors.Join(s.Fill(src, 0), body(bench{g, ctx, s, dst, src}), g.Close(ctx), dev.Close())
		})
		return
	}
	devicetest.CUDA(b)
	self, err := os.Executable()
	devicetest.Check(b, err)
	var out strings.Builder
	for b.Loop() {
		out.Reset()
		_, err := launcher.Run(b.Context(), launcher.Config{
			Ranks: n, Program: self, Env: append(env, rankVariable+"=1"), Stdout: &out, Stderr: os.Stderr,
			Args: []string{"-test.run=^$", "-test.benchtime=1x", "-test.bench=^" + strings.ReplaceAll(b.Name(), "/", "$/^") + "$"},
		})
		devicetest.Check(b, err)
	}
	b.ReportMetric(0, "ns/op")
	for line := range strings.Lines(out.String()) {
		var value float64
		var unit string
		if _, err := fmt.Sscanf(line, "metric %g %s", &value, &unit); err == nil {
			b.ReportMetric(value, unit)
		}
	}
}

func (r bench) report(value float64, unit string) {
	if r.Rank() == 0 {
		fmt.Println("metric", value, unit)
	}
}

// seconds returns each call's median time over rounds in which they take turns.
func (r bench) seconds(calls ...func() error) ([]float64, error) {
	const rounds = 8
	repeats := min(20, max(2, 64<<20/r.src.Len))
	samples := make([][]float64, len(calls))
	for range rounds {
		for i, call := range calls {
			err := r.Comm().Barrier(r.ctx)
			start := time.Now()
			for k := 0; k < repeats && err == nil; k++ {
				err = errors.Join(call(), r.Sync(r.ctx, r.stream))
			}
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], time.Since(start).Seconds()/float64(repeats))
		}
	}
	return medians(samples), nil
}

// medians leaves out each list's first sample, in which NCCL connects.
func medians(samples [][]float64) []float64 {
	middles := make([]float64, len(samples))
	for i, s := range samples {
		middles[i] = slices.Sorted(slices.Values(s[1:]))[(len(s)-1)/2]
	}
	return middles
}

func (r bench) neighbours() (next, previous int) {
	return (r.Rank() + 1) % r.Size(), (r.Rank() + r.Size() - 1) % r.Size()
}

func (r bench) ring() error {
	next, previous := r.neighbours()
	return r.Transfer(r.ctx, r.stream, []devicewire.Message{{Peer: next, Buffer: r.src}}, []devicewire.Message{{Peer: previous, Buffer: r.dst}})
}

// Each rank pulls 256 MiB from its neighbour at once; the rates are per rank.
func BenchmarkIPC(b *testing.B) {
	for _, n := range []int{2, 4} {
		b.Run(fmt.Sprint(n, "ranks"), func(b *testing.B) {
			benchmark(b, n, "ipc", 256<<20, func(r bench) error {
				for _, unit := range []string{"mailbox-GB/s", "registered-GB/s"} {
					seconds, err := r.seconds(r.ring)
					if err != nil {
						return err
					}
					r.report(float64(r.src.Len)/seconds[0]/1e9, unit)
					if strings.HasPrefix(unit, "mailbox") {
						if err := r.Register(r.ctx, r.src); err != nil {
							return err
						}
					}
				}
				return nil
			})
		})
	}
}

// bare is NCCL as a C program would call it: a blocking communicator of its
// own, no checks, and none of package nccl.
type bare struct {
	library, comm uintptr
	addresses     map[string]uintptr
}

func (n *bare) call(name string, args ...uintptr) (err error) {
	if n.addresses[name] == 0 {
		if n.addresses[name], err = purego.Dlsym(n.library, name); err != nil {
			return err
		}
	}
	if result, _, _ := purego.SyscallN(n.addresses[name], args...); int32(result) != 0 {
		return fmt.Errorf("%s returned %d", name, int32(result))
	}
	return nil
}

func openBare(r bench) (n *bare, err error) {
	n = &bare{addresses: map[string]uintptr{}}
	if n.library, err = purego.Dlopen("libnccl.so.2", purego.RTLD_NOW); err != nil {
		return nil, err
	}
	type uniqueID struct{ bytes [128]byte }
	var makeID func(*uniqueID) int32
	var initRank func(*uintptr, int32, uniqueID, int32) int32
	purego.RegisterLibFunc(&makeID, n.library, "ncclGetUniqueId")
	purego.RegisterLibFunc(&initRank, n.library, "ncclCommInitRank")
	return n, r.Device().Do(func() error {
		var id uniqueID
		if r.Rank() == 0 && makeID(&id) != 0 {
			return errors.New("ncclGetUniqueId failed")
		}
		if err := collective.Bcast(r.ctx, r.Comm(), id.bytes[:], 0); err != nil {
			return err
		}
		if result := initRank(&n.comm, int32(r.Size()), id, int32(r.Rank())); result != 0 {
			return fmt.Errorf("ncclCommInitRank returned %d", result)
		}
		return nil
	})
}

// BenchmarkNCCLCallTime measures how long the CPU is in a call that queues 8 bytes:
// on bare NCCL, on the wire, and prepared. That does not depend on the link, so it
// means the same over sockets as over NVLink.
func BenchmarkNCCLCallTime(b *testing.B) {
	b.Run("default", func(b *testing.B) { benchmark(b, 2, "nccl", 8, compareWithBare) })
	b.Run("blocking", func(b *testing.B) { benchmark(b, 2, "nccl", 8, compareWithBare, "NCCL_COMM_BLOCKING=1") })
}

// hostSeconds returns the median time that each call takes to return.
func (r bench) hostSeconds(calls ...func() error) ([]float64, error) {
	const rounds, batch = 41, 16 // a batch is too short to fill a queue of NCCL's or CUDA's
	samples := make([][]float64, len(calls))
	for range rounds {
		for i, call := range calls {
			err := cmp.Or(r.Comm().Barrier(r.ctx), call()) // the first call lines the ranks up
			start := time.Now()
			for k := 0; k < batch && err == nil; k++ {
				err = call()
			}
			samples[i] = append(samples[i], time.Since(start).Seconds()/batch)
			if err := cmp.Or(err, r.Sync(r.ctx, r.stream)); err != nil {
				return nil, err
			}
		}
	}
	return medians(samples), nil
}

func compareWithBare(r bench) error {
	const ncclUint8, ncclFloat32, ncclSum = 1, 7, 0
	n, err := openBare(r)
	if err != nil {
		return err
	}
	dst, src, bytes := uintptr(r.dst.Ptr), uintptr(r.src.Ptr), uintptr(r.src.Len)
	next, previous := r.neighbours()
	sum := func(s device.Stream) error {
		return devicewire.Allreduce[float32](r.ctx, r.Group, s, r.dst, r.src, collective.Sum)
	}
	p, err := r.Prepare(r.ctx, sum)
	if err != nil {
		return err
	}
	// The bare calls need a thread with a current context, which a C program has throughout.
	return r.stream.Foreign("benchmark", nil, func(stream uintptr) error {
		seconds, err := r.hostSeconds(
			func() error { return n.call("ncclAllReduce", src, dst, bytes/4, ncclFloat32, ncclSum, n.comm, stream) },
			func() error { return sum(r.stream) },
			func() error { return cmp.Or(p.Start(r.ctx, r.stream), p.Wait(r.ctx, r.stream)) },
			func() error {
				return cmp.Or(n.call("ncclGroupStart"), n.call("ncclSend", src, bytes, ncclUint8, uintptr(next), n.comm, stream),
					n.call("ncclRecv", dst, bytes, ncclUint8, uintptr(previous), n.comm, stream), n.call("ncclGroupEnd"))
			},
			r.ring)
		if err != nil {
			return err
		}
		r.report(seconds[0]*1e6, "allreduce-bare-µs")
		r.report((seconds[1]-seconds[0])*1e6, "allreduce-added-µs")
		r.report(seconds[2]*1e6, "allreduce-prepared-µs")
		r.report(seconds[3]*1e6, "sendrecv-bare-µs")
		r.report((seconds[4]-seconds[3])*1e6, "sendrecv-added-µs")
		return errors.Join(n.call("ncclCommFinalize", n.comm), n.call("ncclCommDestroy", n.comm))
	})
}
