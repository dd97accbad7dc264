package pack

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/internal/memory"
	"github.com/rankwire/rankwire/partition/kvplan"
)

// A sample is a step with caches, and what copying it span by span gives.
type sample struct {
	step             kvplan.Step
	src, dst         []byte
	packed, expected []byte
}

func newSample(tb testing.TB, rng *rand.Rand, src, dst kvplan.Shape, tokens int) sample {
	manifest := func(s *kvplan.Shape) kvplan.Manifest {
		n := (tokens + s.BlockTokens - 1) / s.BlockTokens
		s.Pages = n + 1
		return s.Manifest(rng.Perm(s.Pages)[:n], tokens)
	}
	from, to := manifest(&src), manifest(&dst)
	routes, err := kvplan.Derive(src, dst)
	devicetest.Check(tb, err)
	route := routes[rng.IntN(len(routes))]
	a, errA := src.Contract(route.From)
	b, errB := dst.Contract(route.To)
	edge, err := kvplan.NewEdge(a, b, route)
	devicetest.Check(tb, errors.Join(errA, errB, err))
	plan, err := edge.Plan(from, to)
	devicetest.Check(tb, err)

	s := sample{step: plan.All(), src: make([]byte, a.Buffers[0]), dst: make([]byte, b.Buffers[0])}
	noise := rand.NewChaCha8([32]byte{byte(tokens)})
	_, _ = noise.Read(s.src)
	_, _ = noise.Read(s.dst)
	s.expected = bytes.Clone(s.dst)
	for span := range s.step.Spans() {
		s.packed = append(s.packed, s.src[span.Src:][:span.Bytes]...)
		copy(s.expected[span.Dst:], s.src[span.Src:][:span.Bytes])
	}
	return s
}

func randomSample(tb testing.TB, rng *rand.Rand) sample {
	src := kvplan.Shape{
		Layers: 1 + rng.IntN(2), Heads: 1 + rng.IntN(6), HeadSize: []int{1, 3, 4, 16, 64, 200, 320, 1024}[rng.IntN(8)], Type: kvplan.Int8,
		BlockTokens: 1 + rng.IntN(9), Order: kvplan.Order(rng.IntN(2)), TP: 1 + rng.IntN(3),
	}
	dst := src
	dst.Order, dst.TP = kvplan.Order(rng.IntN(2)), 1+rng.IntN(3)
	if rng.IntN(2) == 0 {
		dst.BlockTokens = 1 + rng.IntN(9)
	}
	return newSample(tb, rng, src, dst, 1+rng.IntN(40))
}

// ranges cuts n bytes at random, at times on multiples of 16.
func ranges(rng *rand.Rand, n int, do func(from, to int)) {
	unit := []int{1, 16}[rng.IntN(2)]
	for from := 0; from < n; {
		to := min(n, from+unit*(1+rng.IntN(n/unit+1)))
		do(from, to)
		from = to
	}
}

func trials(n int) int {
	if testing.Short() {
		return n / 4
	}
	return n
}

func TestStoresFollowTheFasterKind(t *testing.T) {
	var s memory.StoreTrial
	for _, ordinary := range []time.Duration{80, 300, 300, 80} { // against 100 for streaming
		slower := 0
		for i := range 2 * storePlan.Cycle {
			took := map[bool]time.Duration{false: ordinary, true: 100}[s.StreamsNext(&storePlan)]
			s.Record(&storePlan, took, 1<<20)
			if i >= storePlan.Cycle && took > min(ordinary, 100) {
				slower++
			}
		}
		if slower != storePlan.Streamed {
			t.Errorf("ordinary stores take %d: %d copies of a cycle used the slower kind", ordinary, slower)
		}
	}
}

func TestHostCopiesAnyRange(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for trial := range trials(400) {
		s := randomSample(t, rng)
		packed := make([]byte, len(s.packed))
		for d, cache := range [][]byte{Gather: s.src, Scatter: s.dst} {
			table, h := NewTable(s.step, Direction(d)), Host{Buffers: [][]byte{cache}}
			if table.Bytes() != len(packed) {
				t.Fatalf("the table has %d bytes, want %d", table.Bytes(), len(packed))
			}
			if trial%2 == 0 {
				table.bytes, h.streaming = streamBytes, true
			}
			ranges(rng, len(packed), func(from, to int) { h.Copy(table, from, packed[from:to]) })
		}
		if !bytes.Equal(packed, s.packed) || !bytes.Equal(s.dst, s.expected) {
			t.Fatalf("trial %d: wrong bytes for %+v", trial, s.step)
		}
	}
}

func TestKernelCopiesAnyRange(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, open func() device.Device) {
		dev := open()
		stream := devicetest.Stream(t, dev)
		rng := rand.New(rand.NewPCG(3, 4))
		for trial := range trials(120) {
			s := randomSample(t, rng)
			src, dst := devicetest.Put(t, dev, stream, s.src), devicetest.Put(t, dev, stream, s.dst)
			packed := devicetest.Alloc(t, dev, len(s.packed))
			for d, cache := range []device.Buffer{Gather: src, Scatter: dst} {
				k, err := NewDevice(dev, []device.Buffer{cache})
				devicetest.Check(t, err)
				if trial%2 == 0 { // a table that needs many launches
					k.part.strips, k.part.runs = k.part.strips[:0:1+rng.IntN(4)], k.part.runs[:0:1+rng.IntN(12)]
				}
				table := NewTable(s.step, Direction(d))
				ranges(rng, packed.Len, func(from, to int) { devicetest.Check(t, k.Copy(table, from, packed.Slice(from, to-from))) })
				devicetest.Check(t, k.Close())
			}
			if !bytes.Equal(devicetest.Get[byte](t, stream, packed), s.packed) || !bytes.Equal(devicetest.Get[byte](t, stream, dst), s.expected) {
				t.Fatalf("trial %d: wrong bytes for %+v", trial, s.step)
			}
		}
	})
}

func TestKernelSumMatchesTwinAndSeesChanges(t *testing.T) {
	sum := func(t *testing.T, dev device.Device, data []byte) uint64 {
		k, err := NewDevice(dev, nil)
		devicetest.Check(t, err)
		total, err := k.Sum(devicetest.Put(t, dev, devicetest.Stream(t, dev), data))
		devicetest.Check(t, errors.Join(err, k.Close()))
		return total
	}
	devicetest.Each(t, func(t *testing.T, open func() device.Device) {
		dev, twin := open(), devicetest.Host(t, host.Config{})
		for _, n := range []int{17, 4096, 100003} {
			data := make([]byte, n)
			data[0] = 1
			first := sum(t, dev, data)
			if want := sum(t, twin, data); first != want {
				t.Errorf("%d bytes: the sum is %#x, and the twin's %#x", n, first, want)
			}
			data[0], data[8] = 0, 1
			moved := sum(t, dev, data)
			data[n-1] = 1
			if last := sum(t, dev, data); moved == first || last == moved {
				t.Errorf("%d bytes: the sums %#x, %#x and %#x should differ", n, first, moved, last)
			}
		}
	})
}

func TestKernelDeclaresItsPieces(t *testing.T) {
	dev := host.New(host.Config{})
	defer dev.Close()
	s := randomSample(t, rand.New(rand.NewPCG(5, 6)))
	stream := devicetest.Stream(t, dev)
	cache, packed := devicetest.Alloc(t, dev, len(s.src)), devicetest.Alloc(t, dev, len(s.packed))
	k, err := NewDevice(dev, []device.Buffer{cache})
	devicetest.Check(t, errors.Join(err, stream.Fill(cache, 1)))
	if err := k.Copy(NewTable(s.step, Gather), 0, packed); !errors.Is(err, device.ErrHazard) {
		t.Errorf("gathering what another stream writes: %v", err)
	}
}

// BenchmarkHost copies 128 MiB in pieces of 512 bytes, through 256 KiB of staging.
func BenchmarkHost(b *testing.B) {
	for _, c := range []struct{ srcTP, dstTP, block int }{{4, 2, 16}, {2, 4, 16}, {4, 4, 1}} {
		src := kvplan.Shape{Layers: 32, Heads: 8, HeadSize: 128, Type: kvplan.Float16, BlockTokens: c.block, TP: c.srcTP}
		dst := src
		dst.TP = c.dstTP
		s := newSample(b, rand.New(rand.NewPCG(1, 1)), src, dst, 4096)
		for d, name := range []string{Gather: "gather", Scatter: "scatter"} {
			b.Run(fmt.Sprintf("tp=%d-%d/block=%d/%s", c.srcTP, c.dstTP, c.block, name), func(b *testing.B) {
				table, h := NewTable(s.step, Direction(d)), Host{Buffers: [][]byte{pick(Direction(d), s.src, s.dst)}}
				staging := make([]byte, 256<<10)
				b.SetBytes(int64(table.Bytes()))
				for b.Loop() {
					for from := 0; from < table.Bytes(); from += len(staging) {
						h.Copy(table, from, staging)
					}
				}
			})
		}
	}
}
