package kvplan_test

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	. "github.com/rankwire/rankwire/partition/kvplan"
)

// A handoff is a valid request between two hybrid models: sharded attention
// beside replicated recurrent state, in two buffers.
type handoff struct {
	src, dst  Contract
	route     Route
	from, to  Manifest
	selection Selection
	fields    []string
}

func newHandoff() *handoff {
	contract := func(rank int) Contract {
		return Contract{Rank: rank, Buffers: []int{1024, 256}, Groups: []Group{
			{Name: "state", Shards: 1, Pages: 4, Fields: []Field{{Name: "ssm", Buffer: 1, PageStride: 64, Bytes: 48}}},
			{Name: "attn", Shards: 2, Pages: 8, BlockTokens: 4, Fields: []Field{
				{Name: "v", Type: Float16, Offset: 64, PageStride: 128, Bytes: 64},
				{Name: "k", Type: Float16, PageStride: 128, Bytes: 64},
			}},
		}}
	}
	return &handoff{
		src: contract(0), dst: contract(3),
		route: Route{Owners: map[string]int{"attn": 0}},
		from:  Manifest{"state": {Blocks: []int{2}}, "attn": {Blocks: []int{4, 1, 6, 8}}},
		to:    Manifest{"state": {Blocks: []int{3}}, "attn": {Blocks: []int{7, 3, 2, 1}}},
	}
}

func (h *handoff) step() (Step, error) {
	edge, err := NewEdge(h.src, h.dst, h.route)
	if err != nil {
		return Step{}, err
	}
	plan, err := edge.Plan(h.from, h.to)
	if h.selection != nil {
		plan, err = edge.PlanSelection(h.selection, h.to)
	}
	if err != nil {
		return Step{}, err
	}
	if h.fields == nil {
		return plan.All(), nil
	}
	return plan.Step(h.fields...)
}

func (h *handoff) fragment(f Fragment) { h.route.Fragments = append(h.route.Fragments, f) }

func rowsOf(field string, src, dst, width, rows, srcStride, dstStride int) Fragment {
	return Fragment{Field: field, SrcOffset: src, DstOffset: dst, RowBytes: width, Rows: rows, SrcStride: srcStride, DstStride: dstStride}
}

func TestGridsFollowGroupsFieldsAndOwners(t *testing.T) {
	whole := func(field string, buffer, base, stride, bytes int) Copy {
		at := Address{Buffer: buffer, Base: base, PageStride: stride, RowStride: bytes}
		return Copy{Field: field, Src: at, Dst: at, RowBytes: bytes, Rows: 1}
	}
	step := must(newHandoff().step())
	want := []Grid{
		{Group: "state", SrcPages: []int{2}, DstPages: []int{3}, Copies: []Copy{whole("ssm", 1, 0, 64, 48)}},
		// Even source blocks that land in odd destination blocks: 4 -> 7 and 8 -> 1.
		{Group: "attn", SrcPages: []int{2, 4}, DstPages: []int{3, 0}, Copies: []Copy{whole("k", 0, 0, 128, 64), whole("v", 0, 64, 128, 64)}},
	}
	if !reflect.DeepEqual(step.Grids, want) || step.Strided != nil {
		t.Errorf("got %+v\nwant %+v", step, want)
	}
}

func TestFieldSubsets(t *testing.T) {
	h := newHandoff()
	h.fields = []string{"v", "k", "v"}
	grids := must(h.step()).Grids
	if len(grids) != 1 || len(grids[0].Copies) != 2 || grids[0].Copies[0].Field != "k" {
		t.Errorf("got %+v, want k and v once each", grids)
	}
	h.route.Owners["attn"] = NoOwner
	if step := must(h.step()); step.Bytes() != 0 || len(step.Grids)+len(step.Strided) != 0 {
		t.Errorf("fields off the route give %+v", step)
	}
}

func TestSpansMerge(t *testing.T) {
	h := newHandoff()
	h.selection = Selection{"attn": {Blocks: []int{4}, Positions: []int{0}}}
	h.fragment(rowsOf("k", 16, 16, 8, 2, 8, 8)) // contiguous rows, next to the following
	h.fragment(rowsOf("k", 0, 0, 16, 1, 0, 0))
	h.fragment(rowsOf("v", 0, 0, 4, 2, 8, 16))
	h.fragment(rowsOf("v", 12, 20, 4, 2, 8, 16)) // starts where the last one ends
	step := must(h.step())
	want := []Span{
		{Src: 256, Dst: 384, Bytes: 32},
		{Src: 320, Dst: 448, Bytes: 4}, {Src: 328, Dst: 464, Bytes: 8}, {Src: 340, Dst: 484, Bytes: 4},
	}
	if got := slices.Collect(step.Spans()); !slices.Equal(got, want) || step.Pieces() != len(want) || len(step.Grids) != 1 {
		t.Errorf("got %+v in %d pieces\nwant %+v", got, step.Pieces(), want)
	}
}

func TestRefusals(t *testing.T) {
	table := func(tokens int, blocks ...int) Table { return Table{Blocks: blocks, Tokens: tokens} }
	ready := func(blocks, positions []int) Selection {
		return Selection{"attn": {Blocks: blocks, Positions: positions}}
	}
	for name, c := range map[string]struct {
		change func(*handoff)
		want   error
		names  string
	}{
		"missing group":      {func(h *handoff) { delete(h.from, "state") }, ErrManifest, "state"},
		"extra group":        {func(h *handoff) { h.to["mlp"] = Table{} }, ErrManifest, "mlp"},
		"lengths":            {func(h *handoff) { h.to["state"] = table(0, 1, 2) }, ErrManifest, "state"},
		"tokens differ":      {func(h *handoff) { h.to["attn"] = table(15, 7, 3, 2, 1) }, ErrManifest, "attn"},
		"too many blocks":    {func(h *handoff) { h.from["attn"] = table(3, 4, 1, 6, 8) }, ErrManifest, "attn"},
		"negative tokens":    {func(h *handoff) { h.from["attn"] = table(-1, 4) }, ErrManifest, "attn"},
		"selection lengths":  {func(h *handoff) { h.selection = ready([]int{1}, nil) }, ErrManifest, "attn"},
		"selection group":    {func(h *handoff) { h.selection = Selection{"mlp": {}} }, ErrManifest, "mlp"},
		"position past":      {func(h *handoff) { h.selection = ready([]int{1}, []int{4}) }, ErrPosition, "attn"},
		"position negative":  {func(h *handoff) { h.selection = ready([]int{1}, []int{-1}) }, ErrPosition, "attn"},
		"position twice":     {func(h *handoff) { h.selection = ready([]int{0, 2}, []int{1, 1}) }, ErrOverlap, "attn"},
		"no decision":        {func(h *handoff) { h.route.Owners = nil }, ErrOwner, "attn"},
		"no such owner":      {func(h *handoff) { h.route.Owners["attn"] = 2 }, ErrOwner, "attn"},
		"owner of no group":  {func(h *handoff) { h.route.Owners["atn"] = 0 }, ErrOwner, "atn"},
		"source lacks":       {func(h *handoff) { h.src.Groups[1].Fields = h.src.Groups[1].Fields[:1] }, ErrUnknownField, "k"},
		"destination lacks":  {func(h *handoff) { h.dst.Groups[1].Fields = h.dst.Groups[1].Fields[:1] }, ErrUnknownField, "k"},
		"fragment of none":   {func(h *handoff) { h.fragment(rowsOf("q", 0, 0, 1, 1, 0, 0)) }, ErrUnknownField, "q"},
		"step of none":       {func(h *handoff) { h.fields = []string{"q"} }, ErrUnknownField, "q"},
		"source stride":      {func(h *handoff) { h.fragment(rowsOf("k", 0, 0, 8, 2, 7, 8)) }, ErrStride, "k"},
		"destination stride": {func(h *handoff) { h.fragment(rowsOf("k", 0, 0, 8, 2, 8, 7)) }, ErrOverlap, "k"},
		"leaves payload":     {func(h *handoff) { h.fragment(rowsOf("k", 0, 49, 8, 2, 8, 8)) }, ErrAddress, "k"},
		"rows overflow":      {func(h *handoff) { h.fragment(rowsOf("k", 0, 0, 8, 5, 1<<62, 8)) }, ErrAddress, "k"},
		"pages overflow":     {func(h *handoff) { h.src.Groups[0].Fields[0].PageStride = math.MaxInt }, ErrAddress, "ssm"},
		"leaves buffer":      {func(h *handoff) { h.dst.Buffers[0]-- }, ErrAddress, "v"},
		"no such buffer":     {func(h *handoff) { h.dst.Buffers = h.dst.Buffers[:1] }, ErrAddress, "ssm"},
		"block past":         {func(h *handoff) { h.to["state"] = table(0, 4) }, ErrAddress, "state"},
		"block negative":     {func(h *handoff) { h.from["attn"].Blocks[1] = -1 }, ErrAddress, "attn"},
		"block twice":        {func(h *handoff) { h.to["attn"].Blocks[3] = 7 }, ErrOverlap, "attn"},
		"fields overlap":     {func(h *handoff) { h.dst.Groups[1].Fields[0].Offset = 63 }, ErrOverlap, "v"},
		"fragments overlap": {func(h *handoff) {
			h.fragment(rowsOf("k", 0, 0, 4, 4, 4, 16))
			h.fragment(rowsOf("k", 0, 11, 4, 4, 4, 12))
		}, ErrOverlap, "k"},
		"groups claim the same bytes": {func(h *handoff) {
			h.dst.Groups[0].Fields[0] = Field{Name: "ssm", PageStride: 128, Bytes: 48}
		}, ErrOverlap, "ssm"},
		"types":           {func(h *handoff) { h.dst.Groups[1].Fields[1].Type = BFloat16 }, ErrLayout, "k"},
		"payloads":        {func(h *handoff) { h.dst.Groups[0].Fields[0].Bytes = 32 }, ErrLayout, "ssm"},
		"block sizes":     {func(h *handoff) { h.dst.Groups[1].BlockTokens = 8 }, ErrLayout, "attn"},
		"state per token": {func(h *handoff) { h.fragment(rowsOf("ssm", 0, 0, 4, PerToken, 4, 4)) }, ErrLayout, "ssm"},
		"no rows":         {func(h *handoff) { h.fragment(rowsOf("k", 0, 0, 4, 0, 4, 4)) }, ErrLayout, "k"},
		"field twice":     {func(h *handoff) { h.src.Groups[1].Fields[0].Name = "k" }, ErrLayout, "k"},
	} {
		h := newHandoff()
		c.change(h)
		if _, err := h.step(); !errors.Is(err, c.want) || !strings.Contains(err.Error(), `"`+c.names+`"`) {
			t.Errorf("%s: got %v, want %v naming %q", name, err, c.want, c.names)
		}
	}
}

func TestGroupsMayShareMemory(t *testing.T) {
	h := newHandoff()
	h.dst.Groups[0].Fields[0] = Field{Name: "ssm", PageStride: 128, Bytes: 48}
	h.to["state"].Blocks[0] = 2 // attention holds pages 3, 1 and 0
	if _, err := h.step(); err != nil {
		t.Error(err)
	}
}

func TestShapeRefusals(t *testing.T) {
	good := Shape{Layers: 2, Heads: 4, HeadSize: 8, Type: Float16, BlockTokens: 16, Pages: 4, TP: 2}
	for text, change := range map[string]func(*Shape){
		"bfloat16":          func(s *Shape) { s.Type = BFloat16 },
		"8 heads":           func(s *Shape) { s.Heads = 8 },
		"latent":            func(s *Shape) { s.Latent, s.Heads = true, 0 },
		"layer0002.k":       func(s *Shape) { s.Layers = 3 },
		"TP size is 0":      func(s *Shape) { s.TP = 0 },
		"block size is -16": func(s *Shape) { s.BlockTokens = -16 },
		"number of layers":  func(s *Shape) { s.Layers = math.MaxInt },
		`"fp16"`:            func(s *Shape) { s.Type = "fp16" },
		"2 shards":          func(s *Shape) { s.Shards = 2 },
		"overflow":          func(s *Shape) { s.HeadSize, s.BlockTokens, s.Pages = 1<<24, 1<<24, 1<<30 },
	} {
		bad := good
		change(&bad)
		if _, err := Derive(good, bad); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an error with %q", err, text)
		}
	}
	second := good
	if _, err := DeriveStages([]Shape{good, second}, []Shape{good}); !errors.Is(err, ErrLayout) {
		t.Errorf("stages on the same ranks: %v", err)
	}
	second.FirstRank = 2
	if _, err := DeriveStages([]Shape{good, second}, []Shape{good}); !errors.Is(err, ErrOverlap) {
		t.Errorf("stages with the same layers: %v", err)
	}
}

func TestDisjoint(t *testing.T) {
	edge := func(from, owner int, f Fragment) *Edge {
		h := newHandoff()
		return must(NewEdge(h.src, h.dst, Route{From: from, Fragments: []Fragment{f}, Owners: map[string]int{"attn": owner}}))
	}
	left, right := rowsOf("k", 0, 0, 8, PerToken, 16, 16), rowsOf("k", 0, 8, 8, PerToken, 16, 16)
	if err := Disjoint(edge(0, 0, left), edge(1, 1, left), edge(2, 0, right)); err != nil {
		t.Error(err)
	}
	if err := Disjoint(edge(0, 0, left), edge(1, 0, left)); !errors.Is(err, ErrOverlap) {
		t.Errorf("the same rows of the same owner: %v", err)
	}
}

func TestTally(t *testing.T) {
	h := newHandoff()
	edge := must(NewEdge(h.src, h.dst, h.route))
	plan := must(edge.Plan(h.from, h.to))
	chunk := must(edge.PlanSelection(Selection{"attn": {Blocks: []int{6}, Positions: []int{2}}}, h.to))
	for name, c := range map[string]struct {
		steps []Step
		want  error
	}{
		"complete":          {[]Step{must(plan.Step("k", "ssm")), must(plan.Step("v"))}, nil},
		"field missing":     {[]Step{must(plan.Step("k", "ssm"))}, ErrIncomplete},
		"blocks missing":    {[]Step{must(plan.Step("k", "ssm")), must(chunk.Step("v"))}, ErrIncomplete},
		"field twice":       {[]Step{plan.All(), must(plan.Step("v"))}, ErrOverlap},
		"chunk twice":       {[]Step{chunk.All(), chunk.All()}, ErrOverlap},
		"chunk after whole": {[]Step{plan.All(), chunk.All()}, ErrOverlap},
		"whole after chunk": {[]Step{chunk.All(), plan.All()}, ErrOverlap},
	} {
		tally := must(edge.NewTally(h.to))
		var err error
		for _, s := range c.steps {
			err = errors.Join(err, tally.Add(s))
		}
		if err == nil {
			err = tally.Complete()
		}
		if !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestJSONAndHash(t *testing.T) {
	h := newHandoff()
	h.fragment(rowsOf("k", 0, 8, 8, PerToken, 16, 16))
	h.fragment(rowsOf("ssm", 0, 0, 48, 1, 0, 0))
	h.from["attn"], h.to["attn"] = Table{Blocks: []int{4, 8}, Tokens: 7}, Table{Blocks: []int{7, 1}, Tokens: 7}
	step := must(h.step())
	var back Step
	if err := json.Unmarshal(must(json.Marshal(step)), &back); err != nil {
		t.Fatal(err)
	}
	if back.Hash() != step.Hash() || back.Bytes() != 7*8+48 || !slices.Equal(slices.Collect(back.Spans()), slices.Collect(step.Spans())) {
		t.Errorf("JSON changed the step to %+v", back)
	}
	h.to["attn"].Blocks[1] = 3
	if must(h.step()).Hash() == step.Hash() {
		t.Error("another page gives the same hash")
	}
}

// Hand-written fragments, mixed fixed and per-token, are either refused for the
// overlap that a bitmap finds, or copy exactly the bytes that they name.
func TestRandomFragments(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 9))
	for range 1000 {
		h := newHandoff()
		tokens := 5 + rng.IntN(4)
		h.from["attn"], h.to["attn"] = Table{Blocks: []int{4, 6}, Tokens: tokens}, Table{Blocks: []int{1, 3}, Tokens: tokens}
		want, claimed, overlap := map[int]int{}, map[int]bool{}, false
		for range 1 + rng.IntN(4) {
			width := 2 << rng.IntN(2)
			f := rowsOf("k", 2*rng.IntN(8), 2*rng.IntN(12), width, []int{1, 2, 4, PerToken}[rng.IntN(4)], width<<rng.IntN(2), width<<rng.IntN(2))
			h.fragment(f)
			rows := f.Rows
			if rows == PerToken {
				rows = 4
			}
			for i := range rows * width {
				row := i / width
				src, dst := f.SrcOffset+row*f.SrcStride+i%width, f.DstOffset+row*f.DstStride+i%width
				overlap, claimed[dst] = overlap || claimed[dst], true
				want[dst] = 2*128 + src
				if f.Rows != PerToken || 4+row < tokens {
					want[128+dst] = 3*128 + src
				}
			}
		}
		step, err := h.step()
		if overlap != errors.Is(err, ErrOverlap) || !overlap && err != nil {
			t.Fatalf("%+v: got %v, and overlap is %v", h.route, err, overlap)
		}
		got, pieces := map[int]int{}, 0
		for span := range step.Spans() {
			pieces++
			for i := range span.Bytes {
				got[span.Dst+i] = span.Src + i
			}
		}
		if !overlap && (!reflect.DeepEqual(got, want) || step.Bytes() != len(want) || step.Pieces() != pieces) {
			t.Fatalf("%+v gives %+v", h.route, step)
		}
	}
}
