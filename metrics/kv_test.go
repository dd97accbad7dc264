package metrics_test

import (
	"context"
	"errors"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rankwire/rankwire/collective"
	"github.com/rankwire/rankwire/collective/collectivetest"
	"github.com/rankwire/rankwire/devicewire/kv"
	"github.com/rankwire/rankwire/metrics"
	"github.com/rankwire/rankwire/partition/kvplan"
)

func TestKV(t *testing.T) {
	shape := kvplan.Shape{Layers: 1, Heads: 1, HeadSize: 8, Type: kvplan.Int8, BlockTokens: 16, Pages: 2, TP: 1}
	collectivetest.Run(t, 2, func(ctx context.Context, c *collective.Comm) (err error) {
		names := []string{"prefill", "decode"}
		e, err := kv.Open(ctx, c, kv.Config{Name: names[c.Rank()], Shape: shape, Memory: [][]byte{make([]byte, shape.Bytes(0))}})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, c.Barrier(ctx), e.Close(ctx)) }()
		registry := prometheus.NewPedanticRegistry()
		registry.MustRegister(metrics.KV(e))
		r := kv.Request{ID: "a", Peer: names[1-c.Rank()], Blocks: []int{0}, Tokens: 10}
		if c.Rank() == 0 {
			err := e.Send(nil, r).Wait(ctx)
			return errors.Join(err, scrape(registry, `rankwire_kv_bytes_total{direction="sent"} 160`, `rankwire_kv_links 2`))
		}
		err = e.Receive(nil, r).Wait(ctx)
		r.ID = "b"
		e.Receive(nil, r).Cancel()
		r.ID = "c"
		e.Receive(nil, r)
		return errors.Join(err, scrape(registry,
			`rankwire_kv_requests_total{direction="received",outcome="succeeded"} 1`,
			`rankwire_kv_requests_total{direction="received",outcome="canceled"} 1`,
			`rankwire_kv_open_requests{direction="received"} 1`,
			`rankwire_kv_bytes_total{direction="received"} 160`))
	})
}
