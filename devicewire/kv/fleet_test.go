package kv_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/devicewire/kv"
	"github.com/rankwire/rankwire/internal/endpoint"
	"github.com/rankwire/rankwire/partition/kvplan"
)

// patience bounds every wait, far above what a loaded machine needs.
const patience = time.Minute

const blank = 0xee

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// shapes returns a small model's two sides, with the decode ranks last.
func shapes(prefillTP, decodeTP, heads int) (prefill, decode kvplan.Shape) {
	prefill = kvplan.Shape{Layers: 2, Heads: heads, HeadSize: 32, Type: kvplan.Float16, BlockTokens: 16, Pages: 16, TP: prefillTP}
	decode = prefill
	decode.TP, decode.FirstRank = decodeTP, prefillTP
	return prefill, decode
}

// A cache is one rank's memory, and what should be in it.
type cache struct {
	kvplan.Shape
	rank     int
	contract kvplan.Contract
	memory   []byte // the cache itself, unless it is on a device
	want     []byte
	free     []int

	device device.Device
	stream device.Stream
	buffer device.Buffer
}

func newCache(s kvplan.Shape, rank int) *cache {
	c := &cache{Shape: s, rank: rank - s.FirstRank, contract: must(s.Contract(rank - s.FirstRank))}
	c.memory = bytes.Repeat([]byte{blank}, c.contract.Buffers[0])
	c.want = bytes.Clone(c.memory)
	c.free = rand.New(rand.NewPCG(7, uint64(s.BlockTokens+s.TP))).Perm(s.Pages * max(s.Shards, 1))
	return c
}

func (c *cache) config(paths ...kv.Path) kv.Config {
	if c.device != nil {
		return kv.Config{Paths: paths, Contract: c.contract, Device: c.device, Buffers: []device.Buffer{c.buffer}}
	}
	return kv.Config{Paths: paths, Contract: c.contract, Memory: [][]byte{c.memory}}
}

// take allocates a request's blocks, and notes the labels that belong in them.
func (c *cache) take(id string, tokens int) kv.Request { return c.takeAfter(id, 0, tokens) }

// takeAfter is take for a request whose first tokens must stay as they are.
func (c *cache) takeAfter(id string, cached, tokens int) kv.Request {
	n := (tokens + c.BlockTokens - 1) / c.BlockTokens
	blocks := slices.Clone(c.free[:n])
	c.free = c.free[n:]
	lo, hi := c.HeadRange(c.rank)
	width, shards := c.HeadSize*c.Type.Size(), max(c.Shards, 1)
	for _, f := range c.contract.Groups[0].Fields {
		for token := cached; token < tokens; token++ {
			block, slot := blocks[token/c.BlockTokens], token%c.BlockTokens
			for head := lo; head < hi && block%shards == c.rank%shards; head++ {
				cell := slot*(hi-lo) + head - lo
				if c.Order == kvplan.HeadMajor {
					cell = (head-lo)*c.BlockTokens + slot
				}
				label := fmt.Appendf(nil, "%d,%d,%s,%s;", token, head, f.Name[5:], id)
				copy(c.want[f.Offset+block/shards*f.PageStride+cell*width:][:width], bytes.Repeat(label, width/len(label)+1))
			}
		}
	}
	return kv.Request{ID: id, Manifest: c.Manifest(blocks, tokens), Lease: patience}
}

// fill takes a prefill rank's blocks and writes their labels.
func (c *cache) fill(id string, tokens int) kv.Request {
	r := c.take(id, tokens)
	c.store(r, func(at, n int) []byte { return c.want[at:][:n] })
	return r
}

// mark overwrites a request's pages, and expects them to stay so.
func (c *cache) mark(r kv.Request, marker byte) {
	c.store(r, func(at, n int) []byte {
		copy(c.want[at:], bytes.Repeat([]byte{marker}, n))
		return c.want[at:][:n]
	})
}

func (c *cache) store(r kv.Request, content func(at, n int) []byte) {
	shards := max(c.Shards, 1)
	for _, f := range c.contract.Groups[0].Fields {
		for _, block := range r.Manifest[kvplan.ShapeGroup].Blocks {
			switch at := f.Offset + block/shards*f.PageStride; {
			case block%shards != c.rank%shards:
			case c.device == nil:
				copy(c.memory[at:], content(at, f.Bytes))
			default:
				must(0, c.stream.Upload(c.buffer.Slice(at, f.Bytes), content(at, f.Bytes)))
			}
		}
	}
}

// verify compares the whole cache with what should be in it.
func (c *cache) verify() error {
	if c.device != nil {
		if err := c.stream.Download(c.memory, c.buffer); err != nil {
			return err
		}
	}
	if bytes.Equal(c.memory, c.want) {
		return nil
	}
	at := 0
	for c.memory[at] == c.want[at] {
		at++
	}
	end := min(at+24, len(c.want))
	return fmt.Errorf("TP rank %d has %q at byte %d, want %q", c.rank, c.memory[at:end], at, c.want[at:end])
}

// A setup describes a fleet. Only the shapes are required.
type setup struct {
	prefill, decode kvplan.Shape
	device          func() device.Device
	config          func(rank int, cfg *kv.Config)
	endpoint        func(*endpoint.Config)
}

// A node is a rank of a fleet.
type node struct {
	*cache
	*kv.Engine
}

// A fleet is ranks in this process, all driven from the test's goroutine.
type fleet struct {
	*collectivetest.World
	t               *testing.T
	prefill, decode []node
}

func startFleet(t *testing.T, s setup) *fleet {
	t.Helper()
	f, errs := tryFleet(t, s)
	devicetest.Check(t, errors.Join(errs...))
	return f
}

// tryFleet also returns the error of each rank's Open.
func tryFleet(t *testing.T, s setup) (*fleet, []error) {
	path := must(kvplan.Derive(s.prefill, s.decode))
	nodes := make([]node, s.prefill.TP+s.decode.TP)
	configs := make([]kv.Config, len(nodes))
	for rank := range nodes {
		shape := s.prefill
		if rank >= s.decode.FirstRank {
			shape = s.decode
		}
		c := newCache(shape, rank)
		if s.device != nil {
			c.device = s.device()
			c.stream = devicetest.Stream(t, c.device)
			c.buffer = devicetest.Put(t, c.device, c.stream, c.memory)
		}
		nodes[rank].cache, configs[rank] = c, c.config(path)
		if s.config != nil {
			s.config(rank, &configs[rank])
		}
	}
	f := &fleet{collectivetest.NewWorld(t, len(nodes), s.endpoint), t, nodes[:s.prefill.TP], nodes[s.prefill.TP:]}
	return f, openAll(t, f.World, configs, func(rank int, e *kv.Engine) { nodes[rank].Engine = e })
}

func (f *fleet) send(id string, tokens int) (transfers []*kv.Transfer) {
	for _, n := range f.prefill {
		transfers = append(transfers, n.Send(n.stream, n.fill(id, tokens)))
	}
	return transfers
}

func (f *fleet) receive(id string, tokens int) (transfers []*kv.Transfer) {
	for _, n := range f.decode {
		transfers = append(transfers, n.Receive(n.stream, n.take(id, tokens)))
	}
	return transfers
}

// handOff runs a request that must succeed, and returns the decode side.
func (f *fleet) handOff(id string, tokens int) []*kv.Transfer {
	f.t.Helper()
	sent, received := f.send(id, tokens), f.receive(id, tokens)
	expect(f.t, nil, slices.Concat(received, sent)...)
	return received
}

func (f *fleet) verify() {
	f.t.Helper()
	for _, n := range slices.Concat(f.prefill, f.decode) {
		devicetest.Check(f.t, n.verify())
	}
}

func wait(t *kv.Transfer) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return t.Wait(ctx)
}

func expect(t *testing.T, want error, transfers ...*kv.Transfer) {
	t.Helper()
	for i, transfer := range transfers {
		if err := wait(transfer); !errors.Is(err, want) {
			t.Fatalf("transfer %d of %d: got %v, want %v", i, len(transfers), err, want)
		}
	}
}

// eventually polls a condition that no call can wait for.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatal("never saw", what)
		}
	}
}
