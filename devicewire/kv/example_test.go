package kv_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/rankwire/rankwire"
	"github.com/rankwire/rankwire/devicewire/kv"
	"github.com/rankwire/rankwire/partition/kvplan"
)

// Run with `rankwire run -n 6`: ranks 0 to 3 prefill, and ranks 4 and 5 decode.
func Example() {
	rankwire.Main(func(ctx context.Context, r *rankwire.Rank) (err error) {
		prefill := kvplan.Shape{Layers: 4, Heads: 8, HeadSize: 128, Type: kvplan.Float16, BlockTokens: 16, Pages: 64, TP: 4}
		decode := prefill
		decode.TP, decode.FirstRank = 2, 4
		routes, err := kvplan.Derive(prefill, decode)
		if err != nil {
			return err
		}
		own := prefill
		if r.World.Rank() >= decode.FirstRank {
			own = decode
		}
		contract, err := own.Contract(r.World.Rank() - own.FirstRank)
		if err != nil {
			return err
		}
		cache := make([]byte, contract.Buffers[0])
		e, err := kv.Open(ctx, r.World, kv.Config{Paths: []kv.Path{routes}, Contract: contract, Memory: [][]byte{cache}})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, e.Close(ctx)) }()

		if own == decode {
			t := e.Receive(nil, kv.Request{ID: "chat-17", Manifest: decode.Manifest([]int{9, 2, 40}, 37)})
			if err := t.Wait(ctx); err != nil {
				return err
			}
			fmt.Println(t.Stats().Bytes, "bytes have arrived")
			return nil
		}
		offer := e.Offer(kv.Request{ID: "chat-17", Manifest: prefill.Manifest([]int{0, 1, 2}, 37)})
		for layer := range prefill.Layers {
			// Compute the layer into cache here.
			if err := offer.Push(nil, kv.Part{Fields: prefill.Fields(layer)}); err != nil {
				return err
			}
		}
		offer.Finish()
		return offer.Wait(ctx)
	})
}
