package kv_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/device/host"
	"github.com/rankwire/rankwire/devicewire/kv"
	"github.com/rankwire/rankwire/devicewire/wires"
	"github.com/rankwire/rankwire/internal/endpoint"
	"github.com/rankwire/rankwire/partition/kvplan"
)

func TestRandomHandoffs(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, open func() device.Device) {
		rng := rand.New(rand.NewPCG(11, 3))
		for trial := range 16 {
			if testing.Short() && trial >= 5 {
				break
			}
			prefill, decode := shapes(1+rng.IntN(4), 1+rng.IntN(4), 1+rng.IntN(5))
			for _, s := range []*kvplan.Shape{&prefill, &decode} {
				s.HeadSize, s.Pages = 9+trial, 40
				s.BlockTokens, s.Order, s.Shards = 3+rng.IntN(8), kvplan.Order(rng.IntN(2)), 1+rng.IntN(max(s.TP/s.Heads, 1))
			}
			t.Run(fmt.Sprint(trial), func(t *testing.T) {
				f := startFleet(t, setup{
					prefill: prefill, decode: decode, device: open, config: staging(4096 + rng.IntN(8192)),
					endpoint: func(cfg *endpoint.Config) { cfg.Strict = trial%4 == 0 },
				})
				tokens := 1 + rng.IntN(60)
				transfers := slices.Concat(f.receive("chunked", tokens), f.send("whole", tokens), f.receive("whole", tokens))
				for _, n := range f.prefill {
					r := n.fill("chunked", tokens)
					blocks := r.Manifest[kvplan.ShapeGroup].Blocks
					r.Manifest, r.Checksum = nil, true
					offer := n.Offer(r)
					for positions := range slices.Chunk(rng.Perm(len(blocks)), 1+rng.IntN(len(blocks))) {
						ready := kvplan.Ready{Positions: positions}
						for _, p := range positions {
							ready.Blocks = append(ready.Blocks, blocks[p])
						}
						for _, fields := range [][]string{n.Fields(1), {}, n.Fields(0)} {
							devicetest.Check(t, offer.Push(n.stream, kv.Part{Fields: fields, Selection: kvplan.Selection{kvplan.ShapeGroup: ready}}))
						}
					}
					offer.Finish()
					transfers = append(transfers, offer.Transfer)
				}
				expect(t, nil, transfers...)
				f.verify()
			})
		}
	})
}

func hostDevices(t *testing.T) func() device.Device {
	return func() device.Device { return devicetest.Host(t, host.Config{UUID: "HOST-" + t.Name()}) }
}

func TestEachWire(t *testing.T) {
	for _, wire := range []string{"staged", "ipc"} {
		t.Run(wire, func(t *testing.T) {
			prefill, decode := shapes(4, 2, 8)
			f := startFleet(t, setup{prefill: prefill, decode: decode, device: hostDevices(t), config: func(_ int, cfg *kv.Config) {
				cfg.Wire, cfg.StagingBytes = must(wires.Config(wire)), 16<<10
			}})
			f.handOff("r", 100)
			f.verify()
			if got := f.decode[0].Links()[0].Wire; got != wire {
				t.Errorf("the link uses %q", got)
			}
			received := f.receive("doomed", 100)
			f.send("doomed", 100)
			f.Kill(0)
			outcome := wait(received[0])
			if outcome != nil {
				outcome = kv.ErrPeerLost
			}
			expect(t, outcome, received...)
		})
	}
}

// stall queues work that lasts until release is called.
func stall(t *testing.T, s device.Stream) (release func()) {
	gate := make(chan struct{})
	release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	devicetest.Check(t, s.Launch(&device.Kernel{Name: "stall", Twin: func(*device.Call) { <-gate }}, device.Cover(1, 1)))
	return release
}

func TestLayerTravelsWhileTheNextIsComputed(t *testing.T) {
	prefill, decode := shapes(1, 1, 2)
	f := startFleet(t, setup{prefill: prefill, decode: decode, device: hostDevices(t)})
	n, layerBytes := f.prefill[0], 2*40*2*64
	other := n.fill("other", 16)
	devicetest.Check(t, n.stream.Sync(t.Context()))
	received, r := f.receive("r", 40)[0], n.take("r", 40)
	offer := n.Offer(r)
	compute := func(layer int) {
		size := len(n.want) / 2
		for _, f := range n.contract.Groups[0].Fields[2*layer:][:2] {
			for _, block := range r.Manifest[kvplan.ShapeGroup].Blocks {
				at := f.Offset + block*f.PageStride
				devicetest.Check(t, n.stream.Upload(n.buffer.Slice(layer*size, size).Slice(at%size, f.Bytes), n.want[at:][:f.Bytes]))
			}
		}
		devicetest.Check(t, offer.Push(n.stream, kv.Part{Fields: n.Fields(layer)}))
	}
	compute(0)
	release := stall(t, n.stream)
	compute(1)
	offer.Finish()

	eventually(t, "the first layer", func() bool { return received.Stats().Bytes > 0 })
	// Another request gets past the stalled one, behind all of its first layer.
	expect(t, nil, n.Send(nil, other), f.receive("other", 16)[0])
	if got := received.Stats().Bytes; got != layerBytes {
		t.Errorf("%d bytes came while the second layer was stalled, want %d", got, layerBytes)
	}
	release()
	expect(t, nil, received, offer.Transfer)
	f.verify()
}

func TestNothingIsWrittenBeforeTheDecodeStream(t *testing.T) {
	prefill, decode := shapes(1, 1, 2)
	f := startFleet(t, setup{prefill: prefill, decode: decode, device: hostDevices(t)})
	n := f.decode[0]
	r, other := n.take("r", 40), n.take("other", 16)
	release := stall(t, n.stream)
	n.store(r, func(_, size int) []byte { return slices.Repeat([]byte{blank}, size) }) // the blocks' previous user
	sent, received := f.send("r", 40)[0], n.Receive(n.stream, r)
	expect(t, nil, f.send("other", 16)[0], n.Receive(nil, other))
	if got := received.Stats().Bytes; got != 0 {
		t.Errorf("%d bytes came before the stream was ready", got)
	}
	release()
	expect(t, nil, sent, received)
	f.verify()
}

// A mistake by prefill rank 0 fails the request on all decode ranks, and leaves
// the engines working.
func TestPrefillMistakes(t *testing.T) {
	prefill, decode := shapes(2, 2, 4)
	prefill.Pages, decode.Pages = 64, 64
	f := startFleet(t, setup{prefill: prefill, decode: decode})
	n := f.prefill[0]
	push := func(parts ...kv.Part) func(kv.Request) *kv.Transfer {
		return func(r kv.Request) *kv.Transfer {
			offer := n.Offer(r)
			for _, part := range parts {
				_ = offer.Push(nil, part) // Wait reports it too
			}
			offer.Finish()
			return offer.Transfer
		}
	}
	with := func(m kvplan.Manifest) func(kv.Request) *kv.Transfer {
		return func(r kv.Request) *kv.Transfer { return n.Send(nil, kv.Request{ID: r.ID, Manifest: m}) }
	}
	layer := kv.Part{Fields: n.Fields(0)}
	for id, c := range map[string]struct {
		send func(kv.Request) *kv.Transfer
		want error
	}{
		"layer missing": {push(layer), kvplan.ErrIncomplete},
		"nothing":       {push(), kvplan.ErrIncomplete},
		"layer twice":   {push(layer, kv.Part{}), kvplan.ErrOverlap},
		"unknown field": {push(kv.Part{Fields: []string{"q"}}), kvplan.ErrUnknownField},
		"position":      {push(kv.Part{Selection: kvplan.Selection{"kv": {Blocks: []int{0}, Positions: []int{2}}}}), kvplan.ErrPosition},
		"tokens":        {with(n.Manifest([]int{1, 2}, 31)), kvplan.ErrManifest},
		"block":         {with(n.Manifest([]int{1, 64}, 32)), kvplan.ErrAddress},
		"no manifest":   {with(nil), collective.ErrArgument},
		"receives":      {func(r kv.Request) *kv.Transfer { return n.Receive(nil, r) }, collective.ErrArgument},
		"cancels": {func(r kv.Request) *kv.Transfer {
			offer := n.Offer(r)
			offer.Cancel()
			if err := offer.Push(nil, layer); !errors.Is(err, kv.ErrCanceled) {
				t.Errorf("Push after Cancel: %v", err)
			}
			return offer.Transfer
		}, kv.ErrCanceled},
	} {
		t.Run(id, func(t *testing.T) {
			sound := f.prefill[1].Send(nil, f.prefill[1].fill(id, 32))
			expect(t, c.want, append(f.receive(id, 32), c.send(n.fill(id, 32)))...)
			if err := wait(sound); err != nil && !errors.Is(err, c.want) {
				t.Errorf("the other prefill rank got %v", err)
			}
		})
	}
	f.handOff("sound", 32)
}

func TestRequestMistakes(t *testing.T) {
	prefill, decode := shapes(1, 2, 2)
	f := startFleet(t, setup{prefill: prefill, decode: decode, config: func(_ int, cfg *kv.Config) {
		cfg.Paths = append(cfg.Paths, cfg.Paths[0])
	}})
	n := f.decode[1]
	f.handOff("used", 16)
	busy := n.take("busy", 16)
	open := n.Receive(nil, busy)
	free := n.Manifest(n.free[:1], 16)
	for _, c := range []struct {
		r    kv.Request
		want error
	}{
		{kv.Request{Manifest: free}, collective.ErrArgument},
		{kv.Request{ID: strings.Repeat("x", 257), Manifest: free}, collective.ErrArgument},
		{kv.Request{ID: "a", Path: 2, Manifest: free}, collective.ErrArgument},
		{kv.Request{ID: "used", Manifest: free}, kv.ErrDuplicate},
		{kv.Request{ID: "busy", Manifest: free}, kv.ErrDuplicate},
		{kv.Request{ID: "b", Manifest: busy.Manifest}, kvplan.ErrOverlap},
		{kv.Request{ID: "c"}, kvplan.ErrManifest},
		{kv.Request{ID: "d", Manifest: free, Lease: -1}, kv.ErrExpired},
		{kv.Request{ID: "nobody sends", Manifest: free, Lease: time.Millisecond}, kv.ErrExpired},
	} {
		var released []error
		c.r.Release = func(err error) { released = append(released, err) }
		expect(t, c.want, n.Receive(nil, c.r))
		if len(released) != 1 || !errors.Is(released[0], c.want) {
			t.Errorf("request %.20q was released with %v", c.r.ID, released)
		}
	}
	expect(t, collective.ErrArgument, n.Send(nil, kv.Request{ID: "e", Manifest: free}))

	// None of that harmed the open request, nor did giving up on a wait.
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := open.Wait(ended); !errors.Is(err, context.Canceled) {
		t.Errorf("Wait with an ended context: %v", err)
	}
	expect(t, nil, f.send("busy", 16)[0], f.decode[0].Receive(nil, f.decode[0].take("busy", 16)), open)
	f.verify()

	r := f.prefill[0].fill("paths", 16)
	r.Path = 1
	expect(t, collective.ErrMismatch, append(f.receive("paths", 16), f.prefill[0].Send(nil, r))...)
}

func TestOpenRefusesOnAllRanks(t *testing.T) {
	prefill, decode := shapes(2, 1, 2)
	const all = -1
	for name, c := range map[string]struct {
		rank   int
		change func(*kv.Config)
		want   error
	}{
		"no paths":       {0, func(c *kv.Config) { c.Paths = nil }, collective.ErrArgument},
		"other paths":    {1, func(c *kv.Config) { c.Paths = []kv.Path{c.Paths[0][:1]} }, collective.ErrMismatch},
		"short buffer":   {2, func(c *kv.Config) { c.Memory[0] = c.Memory[0][1:] }, kvplan.ErrAddress},
		"no buffer":      {2, func(c *kv.Config) { c.Memory = nil }, kvplan.ErrAddress},
		"small budget":   {2, func(c *kv.Config) { c.StagingBytes = 2047 }, collective.ErrArgument},
		"minus budget":   {0, func(c *kv.Config) { c.StagingBytes = -1 }, collective.ErrArgument},
		"wire, no GPU":   {0, func(c *kv.Config) { c.Wire = must(wires.Config("ipc")) }, collective.ErrArgument},
		"no such rank":   {all, func(c *kv.Config) { c.Paths = []kv.Path{{{From: 0, To: 3}}} }, collective.ErrArgument},
		"sends to self":  {all, func(c *kv.Config) { c.Paths = []kv.Path{{{From: 1, To: 1}}} }, collective.ErrArgument},
		"route repeated": {all, func(c *kv.Config) { c.Paths = []kv.Path{{c.Paths[0][0], c.Paths[0][0]}} }, collective.ErrArgument},
		"one buffer twice": {2, func(c *kv.Config) {
			c.Memory, c.Contract.Buffers = slices.Repeat(c.Memory, 2), slices.Repeat(c.Contract.Buffers, 2)
		}, kvplan.ErrOverlap},
		"routes overlap": {all, func(c *kv.Config) {
			c.Paths = []kv.Path{{c.Paths[0][0], {From: 1, To: 2, Fragments: c.Paths[0][0].Fragments}}}
		}, kvplan.ErrOverlap},
	} {
		t.Run(name, func(t *testing.T) {
			_, errs := tryFleet(t, setup{prefill: prefill, decode: decode, config: func(rank int, cfg *kv.Config) {
				if rank == c.rank || c.rank == all {
					c.change(cfg)
				}
			}})
			for rank, err := range errs {
				if !errors.Is(err, c.want) {
					t.Errorf("rank %d: got %v, want %v", rank, err, c.want)
				}
			}
		})
	}
}

func TestCloseIsNotCollective(t *testing.T) {
	everywhere(t, func(t *testing.T, open func() device.Device) {
		prefill, decode := shapes(2, 1, 1) // two replicas, each with a path of its own
		f := startFleet(t, setup{prefill: prefill, decode: decode, device: open, config: func(_ int, cfg *kv.Config) {
			cfg.Paths = []kv.Path{{{From: 1, To: 2, Fragments: cfg.Paths[0][0].Fragments}}, cfg.Paths[0]}
		}})
		leaver, n := f.prefill[0], f.decode[0]
		from, to := leaver.fill("r", 16), n.take("r", 16)
		from.Path, to.Path = 1, 1
		offer, received := leaver.Offer(from), n.Receive(n.stream, to)
		devicetest.Check(t, leaver.Close(t.Context()))
		expect(t, kv.ErrClosed, offer.Transfer, received, leaver.Send(nil, kv.Request{ID: "late", Path: 1, Manifest: from.Manifest}))
		n.mark(to, blank)
		to.ID = "later"
		expect(t, kv.ErrPeerLost, n.Receive(nil, to))
		expect(t, nil, f.prefill[1].Send(f.prefill[1].stream, f.prefill[1].fill("next", 16)), f.receive("next", 16)[0])
		f.verify()
	})
}

func TestCloseGivesUpOnASilentPeer(t *testing.T) {
	prefill, decode := shapes(1, 1, 2)
	proxy, overTCP := newProxy(t, 2)
	f := startFleet(t, setup{prefill: prefill, decode: decode, endpoint: overTCP})
	held, release := proxy.holdAt(t, ",slow;")
	sent, received := f.send("slow", 40), f.receive("slow", 40)
	<-held
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := f.decode[0].Close(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Close: %v", err)
	}
	expect(t, kv.ErrClosed, received...)
	release()
	if err := wait(sent[0]); !errors.Is(err, kv.ErrClosed) && !errors.Is(err, kv.ErrPeerLost) {
		t.Errorf("the prefill rank got %v", err)
	}
}

func TestDecodeRankDies(t *testing.T) {
	for victim := range 3 {
		t.Run(fmt.Sprint(victim), func(t *testing.T) {
			prefill, decode := shapes(1, 3, 3)
			f := startFleet(t, setup{prefill: prefill, decode: decode})
			f.send("r", 16)
			var received []*kv.Transfer
			for rank, n := range f.decode {
				if rank != victim {
					received = append(received, n.Receive(nil, n.take("r", 16)))
				}
			}
			eventually(t, "the bytes", func() bool { return received[0].Stats().Bytes > 0 && received[1].Stats().Bytes > 0 })
			f.Kill(1 + victim)
			expect(t, kv.ErrPeerLost, received...)
		})
	}
}
