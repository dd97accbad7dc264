package kv_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/cuda"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/devicewire/kv"
	"github.com/rankwire/rankwire/devicewire/wires"
	"github.com/rankwire/rankwire/launcher"
	"github.com/rankwire/rankwire/partition/kvplan"
)

// trialVar makes the test binary a rank of a benchmark.
const trialVar = "KV_BENCHMARK_TRIAL"

func runTrial(ctx context.Context, r *rankwire.Rank) error {
	var t trial
	if err := json.Unmarshal([]byte(os.Getenv(trialVar)), &t); err != nil {
		return err
	}
	return t.run(ctx, r)
}

// A trial moves one edge of a hand-off between two processes: 32 layers of 8
// float16 heads of size 128, in shuffled blocks. Every piece has 512 bytes.
type trial struct {
	PrefillTP, DecodeTP, BlockTokens, Tokens int

	Rounds int
	CUDA   bool
	// Pool is the URL at which the two ranks meet as separate groups, with Transport between them.
	Pool, Transport string
}

// A result holds the median times of a trial's rounds.
type result struct {
	Bytes, Pieces         int
	Scattered, Contiguous time.Duration
}

var layouts = map[string]trial{
	"tp4to2":  {PrefillTP: 4, DecodeTP: 2, BlockTokens: 16}, // scattered at the destination
	"tp2to4":  {PrefillTP: 2, DecodeTP: 4, BlockTokens: 16}, // scattered at the source
	"shuffle": {PrefillTP: 4, DecodeTP: 4, BlockTokens: 1},  // each piece is a page
}

func (t trial) bench(b *testing.B, transport string) {
	t.Rounds = max(b.N, 15)
	var out bytes.Buffer
	_, err := launcher.Run(b.Context(), launcher.Config{
		Ranks: 2, Program: must(os.Executable()), Options: rankwire.Options{Transport: transport},
		Env: []string{trialVar + "=" + string(must(json.Marshal(t)))}, Stdout: &out, Stderr: os.Stderr,
	})
	var r result
	devicetest.Check(b, errors.Join(err, json.Unmarshal(out.Bytes(), &r)))
	b.ReportMetric(float64(r.Scattered), "ns/op")
	b.ReportMetric(float64(r.Bytes)/float64(r.Pieces), "B/piece")
	b.ReportMetric(float64(r.Bytes)/float64(r.Scattered), "GB/s")
	if !t.CUDA {
		b.ReportMetric(float64(r.Bytes)/float64(r.Contiguous), "contiguous-GB/s")
		b.ReportMetric(100*float64(r.Contiguous)/float64(r.Scattered), "%-of-contiguous")
	}
}

// BenchmarkHostHandoff times whole requests of 128 MiB, planning and outcome included,
// in turns with one collective.Send of as many bytes. Each run starts a job, so
// give it a count, such as -benchtime 1x; it times at least 15 rounds.
func BenchmarkHostHandoff(b *testing.B) {
	for _, transport := range []string{"shm", "tcp"} {
		for _, name := range []string{"tp4to2", "tp2to4", "shuffle"} {
			t := layouts[name]
			t.Tokens = 4096
			b.Run(transport+"/"+name, func(b *testing.B) { t.bench(b, transport) })
		}
		b.Run(transport+"/between-jobs", func(b *testing.B) {
			t := layouts["tp4to2"]
			t.Tokens, t.Pool, t.Transport = 4096, startServer(b), transport
			t.bench(b, transport)
		})
	}
}

// BenchmarkCUDAHandoff times requests of 512 MiB between two processes on one GPU.
func BenchmarkCUDAHandoff(b *testing.B) {
	devicetest.CUDA(b)
	for _, name := range []string{"tp4to2", "tp2to4", "shuffle"} {
		t := layouts[name]
		t.Tokens, t.CUDA = 16384, true
		b.Run(name, func(b *testing.B) { t.bench(b, "shm") })
	}
}

func (t trial) run(ctx context.Context, r *rankwire.Rank) (err error) {
	c := r.World
	prefill := kvplan.Shape{Layers: 32, Heads: 8, HeadSize: 128, Type: kvplan.Float16, BlockTokens: t.BlockTokens, Pages: t.Tokens / t.BlockTokens}
	decode := prefill
	prefill.TP, decode.TP, decode.FirstRank = t.PrefillTP, t.DecodeTP, 1
	route := must(kvplan.Derive(prefill, decode))[0]
	src, dst := must(prefill.Contract(0)), must(decode.Contract(0))
	rng := rand.New(rand.NewPCG(1, 2))
	manifests := []kvplan.Manifest{prefill.Manifest(rng.Perm(prefill.Pages), t.Tokens), decode.Manifest(rng.Perm(decode.Pages), t.Tokens)}
	plan := must(must(kvplan.NewEdge(src, dst, route)).Plan(manifests[0], manifests[1]))

	noise := func(n int) []byte {
		p := make([]byte, n)
		for i := range n / 8 {
			device.View[uint64](p)[i] = uint64(i) * 0x9e3779b97f4a7c15
		}
		return p
	}
	source, memory := noise(src.Buffers[0]), bytes.Repeat([]byte{blank}, dst.Buffers[0])
	cfg := kv.Config{Paths: []kv.Path{{route}}, Contract: dst}
	if c.Rank() == 0 {
		memory, cfg.Contract = source, src
	}
	var stream device.Stream
	var flat []byte
	if t.CUDA {
		cfg.Device, cfg.Wire = must(cuda.Open(0)), must(wires.Config("ipc"))
		defer func() { err = errors.Join(err, cfg.Device.Close()) }()
		stream, cfg.Buffers = must(cfg.Device.NewStream()), []device.Buffer{must(cfg.Device.Alloc(len(memory)))}
		must(0, stream.Upload(cfg.Buffers[0], memory))
	} else {
		cfg.Memory, flat = [][]byte{memory}, noise(plan.Bytes())
	}
	group, peer := c, ""
	if t.Pool != "" {
		route.To, group, peer = 0, must(c.Split(ctx, c.Rank(), 0)), fmt.Sprint(1-c.Rank())
		cfg.Paths, cfg.Name, cfg.Secret = nil, fmt.Sprint(c.Rank()), secret
		cfg.Network = rankwire.Options{NATS: t.Pool, Transport: t.Transport}
		cfg.Routes = func(_, _ kv.Group) ([]kvplan.Route, error) { return []kvplan.Route{route}, nil }
	}
	e, err := kv.Open(ctx, group, cfg)
	if err != nil {
		return err
	}

	// Each time runs from one barrier to the next.
	timed := func(move func() error) time.Duration {
		must(0, c.Barrier(ctx))
		start := time.Now()
		must(0, errors.Join(move(), c.Barrier(ctx)))
		return time.Since(start)
	}
	var scattered, contiguous []time.Duration
	for round := range 1 + t.Rounds {
		scattered = append(scattered, timed(func() error {
			request := kv.Request{ID: fmt.Sprint(round), Peer: peer, Manifest: manifests[c.Rank()]}
			if c.Rank() == 0 {
				return e.Send(stream, request).Wait(ctx)
			}
			return e.Receive(stream, request).Wait(ctx)
		}))
		contiguous = append(contiguous, timed(func() error {
			if c.Rank() == 0 {
				return collective.Send(ctx, c, flat, 1, 0)
			}
			_, err := collective.Recv(ctx, c, flat, 0, 0)
			return err
		}))
	}
	if err := e.Close(ctx); err != nil || c.Rank() == 0 {
		return err
	}

	if t.CUDA {
		must(0, stream.Download(memory, cfg.Buffers[0]))
	}
	for s := range plan.All().Spans() {
		if !bytes.Equal(memory[s.Dst:][:s.Bytes], source[s.Src:][:s.Bytes]) {
			return fmt.Errorf("the bytes of %+v are wrong", s)
		}
	}
	median := func(times []time.Duration) time.Duration {
		return slices.Sorted(slices.Values(times[1:]))[t.Rounds/2] // the first round warms up
	}
	return json.NewEncoder(os.Stdout).Encode(result{plan.Bytes(), plan.Pieces(), median(scattered), median(contiguous)})
}
