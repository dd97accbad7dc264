package kv_test

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/devicewire/kv"
	"github.com/rankwire/rankwire/partition/kvplan"
)

// everywhere runs a test with the caches in host memory and on each device.
func everywhere(t *testing.T, test func(t *testing.T, open func() device.Device)) {
	t.Run("memory", func(t *testing.T) { test(t, nil) })
	devicetest.Each(t, test)
}

func staging(bytes int) func(int, *kv.Config) {
	return func(_ int, cfg *kv.Config) { cfg.StagingBytes = bytes }
}

func TestHeadMapping(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, open func() device.Device) {
		for _, tp := range [][2]int{{4, 2}, {2, 4}, {4, 1}} {
			for _, heads := range []int{1, 2, 8} {
				if testing.Short() && open != nil && heads != 8 {
					continue
				}
				t.Run(fmt.Sprintf("%d-%d/heads=%d", tp[0], tp[1], heads), func(t *testing.T) {
					prefill, decode := shapes(tp[0], tp[1], heads)
					f := startFleet(t, setup{prefill: prefill, decode: decode, device: open, config: staging(16 << 10)})
					// With every byte right, this many bytes means that none came twice.
					want := 2 * decode.Layers * 48 * max(heads/decode.TP, 1) * 64
					for rank, transfer := range f.handOff("r", 48) {
						if got := transfer.Stats().Bytes; got != want {
							t.Errorf("decode rank %d received %d bytes, want %d", rank, got, want)
						}
					}
					f.verify()
				})
			}
		}
	})
}

func TestLayouts(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, open func() device.Device) {
		for _, blocks := range [][2]int{{16, 128}, {128, 16}} {
			for orders := range kvplan.Order(4) {
				prefill, decode := shapes(2, 1, 4)
				prefill.BlockTokens, prefill.Order, prefill.Pages = blocks[0], orders/2, 4
				decode.BlockTokens, decode.Order, decode.Pages = blocks[1], orders%2, 4
				t.Run(fmt.Sprintf("%d%v-%d%v", blocks[0], prefill.Order, blocks[1], decode.Order), func(t *testing.T) {
					f := startFleet(t, setup{prefill: prefill, decode: decode, device: open})
					f.handOff("r", 37)
					f.verify()
				})
			}
		}
	})
}

func TestDifferingTypesAreRefused(t *testing.T) {
	prefill, decode := shapes(2, 2, 4)
	f, errs := tryFleet(t, setup{prefill: prefill, decode: decode, config: func(rank int, cfg *kv.Config) {
		if rank == 1 {
			cfg.Contract.Groups[0].Fields[3].Type = kvplan.BFloat16
		}
	}})
	for rank, err := range errs {
		if !errors.Is(err, kvplan.ErrLayout) || !strings.Contains(err.Error(), "layer0001.v") {
			t.Errorf("rank %d: got %v, want ErrLayout naming the field", rank, err)
		}
	}
	f.verify()
}

func TestOverload(t *testing.T) {
	const requests, tokens, budget = 128, 24, 64 << 10
	prefill, decode := shapes(4, 2, 8)
	prefill.Pages, decode.Pages = 2*requests, 2*requests
	proxy, overTCP := newProxy(t, 6)
	f := startFleet(t, setup{prefill: prefill, decode: decode, config: staging(budget), endpoint: overTCP})
	nodes := slices.Concat(f.prefill, f.decode)
	halves := make([][]kv.Request, len(nodes))
	for rank, n := range nodes {
		for i := range requests {
			if id := fmt.Sprint(i); rank < 4 {
				halves[rank] = append(halves[rank], n.fill(id, tokens))
			} else {
				halves[rank] = append(halves[rank], n.take(id, tokens))
			}
		}
	}
	goroutines := runtime.NumGoroutine()
	var received, sent []*kv.Transfer
	for i := range requests {
		for rank, n := range f.decode {
			received = append(received, n.Receive(nil, halves[4+rank][i]))
		}
	}
	if grown := runtime.NumGoroutine() - goroutines; grown > 64 {
		t.Errorf("%d waiting requests took %d goroutines", requests, grown)
	}
	for i := range requests {
		for rank, n := range f.prefill {
			sent = append(sent, n.Send(nil, halves[rank][requests-1-i]))
		}
	}
	expect(t, nil, slices.Concat(received, sent)...)
	f.verify()

	// Each edge has 96 rows of 128 bytes, and slots of 8 KiB.
	for _, transfer := range received {
		if got, want := transfer.Stats(), (kv.Stats{Bytes: 2 * 96 * 128, Pieces: 2 * 96, Messages: 2 * 2}); got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	}
	for rank, n := range nodes {
		total := 0
		for _, l := range n.Links() {
			total += l.StagingBytes
		}
		if total == 0 || total > budget {
			t.Errorf("rank %d has %d bytes of staging, and a budget of %d", rank, total, budget)
		}
	}
	if n := proxy.connections(); n > 6*5 {
		t.Errorf("6 ranks dialled %d times", n)
	}
}

func TestCancelRace(t *testing.T) {
	everywhere(t, func(t *testing.T, open func() device.Device) {
		prefill, decode := shapes(1, 1, 8)
		proxy, overTCP := newProxy(t, 2)
		f := startFleet(t, setup{prefill: prefill, decode: decode, device: open, config: staging(32 << 10), endpoint: overTCP})
		held, release := proxy.holdAt(t, "0001.k,slow;") // half way through
		n := f.decode[0]
		r := n.take("slow", 100)
		sent, received := f.send("slow", 100), n.Receive(n.stream, r)
		<-held
		received.Cancel()
		n.mark(r, 'M')
		expect(t, kv.ErrCanceled, received)
		release()
		expect(t, kv.ErrCanceled, sent...)
		f.handOff("next", 100) // which comes after all that was delayed
		f.verify()
	})
}

// Cancel is tried at every stage of a transfer. Whatever comes of it, the decode
// ranks agree, and the marker stays.
func TestCancelAtAnyMoment(t *testing.T) {
	everywhere(t, func(t *testing.T, open func() device.Device) {
		const rounds = 40
		prefill, decode := shapes(2, 3, 6)
		prefill.Pages, decode.Pages = rounds+1, rounds+1
		f := startFleet(t, setup{prefill: prefill, decode: decode, device: open, config: staging(16 << 10)})
		start := time.Now()
		f.handOff("timed", 16)
		took := time.Since(start)
		for round := range rounds {
			id, victim := fmt.Sprint(round), round%3
			sent := f.send(id, 16)
			var halves []kv.Request
			var received []*kv.Transfer
			for _, n := range f.decode {
				halves = append(halves, n.take(id, 16))
				received = append(received, n.Receive(n.stream, halves[len(received)]))
			}
			for start := time.Now(); time.Since(start) < took*time.Duration(round)/rounds; {
				runtime.Gosched()
			}
			received[victim].Cancel()
			f.decode[victim].mark(halves[victim], 'M')
			outcome := wait(received[0])
			if outcome != nil {
				outcome = kv.ErrCanceled
			}
			for _, transfer := range received {
				// On a loaded machine a sibling can be as slow as a frozen one.
				if !errors.Is(wait(transfer), kv.ErrInDoubt) {
					expect(t, outcome, transfer)
				}
			}
			for rank, n := range f.decode {
				if outcome != nil && rank != victim {
					n.mark(halves[rank], 'F')
				}
			}
			for _, transfer := range sent {
				if err := wait(transfer); err != nil && !errors.Is(err, outcome) {
					t.Fatalf("a prefill rank got %v, and the decode ranks %v", err, outcome)
				}
			}
		}
		f.verify()
	})
}

func TestLeaseEndsBeforeThePull(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, open func() device.Device) {
		prefill, decode := shapes(2, 2, 4)
		f := startFleet(t, setup{prefill: prefill, decode: decode, device: open})
		start := time.Now()
		for rank, n := range f.prefill {
			r := n.fill("late", 40)
			if rank == 1 {
				r.Lease = 200 * time.Millisecond
			}
			if transfer := n.Send(n.stream, r); rank == 1 {
				expect(t, kv.ErrExpired, transfer)
				n.mark(r, 'S') // the source reuses the blocks
			}
		}
		time.Sleep(time.Until(start.Add(500 * time.Millisecond)))
		for _, n := range f.decode {
			r := n.take("late", 40)
			transfer := n.Receive(n.stream, r)
			expect(t, kv.ErrExpired, transfer)
			if e, _ := errors.AsType[*kv.RequestError](wait(transfer)); e.Rank != 1 || e.ID != "late" {
				t.Errorf("the error does not name the request and rank 1: %v", e)
			}
		}
	})
}

// The bytes leave in time, and arrive after the lease has ended.
func TestLeaseEndsInFlight(t *testing.T) {
	prefill, decode := shapes(1, 2, 4)
	proxy, overTCP := newProxy(t, 3)
	f := startFleet(t, setup{prefill: prefill, decode: decode, endpoint: overTCP})
	held, release := proxy.holdAt(t, ",slow;")
	sent, received := f.send("slow", 40), f.receive("slow", 40)
	<-held
	if !sent[0].Renew(time.Millisecond) {
		t.Fatal("a live lease cannot be changed")
	}
	expect(t, kv.ErrExpired, sent...)
	if sent[0].Renew(time.Hour) {
		t.Error("an expired lease was renewed")
	}
	release()
	expect(t, kv.ErrExpired, received...)
}

// A prefill rank dies mid-transfer and comes back in a new job, 20 times, while
// the decode ranks keep their memory and their pool of blocks.
func TestPrefillRestarts(t *testing.T) {
	prefill, decode := shapes(2, 2, 4)
	kept := []*cache{newCache(decode, 2), newCache(decode, 3)}
	goroutines := runtime.NumGoroutine()
	var taken atomic.Int64
	for round := range 20 {
		if testing.Short() && round >= 4 {
			break
		}
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			f := startFleet(t, setup{prefill: prefill, decode: decode, config: func(rank int, cfg *kv.Config) {
				if rank >= 2 {
					cfg.Memory[0] = kept[rank-2].memory
				}
			}})
			var received []*kv.Transfer
			for rank, c := range kept {
				f.decode[rank].cache, c.free = c, newCache(decode, 2).free
				r := c.take("doomed", 40)
				taken.Add(1)
				r.Release = func(error) {
					c.mark(r, blank)
					taken.Add(-1)
				}
				received = append(received, f.decode[rank].Receive(nil, r))
			}
			victim := round % 2
			offers := make([]kv.Offer, 2)
			for rank, n := range f.prefill {
				offers[rank] = n.Offer(n.fill("doomed", 40))
				devicetest.Check(t, offers[rank].Push(nil, kv.Part{Fields: prefill.Fields(0)}))
			}
			f.handOff(fmt.Sprint("served", round), 48)
			eventually(t, "the first layer", func() bool { return received[victim].Stats().Bytes > 0 })
			f.Kill(victim)
			expect(t, collective.ErrRankFailed, received...)
			expect(t, kv.ErrPeerLost, append(received, offers[1-victim].Transfer)...)
			if n := taken.Load(); n != 0 {
				t.Errorf("%d requests still hold blocks", n)
			}
			if err := f.decode[victim].Links()[0].Err; !errors.Is(err, kv.ErrPeerLost) {
				t.Errorf("the link to the dead rank reports %v", err)
			}
			devicetest.Check(t, errors.Join(kept[0].verify(), kept[1].verify()))
		})
	}
	eventually(t, "the goroutines end", func() bool { return runtime.NumGoroutine() <= goroutines })
}

// While two pairs are idle, one's connection is reset and the other's goes silent.
// Links do not reconnect, so the next 5000 slices fail on both sides of each.
func TestConnectionDropsWhileIdle(t *testing.T) {
	t.Parallel()
	prefill, decode := shapes(1, 1, 1)
	prefill.Pages, decode.Pages, decode.BlockTokens = 100, 1400, 1
	var fleets [2]*fleet
	var proxies [2]*proxy
	for i := range fleets {
		proxy, overTCP := newProxy(t, 2)
		fleets[i], proxies[i] = startFleet(t, setup{prefill: prefill, decode: decode, endpoint: overTCP}), proxy
		fleets[i].handOff("before", 20)
	}
	proxies[0].drop()
	proxies[1].holdAt(t, "")
	if !testing.Short() {
		time.Sleep(6 * time.Second)
	}
	for i, want := range []error{kv.ErrPeerLost, kv.ErrExpired} {
		transfers := slices.Concat(fleets[i].send("after", 1250), fleets[i].receive("after", 1250))
		for _, transfer := range transfers[:2*i] {
			transfer.Renew(100 * time.Millisecond)
		}
		expect(t, want, transfers...)
	}
}

func TestChecksumFindsCorruption(t *testing.T) {
	everywhere(t, func(t *testing.T, open func() device.Device) {
		prefill, decode := shapes(2, 2, 4)
		proxy, overTCP := newProxy(t, 4)
		f := startFleet(t, setup{prefill: prefill, decode: decode, device: open, config: staging(8 << 10), endpoint: overTCP})
		proxy.inspect.Store(new(func(data []byte) {
			if at := bytes.Index(data, []byte("17,3,0001.k,bad")); at >= 0 {
				data[at] ^= 1
			}
		}))
		for i, id := range []string{"good", "bad1", "bad2"} {
			var received []*kv.Transfer
			for rank, n := range slices.Concat(f.prefill, f.decode) {
				r := n.fill
				if rank >= 2 {
					r = n.take
				}
				half := r(id, 40)
				half.Checksum = rank/2 == i%2 // at one end only
				if rank < 2 {
					n.Send(n.stream, half)
				} else {
					received = append(received, n.Receive(n.stream, half))
				}
			}
			expect(t, []error{nil, kv.ErrChecksum, kv.ErrChecksum}[i], received...)
		}
	})
}
