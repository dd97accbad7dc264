package kv_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/device"
	"github.com/rankwire/rankwire/device/devicetest"
	"github.com/rankwire/rankwire/devicewire/kv"
	"github.com/rankwire/rankwire/internal/broker"
	"github.com/rankwire/rankwire/partition/kvplan"
)

const secret = "the pool's secret"

// A pool is a NATS server, at which the jobs of a test meet.
type pool struct {
	t   *testing.T
	url string // empty if the groups have no server
}

func newPool(t *testing.T) pool { return pool{t, startServer(t)} }

func startServer(t testing.TB) (url string) {
	server := must(broker.Start(broker.Config{Secret: secret, Listen: "127.0.0.1:0", TLS: true}))
	t.Cleanup(server.Close)
	return server.URL("127.0.0.1")
}

// A spec describes a group. Only the name and one stage are required.
type spec struct {
	name   string
	stages []kvplan.Shape
	device func() device.Device
	config func(rank int, cfg *kv.Config)
}

func named(name string, tp, heads int) spec {
	shape, _ := shapes(tp, 1, heads)
	shape.Pages = 64
	return spec{name: name, stages: []kvplan.Shape{shape}}
}

func (s spec) on(open func() device.Device) spec {
	s.device = open
	return s
}

func (s spec) with(config func(int, *kv.Config)) spec {
	s.config = config
	return s
}

// A group is ranks in this process, driven from the test's goroutine.
type group []node

// start runs a job of one group.
func (p pool) start(s spec) group {
	p.t.Helper()
	return p.startJob(s)[0]
}

func (p pool) startJob(specs ...spec) []group {
	p.t.Helper()
	groups, errs := p.tryJob(specs...)
	devicetest.Check(p.t, errors.Join(errs...))
	return groups
}

// tryJob runs a job of several groups, and returns the error of each rank's Open.
func (p pool) tryJob(specs ...spec) ([]group, []error) {
	var nodes []*node
	var configs []kv.Config
	groups := make([]group, len(specs))
	for i, s := range specs {
		for _, stage := range s.stages {
			for rank := range stage.TP {
				groups[i] = append(groups[i], node{cache: newCache(stage, rank)})
			}
		}
		for rank := range groups[i] {
			n := &groups[i][rank]
			if s.device != nil {
				n.device = s.device()
				n.stream = devicetest.Stream(p.t, n.device)
				n.buffer = devicetest.Put(p.t, n.device, n.stream, n.memory)
			}
			cfg := n.config()
			cfg.Name, cfg.Shape, cfg.Contract = s.name, n.Shape, kvplan.Contract{}
			if p.url != "" {
				cfg.Network.NATS, cfg.Secret, cfg.Network.JoinTimeout = p.url, secret, patience
			}
			if s.config != nil {
				s.config(rank, &cfg)
			}
			nodes, configs = append(nodes, n), append(configs, cfg)
		}
	}
	return groups, openAll(p.t, collectivetest.NewWorld(p.t, len(nodes), nil), configs, func(rank int, e *kv.Engine) { nodes[rank].Engine = e })
}

// openAll opens an engine on each rank of a world, until the test ends.
func openAll(t *testing.T, world *collectivetest.World, configs []kv.Config, opened func(rank int, e *kv.Engine)) []error {
	errs := make([]error, len(configs))
	var opening sync.WaitGroup
	opening.Add(len(configs))
	stop, stopped := make(chan struct{}), make(chan error)
	go func() {
		stopped <- world.Try(func(ctx context.Context, c *collective.Comm) error {
			e, err := kv.Open(ctx, c, configs[c.Rank()])
			errs[c.Rank()] = err
			opened(c.Rank(), e)
			opening.Done()
			<-stop
			if err != nil {
				return nil
			}
			ctx, cancel := context.WithTimeout(context.Background(), patience)
			defer cancel()
			return e.Close(ctx)
		})
	}()
	t.Cleanup(func() {
		close(stop)
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	opening.Wait()
	return errs
}

// plain turns a request with a manifest into one with a block list and a peer.
func plain(r kv.Request, peer string) kv.Request {
	table := r.Manifest[kvplan.ShapeGroup]
	r.Peer, r.Blocks, r.Tokens, r.Manifest = peer, table.Blocks, table.Tokens, nil
	return r
}

func (g group) send(peer, id string, tokens int) (transfers []*kv.Transfer) {
	for _, n := range g {
		transfers = append(transfers, n.Send(n.stream, plain(n.fill(id, tokens), peer)))
	}
	return transfers
}

func (g group) receive(peer, id string, tokens int) (transfers []*kv.Transfer) {
	for _, n := range g {
		transfers = append(transfers, n.Receive(n.stream, plain(n.take(id, tokens), peer)))
	}
	return transfers
}

// receiveNothing starts a request that is expected to write nothing.
func (g group) receiveNothing(peer, id string) (transfers []*kv.Transfer) {
	for _, n := range g {
		transfers = append(transfers, n.Receive(n.stream, kv.Request{ID: id, Peer: peer, Blocks: []int{n.free[0]}, Lease: patience}))
		n.free = n.free[1:]
	}
	return transfers
}

// handOff starts both halves of a request between two groups.
func handOff(from, to group, id string, tokens int) []*kv.Transfer {
	return slices.Concat(to.receive(from[0].Address(), id, tokens), from.send(to[0].Address(), id, tokens))
}

func (g group) close(t *testing.T) {
	t.Helper()
	for _, n := range g {
		devicetest.Check(t, n.Close(t.Context()))
	}
}

func verify(t *testing.T, groups ...group) {
	t.Helper()
	for _, n := range slices.Concat(groups...) {
		devicetest.Check(t, n.verify())
	}
}
