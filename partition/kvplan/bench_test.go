package kvplan_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/rankwire/rankwire/partition/kvplan"
)

// BenchmarkPlan plans one edge of a 4-to-2 hand-off of 32 layers with 8 float16
// heads of size 128, from nothing: routes, contracts, edge, pages, step, piece
// count and hash. The cases vary rows (by block size and order) and pages.
func BenchmarkPlan(b *testing.B) {
	for _, c := range []struct {
		tokens, srcBlock, dstBlock int
		dstOrder                   kvplan.Order
	}{
		{4096, 16, 16, kvplan.TokenMajor},
		{4096, 16, 16, kvplan.HeadMajor},
		{4096, 16, 128, kvplan.TokenMajor},
		{65536, 256, 256, kvplan.TokenMajor},
		{65536, 16, 16, kvplan.TokenMajor},
	} {
		rng := rand.New(rand.NewPCG(1, 1))
		shape := kvplan.Shape{Layers: 32, Heads: 8, HeadSize: 128, Type: kvplan.Float16, BlockTokens: c.srcBlock, TP: 4}
		src := newSide(rng, shape, c.tokens)
		shape.TP, shape.BlockTokens, shape.Order = 2, c.dstBlock, c.dstOrder
		dst := newSide(rng, shape, c.tokens)
		newEdge := func() *kvplan.Edge {
			routes := must(kvplan.Derive(src.Shape, dst.Shape))
			return must(kvplan.NewEdge(must(src.Contract(0)), must(dst.Contract(0)), routes[0]))
		}
		run := func(name string, edge func() *kvplan.Edge) {
			b.Run(fmt.Sprintf("tokens=%d/blocks=%d-%d/%v/%s", c.tokens, c.srcBlock, c.dstBlock, c.dstOrder, name), func(b *testing.B) {
				b.ReportAllocs()
				pieces := 0
				for b.Loop() {
					step := allAtOnce(edge(), src, dst)[0]
					pieces = step.Pieces()
					step.Hash()
				}
				b.ReportMetric(float64(pieces), "pieces")
			})
		}
		run("cold", newEdge)
		edge := newEdge()
		run("request", func() *kvplan.Edge { return edge })
	}
}
