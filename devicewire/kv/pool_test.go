package kv_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/devicewire/kv"
	"github.com/rankwire/rankwire/devicewire/wires"
	"github.com/rankwire/rankwire/internal/broker"
	"github.com/rankwire/rankwire/partition/kvplan"
)

func over(name string) func(int, *kv.Config) {
	return func(_ int, cfg *kv.Config) { cfg.Network.Transport = name }
}

func patienceOf(d time.Duration) func(int, *kv.Config) {
	return func(_ int, cfg *kv.Config) { cfg.Network.JoinTimeout = d }
}

func TestJobsMeetByName(t *testing.T) {
	t.Parallel()
	for name, wire := range map[string]string{"auto": "shared", "tcp": "messages", "nats": "messages"} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t)
			// The request starts before the other job does.
			decode := p.start(named("decode", 2, 8).with(over(name)))
			received := decode.receive("prefill", "early", 40)
			prefill := p.start(named("prefill", 4, 8).with(over(name)))
			expect(t, nil, slices.Concat(prefill.send("decode", "early", 40), received)...)
			expect(t, nil, handOff(prefill, decode, "next", 100)...)
			verify(t, prefill, decode)

			links := decode[1].Links()
			if len(links) != 2 || links[1].Peer != 3 || links[1].Group != prefill[2].Address() || links[1].Sends {
				t.Fatalf("decode rank 1 has the links %+v", links)
			}
			if links[0].Wire != wire && runtime.GOOS == "linux" {
				t.Errorf("the link uses %q, want %q", links[0].Wire, wire)
			}
		})
	}
}

// One decode engine serves prefill jobs of other shapes that come and go under one
// name, each leaving a request open.
func TestPeersComeAndGo(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, open func() device.Device) {
		p, small := newPool(t), staging(64<<10)
		decode := p.start(named("decode", 2, 4).on(open).with(small))
		steady := p.start(named("steady", 1, 4).on(open).with(small))
		var previous string
		for round := range 3 {
			s := named("prefill", 1+round, 4).on(open).with(small)
			s.stages[0].BlockTokens, s.stages[0].Order = 5+round, kvplan.Order(round%2)
			prefill := p.start(s)
			id := fmt.Sprint(round)
			expect(t, nil, slices.Concat(prefill.send("decode", id, 30), decode.receive("prefill", id, 30))...)
			if previous != "" {
				expect(t, kv.ErrPeerLost, decode.receiveNothing(previous, "stale"+id)...)
			}
			doomed, bystander := decode.receiveNothing("prefill", "doomed"+id), decode.receive("steady", "bystander"+id, 30)
			previous = prefill[0].Address()
			prefill.close(t)
			expect(t, kv.ErrClosed, doomed...)
			expect(t, nil, slices.Concat(steady.send("decode", "bystander"+id, 30), bystander)...)
		}
		verify(t, decode)
		eventually(t, "the end of the links", func() bool { return len(decode[0].Links()) == 1 && decode[0].Counters().StagingInUse == 0 })
		if c := decode[0].Counters(); c.Links != 1 || c.Received.Succeeded != 6 || c.Received.Open != 0 || c.Sent != (kv.Traffic{}) {
			t.Errorf("the counters are %+v", c)
		}
	})
}

// Every engine sends to and receives from more peers than it has staging areas.
func TestOneBudgetForAllPeers(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) func() device.Device{"memory": func(*testing.T) func() device.Device { return nil }, "device": hostDevices} {
		t.Run(name, func(t *testing.T) {
			const groups, budget = 10, 8 << 10
			var specs []spec
			for i := range groups {
				specs = append(specs, named(fmt.Sprint("g", i), 1, 1).on(open(t)).with(func(_ int, cfg *kv.Config) {
					cfg.StagingBytes, cfg.Wire = budget, must(wires.Config("auto"))
				}))
			}
			all := pool{t: t}.startJob(specs...)
			var transfers []*kv.Transfer
			for i, from := range all {
				for j, to := range all {
					if i != j {
						transfers = append(transfers, handOff(from, to, fmt.Sprint(i, "to", j), 40)...)
					}
				}
			}
			for _, transfer := range transfers {
				expect(t, nil, transfer)
				if used := all[0][0].Counters().StagingInUse; used > budget {
					t.Fatalf("%d bytes of staging are in use", used)
				}
			}
			verify(t, all...)
		})
	}
}

// A request goes from a device to a store in host memory and on, under one id, to
// another device.
func TestOffloadAndReload(t *testing.T) {
	t.Parallel()
	devicetest.Each(t, func(t *testing.T, open func() device.Device) {
		p := newPool(t)
		small := func(_ int, cfg *kv.Config) { cfg.StagingBytes, cfg.Wire = 32<<10, must(wires.Config("auto")) }
		first, store := p.start(named("first", 2, 4).on(open).with(small)), p.start(named("store", 1, 4).with(small))
		second := p.start(named("second", 2, 4).on(open).with(small))
		stored := plain(store[0].take("r", 100), "first")
		stored.Checksum = true
		expect(t, nil, append(first.send("store", "r", 100), store[0].Receive(nil, stored))...)
		stored.Peer = "second"
		expect(t, nil, append(second.receive("store", "r", 100), store[0].Send(nil, stored))...)
		verify(t, first, store, second)
	})
}

func TestPathsInBothDirections(t *testing.T) {
	a, b := shapes(1, 1, 2)
	f := startFleet(t, setup{prefill: a, decode: b, config: func(_ int, cfg *kv.Config) {
		cfg.Paths = append(cfg.Paths, must(kvplan.Derive(b, a)))
	}})
	x, y := f.prefill[0], f.decode[0]
	expect(t, nil, x.Send(nil, x.fill("r", 40)), y.Send(nil, onPath(y.fill("r", 20), 1)),
		y.Receive(nil, y.take("r", 40)), x.Receive(nil, onPath(x.take("r", 20), 1)))
	f.verify()
}

func TestPrefixHits(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, open func() device.Device) {
		for _, sizes := range [][2]int{{128, 16}, {16, 128}, {7, 5}} {
			from, to := named("prefill", 2, 2).on(open), named("decode", 1, 2).on(open)
			from.stages[0].BlockTokens, to.stages[0].BlockTokens = sizes[0], sizes[1]
			from.stages[0].Pages, to.stages[0].Pages = 1024/sizes[0]+4, 1024/sizes[1]+4
			groups := pool{t: t}.startJob(from, to)
			n := groups[1][0]
			for _, cached := range []int{48, 131, 255, 256} {
				id := fmt.Sprint(cached)
				r := plain(n.takeAfter(id, cached, 256), "prefill")
				r.Cached = cached
				received := n.Receive(n.stream, r)
				expect(t, nil, append(groups[0].send("decode", id, 256), received)...)
				if got, want := received.Stats().Bytes, (256-cached)*2*2*2*64; got != want {
					t.Errorf("blocks of %v, %d tokens cached: %d bytes moved, want %d", sizes, cached, got, want)
				}
			}
			verify(t, groups...)
		}
	})
}

func TestOpenRequestsShareCachedBlocks(t *testing.T) {
	groups := pool{t: t}.startJob(named("prefill", 1, 1), named("decode", 1, 1))
	n := groups[1][0]
	prefix := n.free[63]
	var received []*kv.Transfer
	for _, id := range []string{"a", "b"} {
		r := plain(n.takeAfter(id, 16, 32), "prefill")
		r.Blocks[0], r.Cached = prefix, 16
		received = append(received, n.Receive(nil, r))
	}
	expect(t, nil, slices.Concat(groups[0].send("decode", "a", 32), groups[0].send("decode", "b", 32), received)...)
	verify(t, groups...)
}

// Only the last pipeline stage knows the first token, and the first decode stage
// has no route from it.
func TestMetadataReachesEveryReceiver(t *testing.T) {
	pipeline := func(name string, tp int) spec {
		s := named(name, tp, 2)
		s.stages[0].Layers = 1
		s.stages = append(s.stages, s.stages[0])
		s.stages[1].FirstLayer = 1
		return s
	}
	groups := pool{t: t}.startJob(pipeline("prefill", 2), pipeline("decode", 1))
	for id, c := range map[string]struct {
		metadata [4]string
		want     error
	}{
		"token":     {[4]string{2: "token 7", 3: "token 7"}, nil},
		"none":      {},
		"disagree":  {[4]string{0: "a", 3: "b"}, collective.ErrMismatch},
		"too large": {[4]string{1: strings.Repeat("x", 64<<10+1)}, collective.ErrArgument},
	} {
		received := groups[1].receive("prefill", id, 20)
		for rank, n := range groups[0] {
			offer := n.Offer(plain(n.fill(id, 20), "decode"))
			_ = offer.Push(nil, kv.Part{}) // the receivers report it too
			if err := offer.SetMetadata([]byte(c.metadata[rank])); (err != nil) != (len(c.metadata[rank]) > 64<<10) {
				t.Errorf("%s: SetMetadata gives %v", id, err)
			}
			offer.Finish()
		}
		expect(t, c.want, received...)
		for rank, transfer := range received {
			if got := string(transfer.Metadata()); got != c.metadata[2] || transfer.ID() != id {
				t.Errorf("%s: decode rank %d has the metadata %q", transfer.ID(), rank, got)
			}
		}
	}
}

func TestRequestsSpreadOverReplicas(t *testing.T) {
	t.Parallel()
	const requests = 60
	p := newPool(t)
	prefill, decode := p.start(named("prefill", 4, 1)), p.start(named("decode", 1, 1))
	var transfers []*kv.Transfer
	for i := range requests {
		transfers = append(transfers, handOff(prefill, decode, fmt.Sprint("request-", i), 16)...)
	}
	expect(t, nil, transfers...)
	verify(t, prefill, decode)
	for rank, n := range prefill {
		if served := n.Counters().Sent.Bytes / (16 * 4 * 64); served < requests/8 || served > requests/2 {
			t.Errorf("replica %d served %d of %d requests", rank, served, requests)
		}
	}
}

func TestConnectAndDisconnect(t *testing.T) {
	t.Parallel()
	p := newPool(t)
	prefill := p.start(named("prefill", 1, 2))
	connected := make(chan error)
	go func() { connected <- prefill[0].ConnectTo(t.Context(), "decode") }()
	decode := p.start(named("decode", 2, 2))
	devicetest.Check(t, errors.Join(<-connected, decode[1].ConnectFrom(t.Context(), "prefill")))
	if links := prefill[0].Links(); len(links) != 2 || !links[0].Sends {
		t.Fatalf("the links are %+v", links)
	}

	received := decode.receiveNothing("prefill", "cut")
	devicetest.Check(t, decode[0].ConnectFrom(t.Context(), "prefill"))
	prefill[0].Disconnect("decode")
	expect(t, kv.ErrPeerLost, received...)
	eventually(t, "the end of the links", func() bool { return len(decode[0].Links())+len(decode[1].Links()) == 0 })
	expect(t, nil, handOff(prefill, decode, "again", 40)...)
	verify(t, prefill, decode)

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := prefill[0].ConnectTo(ctx, "nobody"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("connecting to an absent group: %v", err)
	}
}

func TestPeersThatDoNotFit(t *testing.T) {
	t.Parallel()
	p := newPool(t)
	decode := p.start(named("decode", 2, 4))
	other := named("other", 1, 4)
	other.stages[0].Type = kvplan.BFloat16
	prefill := p.start(other)
	expect(t, kvplan.ErrLayout, slices.Concat(decode.receiveNothing("other", "r"), prefill.send("decode", "r", 16))...)
	if err := decode[0].ConnectFrom(t.Context(), "other"); !errors.Is(err, kvplan.ErrLayout) || !strings.Contains(err.Error(), "bfloat16") {
		t.Errorf("ConnectFrom: %v", err)
	}

	// The sender means the request for another group.
	sender, third := p.start(named("sender", 1, 4)), p.start(named("third", 1, 4))
	sent := sender.send("third", "astray", 16)
	expect(t, collective.ErrMismatch, slices.Concat(decode.receiveNothing("sender", "astray"), sent)...)
	expect(t, collective.ErrMismatch, third.receiveNothing("sender", "astray")...)

	hasty := p.start(named("hasty", 1, 4).with(patienceOf(2 * time.Second)))
	err := wait(hasty.receiveNothing("nobody", "r")[0])
	if e, ok := errors.AsType[*kv.RequestError](err); !ok || e.Group != "nobody" || !errors.Is(err, kv.ErrPeerLost) {
		t.Errorf("a request to an absent group: %v", err)
	}
	expect(t, nil, handOff(sender, decode, "sound", 16)...)
	verify(t, decode, third)
}

// A half that fails before the groups have met still tells the other.
func TestEarlyFailureReachesThePeer(t *testing.T) {
	t.Parallel()
	p := newPool(t)
	prefill, decode := p.start(named("prefill", 2, 2)), p.start(named("decode", 2, 2))
	decode[:1].receiveNothing("prefill", "r")[0].Cancel()
	expect(t, kv.ErrCanceled, prefill.send("decode", "r", 16)...)
}

func TestANameHasOneHolder(t *testing.T) {
	t.Parallel()
	p := newPool(t)
	holder := p.start(named("decode", 1, 2))
	_, errs := p.tryJob(named("decode", 2, 2).with(patienceOf(2 * time.Second)))
	for rank, err := range errs {
		if !errors.Is(err, kv.ErrNameTaken) || !strings.Contains(err.Error(), holder[0].Address()) {
			t.Errorf("rank %d: %v", rank, err)
		}
	}
	_, errs = p.tryJob(named("guest", 1, 2).with(func(_ int, cfg *kv.Config) { cfg.Secret = "another" }))
	if errs[0] == nil || !strings.Contains(errs[0].Error(), "secret") {
		t.Errorf("with the wrong secret: %v", errs[0])
	}
}

// Groups with no Shape give their contracts and routes.
func TestOwnRoutesBetweenJobs(t *testing.T) {
	t.Parallel()
	p := newPool(t)
	own := func(name string) spec {
		s := named(name, 2, 2)
		return s.with(func(rank int, cfg *kv.Config) {
			cfg.Shape, cfg.Contract = kvplan.Shape{}, must(s.stages[0].Contract(rank))
			cfg.Routes = func(from, to kv.Group) (routes []kvplan.Route, _ error) {
				for rank := range from.Size {
					routes = append(routes, kvplan.Route{From: rank, To: rank})
				}
				if to.Name == "prefill" {
					routes[1].To = 0
				}
				return routes, nil
			}
		})
	}
	prefill, decode := p.start(own("prefill")), p.start(own("decode"))
	expect(t, nil, handOff(prefill, decode, "r", 32)...)
	expect(t, kvplan.ErrOverlap, prefill.receiveNothing("decode", "back")...)
	verify(t, prefill, decode)
}

func TestMistakesWithGroups(t *testing.T) {
	for text, change := range map[string]func(*kv.Config){
		"no @":                   func(c *kv.Config) { c.Name = "a@b" },
		"either a Name or Paths": func(c *kv.Config) { c.Paths = []kv.Path{{{From: 0, To: 1}}} },
		"needs a Shape":          func(c *kv.Config) { c.Shape = kvplan.Shape{} },
		"need a Name":            func(c *kv.Config) { c.Name = "" },
		"Network.NATS and":       func(c *kv.Config) { c.Secret = secret },
		"a shape with TP 2":      func(c *kv.Config) { c.Name = "alone" },
		"that many ranks":        func(c *kv.Config) { c.Shape.BlockTokens++ },
		"the block size is 0":    func(c *kv.Config) { c.Shape.BlockTokens = 0 },
		"the layout needs":       func(c *kv.Config) { c.Shape.Pages++ },
		"pigeon":                 func(c *kv.Config) { c.Network.Transport = "pigeon" },
	} {
		_, errs := pool{t: t}.tryJob(named("a", 2, 2).with(func(rank int, cfg *kv.Config) {
			if rank == 1 {
				change(cfg)
			}
		}))
		for rank, err := range errs {
			if err == nil || !strings.Contains(err.Error(), text) {
				t.Errorf("rank %d: got %v, want %q", rank, err, text)
			}
		}
	}

	n := pool{t: t}.startJob(named("a", 1, 1), named("b", 1, 1))[0][0]
	for text, r := range map[string]kv.Request{
		"name or address":       {Blocks: []int{0}},
		"its own peer":          {Peer: "a", Blocks: []int{0}},
		`no group "c"`:          {Peer: "c", Blocks: []int{0}},
		"another start":         {Peer: "b@gone", Blocks: []int{0}},
		"no Path":               {Peer: "b", Path: 1, Blocks: []int{0}},
		"either a Manifest":     {Peer: "b", Blocks: []int{0}, Manifest: n.Manifest([]int{0}, 16)},
		"for 17 tokens":         {Peer: "b", Blocks: []int{0}, Tokens: 17, Cached: 17},
		"17 of 16 tokens":       {Peer: "b", Blocks: []int{0}, Cached: 17},
		"page 3 is listed":      {Peer: "b", Blocks: []int{3, 3}},
		"only a sender":         {Peer: "b", Blocks: []int{0}, Metadata: []byte{1}},
		"manifest lacks group ": {Peer: "b"},
	} {
		r.ID = text
		if err := wait(n.Receive(nil, r)); err == nil || !strings.Contains(strings.ReplaceAll(err.Error(), `request "`+text, ""), text) {
			t.Errorf("got %v, want %q", err, text)
		}
	}
}

func TestServerRestarts(t *testing.T) {
	t.Parallel()
	config := broker.Config{Secret: secret, Listen: "127.0.0.1:0", TLS: true}
	server := must(broker.Start(config))
	t.Cleanup(func() { server.Close() })
	p := pool{t, server.URL("127.0.0.1")}
	prefill, decode, other := p.start(named("prefill", 1, 2)), p.start(named("decode", 1, 2)), p.start(named("other", 1, 2))
	expect(t, nil, handOff(prefill, decode, "before", 20)...)

	config.Listen = fmt.Sprint("127.0.0.1:", server.Port())
	server.Close()
	expect(t, nil, handOff(prefill, decode, "during", 20)...)
	unlinked := slices.Concat(other.send("decode", "after", 20), decode.receive("other", "after", 20))
	server = must(broker.Start(config))
	expect(t, nil, unlinked...)
	verify(t, decode)
}

// The receiver's half fails while it has no link on which to say so.
func TestLateSenderLearnsOfAFailure(t *testing.T) {
	t.Parallel()
	p := newPool(t)
	decode := p.start(named("decode", 1, 2))
	prefill := p.start(named("prefill", 1, 2))
	prefill.close(t)
	expect(t, kv.ErrPeerLost, decode.receiveNothing(prefill[0].Address(), "r")...)
	expect(t, kv.ErrPeerLost, p.start(named("prefill", 1, 2)).send("decode", "r", 16)...)
}

// Links are broken at every stage of connecting and moving. No request waits for
// its lease, the receivers agree, and what succeeds has its bytes.
func TestDisconnectAtAnyMoment(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(2, 9))
	p, small := newPool(t), staging(16<<10)
	prefill, decode := p.start(named("prefill", 2, 2).with(small)), p.start(named("decode", 2, 2).with(small))
	for round := range 20 {
		id := fmt.Sprint(round)
		var halves []kv.Request
		var received []*kv.Transfer
		for rank, n := range decode {
			halves = append(halves, n.take(id, 32))
			received = append(received, n.Receive(nil, plain(halves[rank], "prefill")))
		}
		sent := prefill.send("decode", id, 32)
		time.Sleep(time.Duration(rng.IntN(2) * rng.IntN(int(20*time.Millisecond))))
		prefill[rng.IntN(2)].Disconnect([]string{"decode", "nobody"}[round%2])
		decode[rng.IntN(2)].Disconnect([]string{"nobody", "prefill"}[round%2])
		outcome := wait(received[0])
		for _, transfer := range slices.Concat(received, sent) {
			if err := wait(transfer); err != nil && !errors.Is(err, kv.ErrPeerLost) {
				t.Fatalf("round %d: %v", round, err)
			}
		}
		if (outcome == nil) != (wait(received[1]) == nil) {
			t.Fatalf("round %d: the receivers got %v and %v", round, outcome, wait(received[1]))
		}
		for rank := 0; rank < 2 && outcome != nil; rank++ {
			decode[rank].mark(halves[rank], blank)
		}
	}
	verify(t, decode)
}
