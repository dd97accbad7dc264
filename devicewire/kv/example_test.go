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
		shape := kvplan.Shape{Layers: 4, Heads: 8, HeadSize: 128, Type: kvplan.Float16, BlockTokens: 16, Pages: 64, TP: 4}
		name, tpRank := "prefill", r.World.Rank()
		if tpRank >= 4 {
			name, tpRank, shape.TP = "decode", tpRank-4, 2
		}
		cache := make([]byte, shape.Bytes(tpRank))
		e, err := kv.Open(ctx, r.World, kv.Config{Name: name, Shape: shape, Memory: [][]byte{cache}})
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, e.Close(ctx)) }()

		if name == "prefill" {
			return e.Send(nil, kv.Request{ID: "chat-17", Peer: "decode", Blocks: []int{0, 1, 2}, Tokens: 37}).Wait(ctx)
		}
		t := e.Receive(nil, kv.Request{ID: "chat-17", Peer: "prefill", Blocks: []int{9, 2, 40}, Tokens: 37})
		if err := t.Wait(ctx); err != nil {
			return err
		}
		fmt.Println(t.Stats().Bytes, "bytes have arrived")
		return nil
	})
}
