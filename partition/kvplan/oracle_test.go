package kvplan_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rankwire/rankwire/partition/kvplan"
)

// The oracle says what each byte of a cache holds, from the documented layout
// alone. It calls nothing in kvplan.

// A label names one byte of a request. The zero label is a byte outside it.
type label struct {
	set                           bool
	layer, kind, head, token, pos int16
}

// A side is the caches of one TP group, with a request in them.
type side struct {
	kvplan.Shape
	blocks []int
	tokens int
	cached int // the tokens before this one are outside the request
}

func (s side) manifest() kvplan.Manifest { return s.ManifestAfter(s.cached, s.blocks, s.tokens) }

func (s side) headsOf(rank int) []int {
	var heads []int
	total := max(s.Heads, 1)
	for h := range total {
		replica := total < s.TP && h == rank*total/s.TP
		owned := total >= s.TP && rank*total/s.TP <= h && h < (rank+1)*total/s.TP
		if replica || owned {
			heads = append(heads, h)
		}
	}
	return heads
}

func (s side) labels(rank int) []label {
	width := s.HeadSize * map[kvplan.Type]int{"float32": 4, "float16": 2, "int8": 1}[s.Type]
	heads, kinds, shards := s.headsOf(rank), 2, max(s.Shards, 1)
	if s.Latent {
		kinds = 1
	}
	var cache []label
	for layer := range s.Layers {
		for kind := range kinds {
			for page := range s.Pages {
				position := slices.Index(s.blocks, page*shards+rank%shards)
				for cell := range len(heads) * s.BlockTokens {
					head, slot := heads[cell%len(heads)], cell/len(heads)
					if s.Order == kvplan.HeadMajor {
						head, slot = heads[cell/s.BlockTokens], cell%s.BlockTokens
					}
					token := position*s.BlockTokens + slot
					for pos := range width {
						var l label
						if position >= 0 && token >= s.cached && token < s.tokens {
							l = label{true, int16(s.FirstLayer + layer), int16(kind), int16(head), int16(token), int16(pos)}
						}
						cache = append(cache, l)
					}
				}
			}
		}
	}
	return cache
}

func newSide(rng *rand.Rand, s kvplan.Shape, tokens int) side {
	n := (tokens + s.BlockTokens - 1) / s.BlockTokens
	shards := max(s.Shards, 1)
	s.Pages = n/shards + 1 + rng.IntN(2)
	return side{s, rng.Perm(s.Pages * shards)[:n], tokens, 0}
}

// stages cuts a side's layers into pipeline stages.
func (s side) stages(cuts ...int) (sides []side, shapes []kvplan.Shape) {
	cuts = slices.Compact(slices.Concat([]int{0}, cuts, []int{s.Layers}))
	for i := range len(cuts) - 1 {
		stage := s
		stage.FirstLayer, stage.Layers, stage.FirstRank = cuts[i], cuts[i+1]-cuts[i], i*s.TP
		sides, shapes = append(sides, stage), append(shapes, stage.Shape)
	}
	return sides, shapes
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A stepper cuts a request on an edge into steps.
type stepper func(e *kvplan.Edge, src, dst side) []kvplan.Step

func allAtOnce(e *kvplan.Edge, src, dst side) []kvplan.Step {
	return []kvplan.Step{must(e.Plan(src.manifest(), dst.manifest())).All()}
}

func layerwiseChunks(rng *rand.Rand) stepper {
	return func(e *kvplan.Edge, src, dst side) (steps []kvplan.Step) {
		for positions := range slices.Chunk(rng.Perm(len(src.blocks)), 1+rng.IntN(len(src.blocks))) {
			ready := kvplan.Ready{Positions: positions}
			for _, p := range positions {
				ready.Blocks = append(ready.Blocks, src.blocks[p])
			}
			plan := must(e.PlanSelection(kvplan.Selection{kvplan.ShapeGroup: ready}, dst.manifest()))
			for layer := range src.Layers {
				steps = append(steps, must(plan.Step(src.Fields(src.FirstLayer+layer)...)))
			}
		}
		return steps
	}
}

// checkHandoff plays every step byte by byte, and compares with the oracle.
func checkHandoff(t *testing.T, prefill, decode side, srcCuts, dstCuts []int, steps stepper) {
	t.Helper()
	sources, srcShapes := prefill.stages(srcCuts...)
	targets, dstShapes := decode.stages(dstCuts...)
	routes := must(kvplan.DeriveStages(srcShapes, dstShapes))
	var edges []*kvplan.Edge
	for to := range len(targets) * decode.TP {
		dst := targets[to/decode.TP]
		want := dst.labels(to % dst.TP)
		got := make([]label, len(want))
		for _, r := range routes {
			if r.To != to {
				continue
			}
			src := sources[r.From/prefill.TP]
			from := src.labels(r.From % src.TP)
			edge := must(kvplan.NewEdge(must(src.Contract(r.From%src.TP)), must(dst.Contract(to%dst.TP)), r))
			edges = append(edges, edge)
			tally := must(edge.NewTally(dst.manifest()))
			for _, step := range steps(edge, src, dst) {
				if err := play(step, got, from); err != nil {
					t.Fatalf("%+v -> %+v, route %d -> %d: %v", src, dst, r.From, to, err)
				}
				if err := tally.Add(step); err != nil {
					t.Fatal(err)
				}
			}
			if err := tally.Complete(); err != nil {
				t.Fatal(err)
			}
		}
		for i := range want {
			if got[i] != want[i] {
				t.Fatalf("%+v -> %+v: byte %d of rank %d is %+v, want %+v", prefill, dst, i, to, got[i], want[i])
			}
		}
	}
	if err := kvplan.Disjoint(edges...); err != nil {
		t.Fatal(err)
	}
}

func play(step kvplan.Step, dst, src []label) error {
	bytes, pieces := 0, 0
	for span := range step.Spans() {
		bytes, pieces = bytes+span.Bytes, pieces+1
		for i := range span.Bytes {
			if !src[span.Src+i].set {
				return fmt.Errorf("byte %d is read, and is not the request's", span.Src+i)
			}
			if dst[span.Dst+i].set {
				return fmt.Errorf("byte %d is written twice", span.Dst+i)
			}
			dst[span.Dst+i] = src[span.Src+i]
		}
	}
	if step.Bytes() != bytes || step.Pieces() != pieces {
		return fmt.Errorf("the step reports %d bytes in %d pieces, and has %d in %d", step.Bytes(), step.Pieces(), bytes, pieces)
	}
	return nil
}

func TestEveryByteAgainstOracle(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 1))
	for trial := range 8 * 8 * 16 {
		if testing.Short() && trial%7 != 0 {
			continue
		}
		model := kvplan.Shape{
			Layers: 1 + rng.IntN(3), Heads: 1 + trial/64, HeadSize: 1 + rng.IntN(2),
			Type: []kvplan.Type{"float32", "float16", "int8"}[rng.IntN(3)],
		}
		model.Latent = model.Heads == 1 && rng.IntN(2) == 0
		tokens := 1 + rng.IntN(40)
		size := 1 + rng.IntN(12)
		random := func(tp int) side {
			s := model
			s.TP, s.Order, s.BlockTokens = tp, kvplan.Order(rng.IntN(2)), size
			if rng.IntN(3) == 0 {
				s.BlockTokens = 1 + rng.IntN(20)
			}
			s.Shards = 1 + rng.IntN(max(tp/s.Heads, 1))
			return newSide(rng, s, tokens)
		}
		prefill, decode := random(1+trial%8), random(1+trial/8%8)
		if trial%3 > 0 {
			decode.cached = rng.IntN(tokens + 1)
			prefill.cached = rng.IntN(2) * rng.IntN(decode.cached+1)
		}
		checkHandoff(t, prefill, decode, nil, nil, allAtOnce)
		checkHandoff(t, prefill, decode, []int{rng.IntN(model.Layers)}, []int{rng.IntN(model.Layers)}, layerwiseChunks(rng))
	}
}

func TestReplicasShareTheLoad(t *testing.T) {
	prefill := kvplan.Shape{Layers: 1, HeadSize: 576, Latent: true, Type: kvplan.BFloat16, BlockTokens: 64, Pages: 4, TP: 4}
	decode := prefill
	decode.TP = 8
	served := make([]int, prefill.TP)
	for _, r := range must(kvplan.Derive(prefill, decode)) {
		served[r.From]++
	}
	if !slices.Equal(served, []int{2, 2, 2, 2}) {
		t.Errorf("the prefill ranks serve %v decode ranks, want 2 each", served)
	}
}

func TestDecodeGroupsSpreadOverReplicas(t *testing.T) {
	for _, c := range []struct{ heads, decodeTP, groups int }{{1, 1, 8}, {1, 2, 4}, {2, 2, 4}, {2, 1, 4}, {4, 4, 2}, {8, 2, 1}} {
		prefill := kvplan.Shape{Layers: 1, Heads: c.heads, HeadSize: 8, Type: kvplan.Int8, BlockTokens: 4, Pages: 4, TP: 8}
		decode := prefill
		decode.TP = c.decodeTP
		byGroup, byChoice := make([]int, 8), make([]int, 8)
		for group := range c.groups {
			decode.FirstRank = 8 + group*decode.TP
			for _, r := range must(kvplan.Derive(prefill, decode)) {
				byGroup[r.From]++
			}
		}
		for _, r := range slices.Concat(must(kvplan.DeriveChoices([]kvplan.Shape{prefill}, []kvplan.Shape{decode}))...) {
			byChoice[r.From]++
		}
		if once := slices.Repeat([]int{1}, 8); !slices.Equal(byGroup, once) || !slices.Equal(byChoice, once) {
			t.Errorf("%+v: the prefill ranks serve %v routes of the groups and %v of the choices, want 1 each", c, byGroup, byChoice)
		}
	}
}

func TestManifestsThatStartLater(t *testing.T) {
	s := kvplan.Shape{Layers: 1, Heads: 1, HeadSize: 1, Type: kvplan.Int8, BlockTokens: 16, Pages: 4, TP: 1}
	contract, blocks := must(s.Contract(0)), []int{0, 1, 2, 3}
	byToken := must(kvplan.NewEdge(contract, contract, must(kvplan.Derive(s, s))[0]))
	byPage := must(kvplan.NewEdge(contract, contract, kvplan.Route{}))
	after := func(cached int) kvplan.Manifest { return s.ManifestAfter(cached, blocks, 64) }
	for name, c := range map[string]struct {
		edge     *kvplan.Edge
		src, dst kvplan.Manifest
		bytes    int // or -1 for ErrManifest
	}{
		"within a block":        {byToken, after(0), after(20), 2 * 44},
		"all cached":            {byToken, after(0), after(64), 0},
		"full blocks":           {byToken, after(0), kvplan.Manifest{"kv": {Blocks: blocks[1:], FirstToken: 20}}, 2 * 44},
		"whole pages":           {byPage, after(16), after(20), 2 * 48},
		"page with a gap":       {byPage, after(20), after(20), -1},
		"one side trimmed":      {byToken, after(0), s.Manifest(blocks[1:], 48), -1},
		"source starts later":   {byToken, after(32), after(16), -1},
		"more cached than held": {byToken, after(0), after(65), -1},
		"negative":              {byToken, after(0), after(-1), -1},
		"blocks not trimmed":    {byToken, after(0), kvplan.Manifest{"kv": {Blocks: blocks, FirstToken: 16, Tokens: 48}}, -1},
		"overflow":              {byToken, after(0), kvplan.Manifest{"kv": {Blocks: blocks, FirstToken: 1, Tokens: math.MaxInt}}, -1},
	} {
		plan, err := c.edge.Plan(c.src, c.dst)
		if c.bytes < 0 && !errors.Is(err, kvplan.ErrManifest) || c.bytes >= 0 && (err != nil || plan.Bytes() != c.bytes) {
			t.Errorf("%s: got %v, %v", name, plan, err)
		}
	}
	if s.Bytes(0) != 2*64 || s.Bytes(1) != 0 {
		t.Errorf("TP ranks 0 and 1 of 1 have %d and %d bytes", s.Bytes(0), s.Bytes(1))
	}
}
